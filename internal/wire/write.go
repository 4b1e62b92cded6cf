package wire

import (
	"time"

	"github.com/readback/readback/task"
)

// The activities of a write.
var (
	// Write claims one send and makes one request. It is never retried.
	Write = Activity[WriteInput, Written]{"Write"}
	// Verify reads a write back from the system of record.
	Verify = Activity[VerifyInput, State]{"Verify"}
	// Recall says what earlier runs left of a step's write.
	Recall = Activity[RecallInput, Recalled]{"Recall"}
	// EndWrite stores the end of a write that did not match.
	EndWrite = Activity[EndInput, State]{"EndWrite"}
	// ListWrites gives a page of the writes that are due to be read again.
	ListWrites = Activity[ListInput, []Listed]{"ListWrites"}
	// NextUndo gives the latest effect that can still be undone, or nil.
	NextUndo = Activity[Pin, *Undoable]{"NextUndo"}
)

// Role is why a write is made.
type Role string

// The roles.
const (
	RoleStep    Role = "step"
	RoleUndo    Role = "undo"
	RoleFinally Role = "finally"
	// RoleNotify posts a request to people, or its outcome.
	RoleNotify Role = "notify"
)

// Cancellable reports whether a cancel stops writes of this role. The others
// tell people about the cancel.
func (r Role) Cancellable() bool { return r == RoleStep || r == RoleUndo }

// Spec is a write as it was decided. The first claim pins it.
type Spec struct {
	Role      Role          `json:"role"`
	Operation string        `json:"operation"`
	Args      task.Value    `json:"args"`
	Timeout   task.Duration `json:"timeout"`
	Settle    task.Duration `json:"settle"`
	Once      string        `json:"once,omitempty"`
	// OnceTemplate is what gave Once, if that uses args. The claim renders it in
	// Scope with their canonical form, and holds that key too.
	OnceTemplate string `json:"once_template,omitempty"`

	Expect string      `json:"expect,omitempty"`
	Verify *task.Check `json:"verify,omitempty"`
	Undo   *task.Undo  `json:"undo,omitempty"`
	// Scope is what those three refer to.
	Scope task.Scope `json:"scope,omitzero"`

	// Undoes is the write that this one compensates for, after Failure.
	Undoes  *task.Key `json:"undoes,omitempty"`
	Failure *Stop     `json:"failure,omitempty"`
}

// Ruling is what a policy says about the write.
func (s Spec) Ruling(policy task.Policy) task.Ruling {
	if s.Role == RoleNotify {
		// It can be denied, but asking about a question would never end.
		return task.Ruling{Denied: policy.Apply(s.Operation, s.Args, string(s.Role)).Denied}
	}
	return policy.Apply(s.Operation, s.Args, s.Once)
}

// ReadTimeout bounds a read-back for a step with the given timeout. A search takes
// many requests, so a step's short timeout does not cut it off.
func ReadTimeout(timeout task.Duration) time.Duration { return max(timeout.Std(), 10*time.Second) }

// WriteInput is the input of [Write].
type WriteInput struct {
	Pin
	Key task.Key `json:"key"`
	// Send is the number to claim, and Basis is why it is safe.
	Send  int        `json:"send"`
	Basis task.Basis `json:"basis"`
	Spec
	// Approvals were given for exactly these arguments.
	Approvals []task.Approval `json:"approvals,omitempty"`
	// Elapsed is the task's spent time, kept in case this run is terminated.
	Elapsed task.Duration `json:"elapsed,omitempty"`
}

// Written is the result of [Write]. Unless it is a refusal, [Verify] follows.
type Written struct {
	Reply task.Reply `json:"reply,omitzero"`
	// Refusal means that nothing was claimed and nothing was sent.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// Refusal says why a send may not be made, or not yet.
type Refusal struct {
	// Stop ends the write: at once, or with RetryAfter when settle has passed.
	Stop       *Stop         `json:"stop,omitempty"`
	RetryAfter task.Duration `json:"retry_after,omitempty"`
	// Waiting says what for.
	Waiting string `json:"waiting,omitempty"`
	// Policy asks for an approval that the workflow did not know about.
	Policy task.Policy `json:"policy,omitempty"`
}

// VerifyInput is the input of [Verify].
type VerifyInput struct {
	Pin
	Key task.Key `json:"key"`
	// Send is voided if it has not been claimed, so that it never can be.
	Send int `json:"send,omitempty"`
	// Era is the start of the run or the end of its latest wait for a person.
	// What was read in an earlier era is read again before the task completes.
	Era time.Time `json:"era"`
}

// State is what the ledger holds about a write.
type State struct {
	// Busy means that the connection had no room for the read. Nothing else is set.
	Busy task.Duration `json:"busy,omitempty"`

	Traits  task.Traits  `json:"traits,omitzero"`
	Tally   task.Tally   `json:"tally,omitzero"`
	Finding task.Finding `json:"finding,omitzero"`
	// Stored means that Finding.Observed is only an excerpt.
	Stored bool `json:"stored,omitempty"`
	// Attempts counts those of the step's earlier keys too.
	Attempts    int              `json:"attempts,omitempty"`
	AdoptedFrom string           `json:"adopted_from,omitempty"`
	Word        *task.Resolution `json:"word,omitempty"`

	// Proven means that some read has matched, and Stands that an effect may exist.
	Proven bool `json:"proven,omitempty"`
	Stands bool `json:"stands,omitempty"`
	Blind  bool `json:"blind,omitempty"`
	// A write that is Superseded or Undone was not read again.
	Superseded bool `json:"superseded,omitempty"`
	Undone     bool `json:"undone,omitempty"`

	// Money is what the whole task has spent.
	Money map[string]int64 `json:"money,omitempty"`
}

// RecallInput is the input of [Recall].
type RecallInput struct {
	Pin
	Step string `json:"step"`
}

// Recalled is the result of [Recall].
type Recalled struct {
	Index    int        `json:"index,omitempty"`
	Tally    task.Tally `json:"tally,omitzero"`
	Attempts int        `json:"attempts,omitempty"`
	// Spec is set if the key has been claimed.
	Spec *Spec `json:"spec,omitempty"`
}

// EndInput is the input of [EndWrite].
type EndInput struct {
	Pin
	Key task.Key `json:"key"`
	// Outcome is nil if the key is given up for the next index.
	Outcome *task.Outcome `json:"outcome,omitempty"`
	// Clear means that the write has left no effect.
	Clear bool `json:"clear,omitempty"`
}

// ListPage is the length of every page of [ListWrites] but the last.
const ListPage = 200

// ListInput is the input of [ListWrites].
type ListInput struct {
	Pin
	// Era selects the writes that were last read before it.
	Era time.Time `json:"era"`
	// OnlyProven leaves out the writes that have never matched.
	OnlyProven bool `json:"only_proven,omitempty"`
	// Doubtful adds, from any era, the writes that stand and do not match.
	Doubtful bool `json:"doubtful,omitempty"`
	// After is the Seq that the last page ended with.
	After int64 `json:"after,omitempty"`
}

// Listed is one write that is due to be read again.
type Listed struct {
	Seq       int64         `json:"seq"`
	Key       task.Key      `json:"key"`
	Role      Role          `json:"role"`
	Operation string        `json:"operation"`
	Timeout   task.Duration `json:"timeout"`
	Settle    task.Duration `json:"settle"`
	Era       time.Time     `json:"era,omitzero"`
	// Ended means that a run has given it up.
	Ended bool `json:"ended,omitempty"`
}

// Undoable is a verified effect and the write that compensates for it.
type Undoable struct {
	Key task.Key `json:"key"`
	// Step has the undo's operation, gate and verify. Scope is what it refers to.
	Step  task.Step  `json:"step"`
	Scope task.Scope `json:"scope"`
}
