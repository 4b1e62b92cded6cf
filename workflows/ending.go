package workflows

import (
	"cmp"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/rules"
)

// ending gathers what decides how a task ends.
type ending struct {
	control  *control
	progress *wire.Progress
	report   *reporter
	proof    *proof
}

// needingPerson passes on the detour of an undo or a finally step.
func (e *ending) needingPerson(d *detour) *detour {
	if stop := d.reason(); stop != nil {
		e.progress.Unfinished = cmp.Or(stop.Step, "finally")
	}
	return d
}

// announce fixes the outcome for the finally steps. After that it is too late for a cancel.
func (e *ending) announce(ctx workflow.Context) *detour {
	if e.progress.Announced != nil {
		return nil
	}
	e.progress.Announced = e.outcome()
	if len(e.control.contract().Finally) == 0 {
		return nil
	}
	return e.report.checkpoint(ctx, nil)
}

// reason is why the task cannot complete, whatever is proven, or nil.
func (e *ending) reason() *wire.Stop {
	switch halt := e.control.begun.Halt; {
	case halt != nil && halt.Status == task.StatusAcceptedPartial:
		return halt
	case e.progress.Announced != nil && e.progress.Announced.Status != task.StatusCompleted:
		return wire.Worse(e.progress.Announced, e.progress.Stop)
	case e.progress.Announced == nil && e.control.cancelled():
		return wire.Worse(e.progress.Stop, wire.Cancellation())
	default:
		return e.progress.Stop
	}
}

// outcome is how the task would end now.
func (e *ending) outcome() *wire.Stop {
	if reason := e.reason(); reason != nil {
		return reason
	}
	contract, standings := e.control.contract(), e.report.obligations.Standings
	all := append(e.report.obligationsSoFar(), e.proof.obligation())
	if contract.Confirm != nil {
		all = append(all, rules.Obligation{ID: confirmStep, Standing: standings[confirmStep], OmitFromRemaining: true})
	}
	if e.progress.Announced != nil {
		for _, step := range contract.Finally {
			name := finallyFrame(e.progress.Announced.Outcome).name(step.ID)
			all = append(all, rules.Obligation{ID: name, Standing: standings[name], DidWork: e.report.obligations.Substantial[step.ID], OmitFromRemaining: true})
		}
	}
	outcome := &wire.Stop{Outcome: rules.Close(all, nil).Outcome}
	switch outcome.Status {
	case task.StatusCompleted:
		outcome.By = cmp.Or(e.progress.Approver, &task.Authority{Kind: task.AuthorityVerifier})
	case task.StatusAcceptedPartial:
		outcome.By = e.control.begun.Resumer
	}
	return outcome
}

// conclude makes the final record, with all that the ledger stores beside it.
func (e *ending) conclude(ctx workflow.Context) wire.SaveInput {
	stop, record, u := e.outcome(), e.report.record(ctx), e.progress.Undo
	record.Outcome, record.EndedAt = stop.Outcome, workflow.Now(ctx).UTC()
	if record.Status == task.StatusCompleted {
		record.CompletedAt, record.Replayed = record.EndedAt, e.progress.FoundMoney
	}
	for i, step := range record.Steps {
		if step.State == task.StepRunning || step.State == task.StepWaiting {
			record.Steps[i].State = task.StepStopped // Continue-as-new left it, and the task stopped before it was taken up.
		}
	}
	if entry := e.report.journal.find(stop.Step); entry != nil && entry.IdempotencyKey != "" {
		headWith(&record, entry.StepRecord)
	}
	if stop.By != nil {
		record.Authority = *stop.By
	}
	record.Message = strings.TrimPrefix(record.Message+e.idleDeletes()+e.unfinishedBesides(stop.Step), "; ")
	unfinished := e.progress.Unfinished
	if u.Finished {
		record.Message += e.undone()
	} else if u.Left != nil {
		record.Message += "; " + u.Left.Message
		unfinished = cmp.Or(unfinished, u.Left.Step)
	}
	// The caller of a read hears that it failed, and nothing is left for a person to put right.
	answered := strings.HasPrefix(e.control.id(), task.CallPrefix) && e.control.contract().OnlyReads() && stop.Status != task.StatusConfirmationTimedOut
	// So does a guard's agent, of a tool's own error and of a call that had no effect.
	answered = answered || e.control.contract().GuardCall && stop.Status != task.StatusConfirmationTimedOut && (stop.Code == task.CodeToolError || len(record.Effects) == 0)
	record.NeedsHuman = stop.Status.NeedsHuman() && !answered || unfinished != "" && stop.Status != task.StatusAcceptedPartial || e.holdsUpItsFile()
	if record.NeedsHuman {
		record.NextAction = task.Nullable(e.report.nextAction(stop, record.Spent.Time, u.Finished || u.Left != nil))
	}

	in := wire.SaveInput{Record: record, Culprit: cmp.Or(unfinished, stop.Step), Undone: u.Finished, ClosingStamp: e.proof.WritesReadAt, Halt: e.progress.Rejection}
	if e.control.cancelled() {
		in.Halt = wire.Cancellation()
	} else if stop.Status == task.StatusRejected {
		in.Halt = stop
	}
	return in
}

// unfinishedBesides is what a record's message adds about an undo or a finally step that stopped, unless it names that step already.
func (e *ending) unfinishedBesides(named string) string {
	entry := e.report.journal.find(e.progress.Unfinished)
	if entry == nil || entry.ID == named || entry.Message == "" {
		return ""
	}
	return "; " + entry.ID + ": " + entry.Message
}

// standingSteps names those whose effect is still there.
func (e *ending) standingSteps() (names []string) {
	for _, entry := range e.report.journal.entries {
		if entry.Role == wire.RoleStep && entry.Stands && entry.Verification == task.VerdictMatched {
			names = append(names, entry.ID)
		}
	}
	return names
}

// holdsUpItsFile reports whether an undone task leaves effects that the next ID from its file could repeat.
// It cannot be resumed, so only the closing of a dead letter can say that a person has seen them.
func (e *ending) holdsUpItsFile() bool {
	return e.control.begun.Derived && e.progress.Undo.Finished && (len(e.standingSteps()) > 0 || e.report.journal.omitted > 0)
}

// undone is what a record's message adds once every undo has been made.
func (e *ending) undone() string {
	switch left := e.standingSteps(); {
	case len(left) > 0:
		return "; every undo was made, and this stands: " + task.ClipText(strings.Join(left, ", "), maxNote)
	case e.report.journal.omitted > 0:
		return "; every undo was made"
	default:
		return "; what had been verified was undone"
	}
}

// idleDeletes is what a record's message adds about the deletes that found nothing.
func (e *ending) idleDeletes() string {
	var idle []string
	for _, entry := range e.report.journal.entries {
		if entry.FoundNothing && entry.Role == wire.RoleStep {
			idle = append(idle, entry.ID)
		}
	}
	if len(idle) == 0 {
		return ""
	}
	return "; " + task.ClipText(strings.Join(idle, ", "), maxNote) + ": " + foundNothing
}
