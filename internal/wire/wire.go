// Package wire is what workflows and activities say to each other.
//
// These values are stored in workflow histories. Those of a task may change if
// [Engine] is raised, unless the ledger stores them too. Audits and operator
// commands are replayed, so their values may only gain fields.
package wire

import (
	"fmt"
	"strings"

	"github.com/readback/readback/task"
)

// Activity names an activity and fixes its types for both sides.
type Activity[In, Out any] struct{ Name string }

// RunLedger is part of every input: the ID of the ledger that the run began on. A
// worker that holds another ledger refuses the activity.
type RunLedger struct {
	Ledger string `json:"ledger,omitempty"`
	// Parcel, if set, stands for the whole of a large input.
	Parcel Parcel `json:"parcel,omitempty"`
}

// Packed returns the parcel that stands for the input, or nothing.
func (p RunLedger) Packed() Parcel { return p.Parcel }

// RequiredLedger returns the ledger's ID, which is empty before a run has begun.
func (p RunLedger) RequiredLedger() string { return p.Ledger }

// ErrorStale is the type of the application error that tells a run that the
// ledger knows a later one: this run comes from a reset, and must start over.
const ErrorStale = "stale_run"

// ErrorOlderEngine is the type of the error with which a run answers a query if an older engine began it.
// It continues as new when it is next woken.
const ErrorOlderEngine = "older_engine"

// ErrorRunClosed is the type of the server's own error for an Update that was accepted, and whose run then ended.
const ErrorRunClosed = "AcceptedUpdateCompletedWorkflow"

// Stop is a reason that a task goes no further. In workflow code it is an error.
type Stop struct {
	task.Outcome
	// Step is where it happened.
	Step string `json:"step,omitempty"`
	// Raise is a budget that would let the task go on.
	Raise task.Budget `json:"raise,omitzero"`
	// By is the person who caused it.
	By *task.Authority `json:"by,omitempty"`
}

// Stopf returns a [Stop] with a formatted message.
func Stopf(status task.Status, code task.Code, format string, args ...any) *Stop {
	return &Stop{Outcome: task.Outcome{Status: status, Code: code, Message: task.ClipText(fmt.Sprintf(format, args...), 2000)}}
}

// Cancellation is the stop of a task whose workflow is cancelled.
func Cancellation() *Stop { return Stopf(task.StatusCancelled, "", "the task was cancelled") }

// Error implements the error interface.
func (s *Stop) Error() string { return s.Message }

// Worse returns whichever of two stops decides the status. Either may be nil,
// and the first wins a tie.
func Worse(a, b *Stop) *Stop {
	if a == nil || b != nil && b.Status.Outranks(a.Status) {
		return b
	}
	return a
}

// A step's full name is its ID, followed by what tells its instances apart:
// loop[item].step, notice[status], step.undo.

// Root returns the ID of the contract's step that a name belongs to.
func Root(name string) string {
	if at := strings.IndexAny(name, "[."); at >= 0 {
		return name[:at]
	}
	return name
}

// Item returns the loop[item] that a name starts with, or nothing.
func Item(name string) string {
	return name[:strings.LastIndex(name, "].")+1]
}

// EndingSuffix follows the ID in the name of a finally step that runs for a status.
func EndingSuffix(status task.Status) string { return "[" + string(status) + "]" }

// EndingOf returns the status in the name of a finally step, and nothing for any other name.
func EndingOf(name string) task.Status {
	for _, status := range task.Statuses() {
		if name == Root(name)+EndingSuffix(status) {
			return status
		}
	}
	return ""
}

// Within reports whether name is one of the given steps or a part of one.
func Within(name string, steps []string) bool {
	for _, step := range steps {
		if name == step || step == Root(name) || step == Item(name) {
			return true
		}
	}
	return false
}

// The sizes, in bytes, that keep histories and records small.
const (
	// MaxInline is the largest result that enters a history. A larger one stays
	// in the ledger, and expressions over it are evaluated in an activity.
	MaxInline = 8 << 10
	// MaxShown is what a record keeps of one value.
	MaxShown = 2 << 10
	// MaxDiffs is how many differences a record keeps for one step.
	MaxDiffs = 20
)

// Shown returns a finding as a record may hold it: masked and clipped.
func Shown(f task.Finding, hide []string) task.Finding {
	f.Expected, f.Observed = f.Expected.Mask(hide).Clip(MaxShown), f.Observed.Mask(hide).Clip(MaxShown)
	diff := make([]task.Difference, min(len(f.Diff), MaxDiffs))
	for i := range diff {
		d := f.Diff[i]
		diff[i] = task.Difference{Path: task.ClipText(d.Path, 200), Expected: d.Expected.Clip(MaxShown / 4), Observed: d.Observed.Clip(MaxShown / 4)}
	}
	f.Diff = diff
	return f
}
