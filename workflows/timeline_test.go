package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestAStampMovesOnEvenIfTheClockDoesNot(t *testing.T) {
	t.Parallel()
	line := newTimeline(noon, noon.Add(time.Second))
	assert.Equal(t, noon.Add(time.Second+time.Microsecond), line.Began, "it follows an earlier run whose clock was ahead")
	line.slept(noon)
	assert.True(t, line.Stamp.After(line.Began))
	assert.Equal(t, line.Began, line.LastWriteOrGate, "a sleep does not outdate the checks")
	line.waitedForPerson(noon)
	assert.Equal(t, []time.Time{line.Stamp, line.Stamp}, []time.Time{line.LastWriteOrGate, line.PersonWait})
}

func TestOnlyAWriteOrAWaitOutdatesARead(t *testing.T) {
	t.Parallel()
	line := newTimeline(noon, time.Time{})
	write := func(step string) {
		line.wrote(noon)
		line.read(step, line.Stamp)
	}
	write("a")
	assert.False(t, line.outdatedBesides(""), "one write")
	line.slept(noon)
	assert.True(t, line.outdatedBesides(""), "one write and a sleep")
	line.read("a", line.Stamp)
	assert.False(t, line.outdatedBesides(""), "it was read after the sleep")
	write("b")
	assert.True(t, line.outdatedBesides("b"), "a second write")
	line.readAll(line.Stamp)
	assert.False(t, line.outdatedBesides(""), "after the closing read")
	line.doubt()
	assert.True(t, line.outdatedBesides(""))
}
