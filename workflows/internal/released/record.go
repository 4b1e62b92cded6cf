package released

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// record is the task as it stands. It changes nothing, since queries call it.
func (r *run) record(ctx workflow.Context) task.Record {
	if r.final != nil {
		return *r.final
	}
	contract := r.begun.Contract
	record := task.NewRecord(r.id())
	record.Goal, record.StartedAt = task.ClipText(contract.Goal, wire.MaxShown), r.begun.StartedAt
	record.Omitted, record.Notes, record.Approvals = r.Journal.Omitted, slices.Clone(r.Journal.Notes), slices.Clone(r.Journal.Approvals)
	record.Evidence, record.Remaining = r.evidence(), r.remaining()
	record.Spent, record.Spent.Time = r.Spent, task.Duration(r.elapsed(ctx).Std().Round(time.Millisecond))
	for _, step := range slices.Concat(contract.Steps, contract.Accept) {
		record.SuccessCriteria = append(record.SuccessCriteria, step.ID)
	}
	for _, e := range r.Journal.Entries {
		record.Steps = append(record.Steps, e.StepRecord)
		if e.Stands && e.Role != wire.RoleNotify {
			record.Effects = append(record.Effects, task.Effect{Step: e.ID, Operation: e.Operation, Ref: e.ResultRef, Verification: e.Verification})
		}
	}
	headWith(&record, r.Journal.Last)
	if record.Pending = r.pending(); len(record.Pending) > 0 {
		record.Status, record.NeedsHuman = task.StatusAwaitingConfirmation, true
		record.NextAction = task.Nullable(r.answerCommand(record.Pending[0]))
	}
	return record
}

// ended is the final record.
func (r *run) ended(ctx workflow.Context, stop *wire.Stop) task.Record {
	record := r.record(ctx)
	record.Outcome, record.EndedAt = stop.Outcome, workflow.Now(ctx).UTC()
	record.NeedsHuman = stop.Status.NeedsHuman() || r.Loose && stop.Status != task.StatusAcceptedPartial
	for i, step := range record.Steps {
		if step.State == task.StepRunning || step.State == task.StepWaiting {
			record.Steps[i].State = task.StepStopped // Continue-as-new left it, and the task stopped before it was taken up.
		}
	}
	if e := r.Journal.find(stop.Step); e != nil && e.IdempotencyKey != "" {
		headWith(&record, e.StepRecord)
	}
	switch {
	case stop.By != nil:
		record.Authority = *stop.By
	case stop.Status == task.StatusCompleted:
		record.Authority.Kind = task.AuthorityVerifier
	}
	if r.Undone {
		record.Message += "; what had been verified was undone"
	}
	record.NextAction = task.Nullable(r.nextAction(stop, record.NeedsHuman))
	return record
}

func headWith(record *task.Record, write task.StepRecord) {
	record.ResultRef, record.IdempotencyKey, record.Verification = task.Nullable(write.ResultRef), task.Nullable(write.IdempotencyKey), write.Verification
}

func (r *run) pending() []task.Request {
	requests := []task.Request{}
	for _, q := range r.Questions {
		if q.Answer == nil {
			requests = append(requests, q.Request)
		}
	}
	return requests
}

// withoutShown leaves out the one part of a record that can be large.
func withoutShown(record task.Record) task.Record {
	for i := range record.Pending {
		record.Pending[i].Shown = task.Shown{}
	}
	return record
}

// evidence lists what was read back and matched, each once.
func (r *run) evidence() []string {
	refs, seen := []string{}, map[string]bool{"": true}
	for _, e := range r.Journal.Entries {
		if (e.Evidence || e.Stands && e.Role != wire.RoleNotify) && e.Verification == task.VerdictMatched && !seen[e.ResultRef] {
			refs, seen[e.ResultRef] = append(refs, e.ResultRef), true
		}
	}
	return refs
}

// remaining names what is not proven: the contract's steps and checks, then any stopped parts of them.
func (r *run) remaining() []string {
	unproven := map[string]bool{}
	names := []string{}
	for _, e := range r.Journal.Entries {
		vouched := e.Kind == task.KindWrite && e.State == task.StepDone && e.Verification != task.VerdictMatched
		unproven[e.ID] = vouched || e.State != task.StepDone && e.State != task.StepSkipped
	}
	contract := r.begun.Contract
	for i, step := range slices.Concat(contract.Steps, contract.Accept) {
		// A step with no entry has not been reached, or has been omitted as proven.
		passed := i < r.Next || i >= len(contract.Steps) && !r.Proved.IsZero()
		if open, entered := unproven[step.ID]; open || !entered && !passed {
			names = append(names, step.ID)
		}
	}
	for _, e := range r.Journal.Entries {
		if unproven[e.ID] && wire.Item(e.ID) != "" && e.Role == wire.RoleStep && e.Kind == task.KindWrite && e.State != task.StepRunning && !r.Journal.excused(e) {
			names = append(names, e.ID)
		}
	}
	return names
}

// standing is what every request shows: the evidence so far, and what is not proven.
func (r *run) standing() task.Shown {
	const most = 50
	evidence, unresolved := r.evidence(), r.remaining()
	shown := task.Shown{Evidence: evidence[max(len(evidence)-most, 0):]}
	for _, name := range unresolved[:min(len(unresolved), most)] {
		why := "is not proven yet"
		if wire.Within(name, r.begun.Dropped) {
			why = "was dropped"
		}
		shown.Unresolved = append(shown.Unresolved, name+" "+why)
	}
	return shown
}

func (r *run) note(ctx workflow.Context, format string, args ...any) {
	text := task.ClipText(fmt.Sprintf(format, args...), maxNote)
	switch notes := len(r.Journal.Notes); {
	case notes >= task.MaxNotes:
		return
	case notes == task.MaxNotes-1:
		text = "more happened, and was not noted"
	}
	r.Journal.Notes = append(r.Journal.Notes, task.Note{At: workflow.Now(ctx).UTC(), Text: text})
}

// hide names the sensitive fields of an operation's connection.
func (r *run) hide(operation string) []string {
	connection, _, _ := strings.Cut(operation, ".")
	return r.begun.Hide[connection]
}

// hidden names those of every connection.
func (r *run) hidden() []string {
	var names []string
	for _, connection := range task.SortedKeys(r.begun.Hide) {
		names = append(names, r.begun.Hide[connection]...)
	}
	return names
}
