package workflows

import (
	"cmp"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// end carries out a move that needs no further request.
func (w *writing) end(ctx workflow.Context, move rules.Move) *detour {
	switch move.Action {
	case rules.ActionDone:
		return w.idleUndo()
	case rules.ActionNoteChange:
		return cmp.Or(w.idleUndo(), w.writer.withdrawn(ctx, w.state.Change))
	case rules.ActionVouch:
		return nil
	case rules.ActionRenew:
		return w.storeEnd(ctx, nil, true)
	case rules.ActionRedo:
		return cmp.Or(w.storeEnd(ctx, nil, true), w.redo())
	default:
		return cmp.Or(w.storeEnd(ctx, &move.Outcome, move.LeftNoEffect), w.stopFor(move.Outcome))
	}
}

// idleUndo stops for an undo that was verified, and has not taken its original back.
func (w *writing) idleUndo() *detour {
	const advice = "see whether the undo names what that step wrote"
	switch {
	case w.undoes == nil || !w.state.IdleUndo:
		return nil
	case w.state.AlreadySo:
		return stopf(task.StatusFailed, task.CodeAlreadySo, "it changed nothing, so %s is not undone; %s", w.undoes.Step, advice)
	default:
		return stopf(task.StatusFailed, task.CodeUnproven, "it was verified, but %s still reads back as it was written; %s", w.undoes.Step, advice)
	}
}

// achieve enters the last move of a write that lets the task go on.
func (w *writing) achieve(move rules.Move) achievement {
	report := w.writer.report
	achieved := met(resultOf(w.name, w.state.Finding, w.state.Stored))
	state, message := task.StepDone, ""
	switch move.Action {
	case rules.ActionDone:
	case rules.ActionNoteChange:
		state, message = task.StepChangedSince, "it was verified, and has changed since"
		if by := w.state.Change.By; by != "" {
			message = "it was verified, and the task's step " + by + " has changed it since"
		}
	case rules.ActionVouch:
		achieved, message = achievement{expr.Result{Ref: w.state.Resolution.Ref}, rules.StandingWaived}, "not proven: a person said that it landed"
		report.obligations.vouch(w.name)
	default:
		return achievement{}
	}
	report.journal.change(w.name, func(e *entry) {
		e.State = state
		if message != "" {
			e.Code, e.Message = "", message
		}
	})
	if w.state.Stands && (w.role == wire.RoleStep || w.role == wire.RoleFinally && !w.state.Tally.OnlyOrdered()) {
		report.obligations.substantiate(w.name)
	}
	switch {
	case w.role == wire.RoleFinally && !w.readOnly:
		report.obligations.set(w.name, achieved.standing)
	case w.role == wire.RoleUndo && move.Action == rules.ActionDone && !w.state.IdleUndo:
		report.journal.change(strings.TrimSuffix(w.name, undoSuffix), func(e *entry) { e.State, e.Stands = task.StepUndone, false })
	}
	return achieved
}

// storeEnd tells the ledger how the key ended. With no outcome, the step moves on to the next index.
func (w *writing) storeEnd(ctx workflow.Context, outcome *task.Outcome, noEffect bool) *detour {
	c := w.writer.control
	state, d := callLocally(ctx, c, wire.EndWrite, wire.EndInput{RunLedger: c.RunLedger, Key: w.key, Outcome: outcome, LeftNoEffect: noEffect})
	if d == nil {
		w.writer.recalls = true
		w.learn(state)
		if state.Stands || state.Proven {
			c.timeline.doubt()
		}
	}
	return d
}

func (w *writing) redo() *detour {
	conflicts := &w.writer.control.progress.Conflicts
	put(conflicts, w.name, (*conflicts)[w.name]+1)
	if limit := cmp.Or(w.step.OnConflict.Max, task.DefaultMaxRedos); (*conflicts)[w.name] > limit {
		return stopf(task.StatusFailed, task.CodeConflict, "the target changed again under each of %d fresh decisions", limit)
	}
	return &detour{to: toEarlierRead, read: w.step.OnConflict.RedoFrom}
}

// abandon ends a write whose next send was not allowed.
func (w *writing) abandon(ctx workflow.Context, why *detour) *detour {
	if !why.leadsTo(toEnding) || w.state.Tally.Sends == 0 {
		return why
	}
	move := w.situation().Abandon(why.stop.Outcome)
	if d := w.end(ctx, move); d.leadsTo(toNewHistory) || move.Outcome != why.stop.Outcome {
		return d
	}
	return why
}

func (w *writing) stopFor(outcome task.Outcome) *detour {
	stop := wire.Stopf(outcome.Status, outcome.Code, "%s", outcome.Message)
	if w.situation().AttemptsLeft <= 0 {
		stop.Raise.Attempts = min(w.state.Attempts+task.DefaultAttempts, task.MaxAttempts)
	}
	return stopWith(stop)
}
