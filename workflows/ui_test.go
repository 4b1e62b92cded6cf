package workflows

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/shell"
	"github.com/readback/readback/task"
)

func TestACommandInTheWebUIHasShortLinesAndCanBePasted(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("it needs a POSIX shell")
	}
	for _, name := range []string{"oncall", `O'Neil, Pat`, `a","b`, `back\`, ` --input '{a,b}`} {
		answer := task.ValueOf(task.Answer{Request: "refund-9f3a61c2", Decision: task.DecisionApprove, By: name}).String()
		block := commandBlock(`printf '%s\t' --workflow-id ` + shell.Quote(name) + " --input " + shell.Quote(answer))
		for line := range strings.Lines(block) {
			assert.Less(t, len(line), 55, line)
		}
		printed, err := exec.CommandContext(t.Context(), "sh", "-c", block).Output()
		require.NoError(t, err)
		words := strings.Split(string(printed), "\t")
		assert.Equal(t, name, words[1])
		assert.JSONEq(t, answer, words[3])
	}
}
