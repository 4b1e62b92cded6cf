package supervise

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAgentGetsOnlyTheVariablesThatAreMeantForIt(t *testing.T) {
	environ := []string{"Path=/bin", "https_proxy=p", "STRIPE_API_KEY=s", "SSH_AUTH_SOCK=a", "ANTHROPIC_API_KEY=k", "TEMPORAL_ADDRESS=t", "READBACK_SSH_KEY=r"}
	for pattern, want := range map[string][]string{
		"OTHER":       environ[:2],
		"ANTHROPIC_*": {"Path=/bin", "https_proxy=p", "ANTHROPIC_API_KEY=k"},
		"*":           environ[:5],
	} {
		got, err := agentEnvironment(environ, []string{pattern})
		require.NoError(t, err)
		assert.Equal(t, want, got, pattern)
	}
	for _, pattern := range []string{"TEMPORAL_ADDRESS", "READBACK_*", "[", "KEY=hunter2"} {
		_, err := agentEnvironment(environ, []string{pattern})
		require.ErrorContains(t, err, "--env ")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
