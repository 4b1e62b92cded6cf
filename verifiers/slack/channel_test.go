package slack

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAChannelsNameHasUpTo80Characters(t *testing.T) {
	for _, longest := range []string{strings.Repeat("a", 80), "#" + strings.Repeat("ü", 80)} {
		assert.NoError(t, Channel(longest).validate())
		assert.ErrorContains(t, Channel(longest+"a").validate(), "neither a name")
	}
}
