package wire

import (
	"time"

	"github.com/readback/readback/task"
)

// ReadAgain reads a page of a task's writes back in parallel, and sends nothing.
var ReadAgain = Activity[RereadInput, Rereads]{"ReadAgain"}

// Stamps place a read-back among the task's writes and waits. A stamp is a time
// that moves on, by at least a microsecond, after each of those.
type Stamps struct {
	// Stamp is the current stamp. A write that was last read under an earlier one
	// is read again before the task completes.
	Stamp time.Time `json:"era"`
	// Began is the run's first stamp.
	Began time.Time `json:"began,omitzero"`
	// EarlierSeq is the Seq up to which the task's writes are those of earlier runs.
	EarlierSeq int64 `json:"earlier_seq,omitempty"`
}

// Selection names the writes to read again. A write is doubtful if it has or
// had an effect, and its latest read did not match.
type Selection string

// The selections. Only what was read under an earlier stamp is read again. A
// write that is up to date is still reported if it is doubtful or an earlier
// run's, since the result of the activity that read it may have been lost.
const (
	SelectAll      Selection = "all"
	SelectProven   Selection = "proven"
	SelectDoubtful Selection = "doubtful"
	// SelectLeftOver is the writes of earlier runs, and the doubtful ones.
	SelectLeftOver Selection = "left_over"
	// SelectOvertaken is the writes that last matched, and that the task itself may since have overwritten or undone.
	SelectOvertaken Selection = "overtaken"
	// SelectTarget is the write Target, and those that have taken its place.
	SelectTarget Selection = "target"
)

// RereadInput is the input of [ReadAgain].
type RereadInput struct {
	RunLedger
	Stamps
	Select Selection `json:"select"`
	Target *task.Key `json:"target,omitempty"`
	// Item, if set, leaves only the writes of that item of a loop.
	Item string `json:"item,omitempty"`
	// After is the Next of the page before.
	After int64 `json:"after,omitempty"`
}

// Rereads is the result of [ReadAgain].
type Rereads struct {
	// Held names the writes of this run that had matched, and did again at At.
	Held []string  `json:"held,omitempty"`
	At   time.Time `json:"at,omitzero"`
	// Others has the rest.
	Others []Reread `json:"others,omitempty"`
	// More means that there is another page, after Next. Busy is how long to wait first.
	More bool          `json:"more,omitempty"`
	Next int64         `json:"next,omitempty"`
	Busy task.Duration `json:"busy,omitempty"`
}

// Reread is a write that the workflow must look at. Its Stamp is the stamp that it had before.
type Reread struct {
	Listed
	State State `json:"state"`
}

// Listed is one write that is due to be read again.
type Listed struct {
	Seq       int64         `json:"seq"`
	Key       task.Key      `json:"key"`
	Role      Role          `json:"role"`
	Operation string        `json:"operation"`
	Timeout   task.Duration `json:"timeout"`
	Settle    task.Duration `json:"settle"`
	Stamp     time.Time     `json:"era,omitzero"`
	// Ended means that a run has given it up.
	Ended bool `json:"ended,omitempty"`
}

// Change is what the ledger makes of a verified write that no longer matches.
type Change struct {
	// Allowed means that the task can still complete.
	Allowed bool `json:"allowed,omitempty"`
	// By names the later write of the task that has superseded it, if one has.
	By string `json:"by,omitempty"`
	// Withdrawals are those of the superseding writes that finally made when the task stopped, unless it is transient anyway.
	Withdrawals []task.Key `json:"withdrawals,omitempty"`
}
