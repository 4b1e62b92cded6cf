package workflows

import (
	"time"

	"github.com/readback/readback/internal/wire"
)

// timeline orders a run's writes and waits, so that a read can be told to be
// older than one of them. See [wire.Stamps].
type timeline struct {
	wire.Stamps
	// LastWriteOrGate outdates the checks. A sleep alone does not.
	LastWriteOrGate time.Time `json:"last_write_or_gate"`
	// LastUntraceable is the latest write from the first generic one on. What
	// such a write does to the earlier ones shows only when they are read.
	LastUntraceable time.Time `json:"last_untraceable,omitzero"`

	// LastRead is the latest read-back, and OldestRead the stamp of the oldest
	// of any other write. They spare a task with nothing to read again the activity.
	LastRead   stampedRead `json:"last_read,omitzero"`
	OldestRead time.Time   `json:"oldest_read,omitzero"`
}

type stampedRead struct {
	Step  string    `json:"step"`
	Stamp time.Time `json:"stamp"`
}

// newTimeline starts after the given stamp of an earlier run.
func newTimeline(now, after time.Time) timeline {
	t := timeline{Stamps: wire.Stamps{Stamp: after}}
	t.slept(now)
	t.Began, t.LastWriteOrGate = t.Stamp, t.Stamp
	return t
}

// slept moves the stamp on. The ledger keeps microseconds.
func (t *timeline) slept(now time.Time) {
	next := t.Stamp.Add(time.Microsecond)
	if now.After(next) {
		next = now
	}
	t.Stamp = next.UTC().Truncate(time.Microsecond)
}

func (t *timeline) wrote(now time.Time) {
	t.slept(now)
	t.LastWriteOrGate = t.Stamp
}

func (t *timeline) waitedForPerson(now time.Time) {
	t.wrote(now)
	t.PersonWait = t.Stamp
}

// mayHaveLanded notes a send, or a read-back that may be the first to find it.
func (t *timeline) mayHaveLanded(generic bool) {
	if generic || !t.LastUntraceable.IsZero() {
		t.LastUntraceable = t.Stamp
	}
}

// doubt makes the next closing read ask the ledger, which knows of more than the reads noted here.
func (t *timeline) doubt() { t.OldestRead = time.Unix(0, 0).UTC() }

func (t *timeline) read(step string, stamp time.Time) {
	if last := t.LastRead; last.Step != "" && last.Step != step && (t.OldestRead.IsZero() || last.Stamp.Before(t.OldestRead)) {
		t.OldestRead = last.Stamp
	}
	t.LastRead = stampedRead{step, stamp}
}

// readAll notes that every write has been read under this stamp or a later one.
func (t *timeline) readAll(stamp time.Time) { t.LastRead, t.OldestRead = stampedRead{}, stamp }

// outdatedBesides reports whether any write but the named one may be due to be read again.
func (t *timeline) outdatedBesides(step string) bool {
	outdated := func(stamp time.Time) bool { return !stamp.IsZero() && stamp.Before(t.Stamp) }
	return outdated(t.OldestRead) || t.LastRead.Step != step && outdated(t.LastRead.Stamp)
}
