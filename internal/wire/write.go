package wire

import (
	"time"

	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// The activities of a write.
var (
	// Write claims one send and makes one request. It is never retried.
	Write = Activity[WriteInput, Written]{"Write"}
	// Permit says what would keep [Write] from sending, so that people are asked first.
	Permit = Activity[WriteInput, Written]{"Permit"}
	// Verify reads a write back from the system of record.
	Verify = Activity[VerifyInput, State]{"Verify"}
	// Recall says what earlier runs left of a step's write.
	Recall = Activity[RecallInput, Recalled]{"Recall"}
	// EndWrite stores the end of a write that did not match.
	EndWrite = Activity[EndInput, State]{"EndWrite"}
	// RemoveCopies removes each copy of a write's effect but the one that the task cites, and names them.
	// For a declined payment that can still be paid, it cancels that. A read-back follows it.
	RemoveCopies = Activity[RemovalInput, []string]{"RemoveCopies"}
	// SameTarget says whether a write would have the target of the one that Key names. It claims nothing.
	SameTarget = Activity[WriteInput, bool]{"SameTarget"}
	// NextUndo gives the latest effect that can still be undone, or nil.
	NextUndo = Activity[UndoInput, *Undoable]{"NextUndo"}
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

	Effect task.StepEffect `json:"effect,omitempty"`

	TargetTemplate task.Value  `json:"target,omitzero"`
	Expect         string      `json:"expect,omitempty"`
	Verify         *task.Check `json:"verify,omitempty"`
	Undo           *task.Undo  `json:"undo,omitempty"`
	// Scope is what those four refer to.
	Scope expr.Scope `json:"scope,omitzero"`

	// In a workflow, these stand for a large Args and a large Scope. No activity sees them set.
	HeldArgs  Parcel `json:"held_args,omitempty"`
	HeldScope Parcel `json:"held_scope,omitempty"`

	// Transient means that the task itself will change the effect.
	Transient bool `json:"transient,omitempty"`
	// GuardCall means that the write is that of a [task.Task.GuardCall].
	GuardCall bool `json:"guard_call,omitempty"`

	// Undoes is the write that this one compensates for, after Failure.
	Undoes  *task.Key `json:"undoes,omitempty"`
	Failure *Stop     `json:"failure,omitempty"`
}

// ReadTimeout bounds a read-back for a step with the given timeout. A search takes
// many requests, so a step's short timeout does not cut it off.
func ReadTimeout(timeout task.Duration) time.Duration { return max(timeout.Std(), 10*time.Second) }

// WriteInput is the input of [Write].
type WriteInput struct {
	RunLedger
	Key task.Key `json:"key"`
	// Send is the number to claim, and Basis is why it is safe.
	Send  int         `json:"send"`
	Basis rules.Basis `json:"basis"`
	Spec
	Consent
	// ReleaseOnce is a person's leave to take a once key from a holder whose effect has failed.
	ReleaseOnce bool `json:"release_once,omitempty"`
	// Elapsed is the task's spent time, kept in case this run is terminated.
	Elapsed task.Duration `json:"elapsed,omitempty"`
}

// Written is the result of [Write]. Unless it is a refusal, [Verify] follows.
type Written struct {
	Reply task.Reply `json:"reply,omitzero"`
	// PredecessorsHeld means that the write may supersede earlier ones, and that each held just
	// before the send. It is in the history so that a ledger which has lost that can be told again.
	PredecessorsHeld bool `json:"predecessors_held,omitempty"`
	// MatchedBefore means that the read-back was true before the first request left. It is here for the same reason.
	MatchedBefore bool `json:"matched_before,omitempty"`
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
	// Needs are the gates that no approval has passed for these arguments.
	Needs []Need `json:"needs,omitempty"`
	// Describe is the operation's, for the request to those gates.
	Describe string `json:"describe,omitempty"`
}

// VerifyInput is the input of [Verify].
type VerifyInput struct {
	RunLedger
	Key task.Key `json:"key"`
	// Send is voided if it has not been claimed, so that it never can be.
	Send int `json:"send,omitempty"`
	Stamps
	// Refresh lets later steps see this read, unless a write rests on an earlier one.
	Refresh bool `json:"refresh,omitempty"`
	// Closing makes the last pass too, if the write matches.
	Closing bool `json:"closing,omitempty"`
}

// State is what the ledger holds about a write.
type State struct {
	// Busy means that the connection had no room for the read. Nothing else is set.
	Busy task.Duration `json:"busy,omitempty"`

	Traits  task.Traits  `json:"traits,omitzero"`
	Tally   rules.Tally  `json:"tally,omitzero"`
	Finding task.Finding `json:"finding,omitzero"`
	// Stored means that Finding.Observed is only an excerpt.
	Stored bool `json:"stored,omitempty"`
	// Args, as a record may show them, and TargetKey are set once a write has been given up.
	Args      task.Value `json:"args,omitzero"`
	TargetKey string     `json:"target_key,omitempty"`
	// ShownRef takes the place of the write's ref in a record, if that quotes a hidden argument.
	ShownRef string `json:"shown_ref,omitempty"`
	// Attempts counts those of the step's earlier keys too.
	Attempts    int              `json:"attempts,omitempty"`
	AdoptedFrom string           `json:"adopted_from,omitempty"`
	Resolution  *task.Resolution `json:"resolution,omitempty"`

	// Proven means that some read has matched, and Stands that an effect may exist.
	Proven      bool `json:"proven,omitempty"`
	Stands      bool `json:"stands,omitempty"`
	PriorUnread bool `json:"prior_unread,omitempty"`
	// AlreadySo means that the read-back was true without the write.
	AlreadySo bool `json:"already_so,omitempty"`
	// Change is set if a write that was verified has another value, or is gone.
	Change *Change `json:"change,omitempty"`
	// Repaired means that an agent has replaced this wrong value of its own.
	Repaired bool `json:"repaired,omitempty"`
	// Undone means that an undo has compensated for the write, which was therefore not read again.
	Undone bool `json:"undone,omitempty"`
	// IdleUndo means that the write is an undo which has matched, and has not taken its original back.
	IdleUndo bool `json:"idle_undo,omitempty"`
	// Closing is the start of the last pass, if it was asked for.
	Closing *Rereads `json:"closing,omitempty"`

	// Money is what the whole task has spent.
	Money map[string]int64 `json:"money,omitempty"`
}

// RecallInput is the input of [Recall].
type RecallInput struct {
	RunLedger
	Step string `json:"step"`
	// AnyEnding also finds money that a finally step has moved for another status.
	AnyEnding bool `json:"any_ending,omitempty"`
}

// Recalled is the result of [Recall].
type Recalled struct {
	// Step is set if the write goes by another name than the one asked for.
	Step     string      `json:"step,omitempty"`
	Index    int         `json:"index,omitempty"`
	Tally    rules.Tally `json:"tally,omitzero"`
	Attempts int         `json:"attempts,omitempty"`
	// EarlierSends counts the sends that were made before this run.
	EarlierSends int `json:"earlier_sends,omitempty"`
	// Spec is set if the key has been claimed.
	Spec *Spec `json:"spec,omitempty"`
}

// EndInput is the input of [EndWrite].
type EndInput struct {
	RunLedger
	Key task.Key `json:"key"`
	// Outcome is nil if the key is given up for the next index.
	Outcome      *task.Outcome `json:"outcome,omitempty"`
	LeftNoEffect bool          `json:"left_no_effect,omitempty"`
}

// RemovalInput is the input of [RemoveCopies].
type RemovalInput struct {
	RunLedger
	Key task.Key `json:"key"`
}

// UndoInput is the input of [NextUndo].
type UndoInput struct {
	RunLedger
	// Before passes over the writes from this Seq on, if it is not 0.
	Before int64 `json:"before,omitempty"`
}

// Undoable is a verified effect and the write that compensates for it.
type Undoable struct {
	Key task.Key `json:"key"`
	Seq int64    `json:"seq,omitempty"`
	// Step has the undo's operation, gate and verify. Scope is what it refers to.
	Step  task.Step  `json:"step"`
	Scope expr.Scope `json:"scope"`
}
