package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

func TestAResultLeavesOutOnlyWhatItsRunWasTold(t *testing.T) {
	t.Parallel()
	target, book := newNotebook(t)
	first, changed := target.worker(t, book, "observed.held"), target.worker(t, book, "observed.held == true")
	usual := beginNotes(t, first).Usual["notes.add"]
	assert.Equal(t, usual, beginNotes(t, changed).Usual["notes.add"], "a run is told one thing, whichever of two calls it hears from")

	written, state := addNote(t, first, "a", wire.Stamps{})
	assert.False(t, written.Generic)
	assert.Zero(t, state.Traits)
	assert.Zero(t, state.Finding.Expected)
	assert.True(t, state.InFull(usual).Traits.Generic)
	assert.Equal(t, `{"expect":"observed.held"}`, state.InFull(usual).Finding.Expected.String())

	_, state = addNote(t, changed, "b", wire.Stamps{})
	assert.Equal(t, `{"expect":"observed.held == true"}`, state.InFull(usual).Finding.Expected.String())
}

func TestWhatIsUsualHoldsNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-token-1234"
	target, book := newNotebook(t)
	told := task.ValueOf(beginNotes(t, target.worker(t, book, "args.name != '"+secret+"' && observed.held", secret))).String()
	assert.Contains(t, told, "observed.held")
	assert.NotContains(t, told, secret)
}
