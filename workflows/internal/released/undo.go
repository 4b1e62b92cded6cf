package released

import (
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

const undoSuffix = ".undo"

// undoes reports whether the task's effects are to be undone. An unknown
// effect outranks both of these statuses, so nothing is undone while one exists.
func (r *run) undoes() bool {
	status := r.outcome().Status
	wanted := r.begun.Contract.OnFailure == task.OnFailureUndo || r.begun.Undoing != nil
	return wanted && (status == task.StatusFailed || status == task.StatusRejected)
}

// undo compensates for the verified writes, latest first. It stops at the first
// that it cannot undo, because an earlier one may depend on it.
func (r *run) undo(ctx workflow.Context) error {
	if !r.undoes() {
		return nil
	}
	for {
		next, err := book(ctx, wire.NextUndo, wire.UndoInput{RunLedger: r.RunLedger})
		if err != nil {
			return err
		}
		if next == nil {
			return r.closeUndo(ctx)
		}
		name := next.Key.Step + undoSuffix
		r.Journal.open(name, next.Step, wire.RoleUndo)
		_, err = r.write(ctx, job{name: name, role: wire.RoleUndo, step: next.Step, scope: next.Scope, original: &next.Key})
		if e := r.Journal.find(name); err == nil && e != nil && e.Verification != task.VerdictMatched {
			err = wire.Stopf(task.StatusUnknown, task.Code(e.Verification), "a person said that it landed, and it cannot be read back; accept the task as it stands")
		}
		if err = r.settle(name, err); err != nil {
			r.Loose = r.Loose || !errors.Is(err, errContinue)
			return err
		}
		r.begun.Undoing = r.Stop
		r.Journal.change(name, func(e *entry) { e.State = task.StepDone })
	}
}

// closeUndo marks the task as undone, unless an undo is in doubt. That happens
// when it has changed its original enough to take it off the list.
func (r *run) closeUndo(ctx workflow.Context) error {
	if r.begun.Undoing == nil {
		return nil
	}
	err := r.eachWrite(ctx, wire.ListInput{Doubtful: true}, func(write wire.Listed) error {
		if write.Role != wire.RoleUndo {
			return nil
		}
		return r.reread(ctx, write)
	})
	r.Undone = err == nil
	return err
}
