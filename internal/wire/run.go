package wire

import (
	"cmp"
	"time"

	"github.com/readback/readback/task"
)

// The activities that open, save and inspect a run.
var (
	// Begin validates the input, pins the contract and makes this the task's current run.
	// Engine 2 does not look at a history's version, so only another name keeps it from replaying a later one.
	Begin = Activity[BeginInput, Begun]{"BeginRun"}
	// FormerBegin is what engines 1 and 2 order in its place.
	FormerBegin = Activity[BeginInput, Begun]{"Begin"}
	// Save stores the record with the progress, and with a final record opens or closes a dead letter.
	Save = Activity[SaveInput, Saved]{"Save"}
	// ReportDrift opens a dead letter for a completion that no longer holds.
	ReportDrift = Activity[DriftInput, struct{}]{"ReportDrift"}
	// Prove checks the signature, the Slack click or the sign-in behind an answer.
	Prove = Activity[ProveInput, Proved]{"Prove"}
	// Operate serves the operator workflow.
	Operate = Activity[OperateInput, task.OperatorReply]{"Operate"}
	// Preview serves the commands that read from targets and take longer: preview and present.
	Preview = Activity[OperateInput, task.OperatorReply]{"Preview"}
)

// Engine is the version of the workflow code. Raise it with every change that an
// open history could not replay. Such a history then continues as new on this code.
const Engine = 3

// Start is how a run was started.
type Start struct {
	// Origin is the run's ID before any reset. A resume is applied once for each.
	Origin string `json:"origin"`
	// Cron means that the run is a firing of a cron workflow.
	Cron bool `json:"cron,omitempty"`
	// Scheduled means that a Temporal Schedule started it, and chose its ID.
	Scheduled bool `json:"scheduled,omitempty"`
	// Unwatched means that nobody is known to wait for it.
	Unwatched bool `json:"unwatched,omitempty"`
	// SendsForbidden means that the watch has started it, to read the stored task back.
	SendsForbidden bool `json:"sends_forbidden,omitempty"`
	// Child is set if the task's ID was made from that of its parent.
	Child *Child `json:"child,omitempty"`
}

// MemoNamedChild is in the memo of a run whose ID was made from that of its parent.
const MemoNamedChild = "readback_named_child"

// Child says which run of which workflow started a task, and when by Temporal's clock.
type Child struct {
	Parent    string    `json:"parent"`
	ParentRun string    `json:"parent_run"`
	StartedAt time.Time `json:"started_at"`
}

// Handover is what a history says to the next one: go on.
type Handover struct {
	RunLedger
	// Engine is that of the worker which ended the history. Older workers leave the next one alone.
	Engine int `json:"version"`
	// Runs are the Temporal runs that have ended, oldest first. If the ledger's
	// current run is none of them, there is nothing to go on with, and the task starts again.
	Runs []string `json:"runs,omitempty"`
	// Upgrade means that they may have ended with no checkpoint, and with signals unread.
	Upgrade bool `json:"upgrade,omitempty"`
	// EndedCron is the cron schedule that they had, which Temporal does not pass on.
	EndedCron string `json:"ended_cron,omitempty"`
	// DerivedFrom is that of the run's input, in case the task starts again.
	DerivedFrom string `json:"derived_from,omitempty"`
}

// IsUpgrade reports whether another engine made the last history.
func (h *Handover) IsUpgrade() bool { return h.Upgrade || h.Engine < Engine }

// BeginInput is the input of [Begin].
type BeginInput struct {
	RunLedger
	Engine int `json:"engine"`
	Start
	// Document is the workflow's argument, undecoded.
	Document []byte `json:"document,omitempty"`
	// Handover is set if this history follows another. There is then a Document only if that one may not have begun.
	Handover *Handover `json:"handover,omitempty"`
}

// TimedAnswer is an answer that was found in a history, with the time at which Temporal received it.
type TimedAnswer struct {
	Answer task.Value `json:"answer"`
	At     time.Time  `json:"at"`
}

// Begun is the result of [Begin].
type Begun struct {
	RunLedger
	SearchAttributes bool `json:"search_attributes,omitempty"`
	// Closed is the run's whole answer if there is nothing to do: the input is
	// invalid, or the task has been closed for good.
	Closed *task.Record `json:"closed,omitempty"`

	// Completed means that the task has completed, as Earlier says, and is only to be proven again.
	Completed bool `json:"completed,omitempty"`
	// DerivedFrom is the [task.Task.DerivedFrom] of the run's input.
	DerivedFrom string `json:"derived_from,omitempty"`
	// Derived means that the task's ID was made from a file, whatever started this run.
	Derived bool `json:"derived,omitempty"`
	// Contract has the budget that is now in force.
	Contract task.Task   `json:"contract,omitzero"`
	Policy   task.Policy `json:"policy,omitempty"`
	// Requester is who asked for the contract, and InboxURL where its requests are answered.
	Requester *task.Requester `json:"requester,omitempty"`
	InboxURL  string          `json:"inbox_url,omitempty"`
	// Guarded names the operations that the policy may have a say in.
	Guarded []string `json:"guarded,omitempty"`
	// ReadTimeouts has the reads whose default timeout is their own.
	ReadTimeouts map[string]task.Duration `json:"read_timeouts,omitempty"`
	// LastStamp and LastSeq are the highest on any of the task's writes.
	LastStamp time.Time `json:"last_stamp,omitzero"`
	LastSeq   int64     `json:"last_seq,omitempty"`
	// Systems is in the history so that a reconcile can bring it back.
	Systems map[string]task.System `json:"systems,omitempty"`
	// Hide names the sensitive fields of each connection.
	Hide      map[string][]string `json:"hide,omitempty"`
	StartedAt time.Time           `json:"started_at,omitzero"`
	Spent     task.Spent          `json:"spent,omitzero"`
	Dropped   []string            `json:"dropped,omitempty"`

	// Continued means that this history goes on with the run of the last one, from Progress if that has had a checkpoint.
	Continued bool      `json:"continued,omitempty"`
	Progress  *Progress `json:"progress,omitempty"`
	// Answers are those to its requests that no worker may have seen.
	Answers []TimedAnswer `json:"answers,omitempty"`
	// Again means that the task has had another history, and Earlier is the record that was last saved.
	Again   bool         `json:"again,omitempty"`
	Earlier *task.Record `json:"earlier,omitempty"`
	// LastEnding is how its latest run to end did so.
	LastEnding *Stop `json:"last_ending,omitempty"`
	// Resume is the one that started this run. Resumer gave the task's latest.
	Resume  *task.Resume    `json:"resume,omitempty"`
	Resumer *task.Authority `json:"resumer,omitempty"`

	// SendsForbidden means that the run stops where it would have to send, or to ask a person or a model.
	SendsForbidden bool `json:"sends_forbidden,omitempty"`
	// Halt is a cancel, a rejection or a person's closing that still holds.
	Halt *Stop `json:"halt,omitempty"`
	// Undoing is the failure for which effects have begun to be undone.
	Undoing *Stop `json:"undoing,omitempty"`
}

// SaveInput is the input of [Save].
type SaveInput struct {
	RunLedger
	Order  SaveOrder   `json:"order"`
	Record task.Record `json:"record"`
	// Progress goes with an open record. The two are a checkpoint.
	Progress *Progress `json:"progress,omitempty"`
	// Halt is stored even for a stale run, so that no later run overlooks it.
	Halt *Stop `json:"halt,omitempty"`
	// Culprit is the step that a final record's dead letter is about.
	Culprit string `json:"culprit,omitempty"`
	// Undone means that there is nothing left to undo.
	Undone bool `json:"undone,omitempty"`
	// ClosingStamp is that of the last pass behind a completed record.
	ClosingStamp time.Time `json:"closing_stamp,omitzero"`
}

// SaveOrder places a save among those of one history. A workflow task that fails
// is run again with the same numbers, and at a later time.
type SaveOrder struct {
	At     time.Time `json:"at"`
	Number int       `json:"number"`
}

// Before reports whether the save was ordered before another.
func (o SaveOrder) Before(other SaveOrder) bool {
	return cmp.Or(o.At.Compare(other.At), cmp.Compare(o.Number, other.Number)) < 0
}

// Saved is the result of [Save].
type Saved struct {
	// Disagreement says why the ledger's own rows rule a completed record out. Nothing was stored.
	Disagreement string `json:"disagreement,omitempty"`
}

// DriftInput is the input of [ReportDrift]. Record is that of the run which found it, and is not stored.
type DriftInput struct {
	RunLedger
	Record  task.Record `json:"record"`
	Culprit string      `json:"culprit,omitempty"`
}

// ProveInput is the input of [Prove].
type ProveInput struct {
	RunLedger
	Answer task.Answer `json:"answer"`
	// Digest is that of the open request.
	Digest string `json:"digest,omitempty"`
}

// Proved is the result of [Prove].
type Proved struct {
	// Refusal is empty if the answer is verified.
	Refusal string       `json:"refusal,omitempty"`
	Person  *task.Person `json:"person,omitempty"`
}

// OperateInput is the input of [Operate].
type OperateInput struct {
	RunLedger
	task.OperatorRequest
}
