package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
)

// A derived ID is a guess at what somebody means. These rules refuse the guesses that would
// repeat work, or pass old work off as new.

// refuseBesideStopped refuses a new derived ID while the same file has a task that stopped part of the way.
// The new inputs are then likely a correction, which as a new task would repeat what has been done.
func (o *opening) refuseBesideStopped(tx *ledger.Tx) error {
	stopped, err := tx.StoppedWithEffects(o.Namespace, o.derivedFrom)
	for _, t := range stopped {
		switch {
		case t.Status == task.StatusAcceptedPartial, t.Halt != nil && t.Halt.Code == task.CodeStopped:
		case t.Pruned, t.Undoing != nil:
			// It cannot go on, so all that a person can close is its dead letter.
			letters, err := tx.OpenLetters(t.Ref)
			if err != nil {
				return err
			}
			if len(letters) > 0 {
				return invalidf(task.CodeContractChanged, "id", "task %q, from the same file with other inputs, cannot go on and has effects that this one could repeat; "+
					"look at them and run `readback dlq close %s`, or give a new --id", t.ID, letters[0].ID)
			}
		default:
			return invalidf(task.CodeContractChanged, "id", "task %q, from the same file with other inputs, ended %s and has effects that this one could repeat; "+
				"to go on with it, add --id %[1]s, and for separate work give a new --id", t.ID, t.Status)
		}
	}
	return err
}

// startsAnew reports whether a completed task has nothing that a second run could repeat.
func (o *opening) startsAnew(tx *ledger.Tx, t *ledger.Task, contract task.Task) (bool, error) {
	if contract.OnlyReads() {
		return true, nil
	}
	// An agent would go on from its old conversation.
	if o.derivedFrom == "" || t.Status != task.StatusCompleted || t.Pruned || slices.ContainsFunc(contract.Steps, func(s task.Step) bool { return s.Agent != nil }) {
		return false, nil
	}
	claimed, err := tx.ClaimedSteps(o.Ref)
	return len(claimed) == 0, err
}

// refuseIfOutdated refuses a completed task's derived ID if fresh reads would lead to other writes than it made.
func (o *opening) refuseIfOutdated(ctx context.Context) error {
	if o.derivedFrom == "" || !o.out.Completed {
		return nil
	}
	contract := o.out.Contract
	r := rerun{opening: o, feeds: map[string]bool{}}
	if !r.noteFeeds(contract.Steps) {
		return nil
	}
	scope := expr.Scope{Inputs: contract.Inputs, Task: expr.Facts{ID: o.ID, StartedAt: o.out.StartedAt}, Steps: map[string]expr.Result{}}
	return r.walk(ctx, scope, "", contract.Steps)
}

// rerun works out a completed task's writes again. What its writes, agents and judges gave stays as it was.
type rerun struct {
	*opening
	// feeds has the steps on which some write depends.
	feeds map[string]bool
}

func usesOfStep(step task.Step) expr.Uses {
	return expr.UsesOf(step.With, step.ForEach, task.ValueOf(step.ItemKey)).And(expr.UsesOfExpressions(step.If))
}

// noteFeeds reports whether a write depends on any read among the steps.
func (r rerun) noteFeeds(steps []task.Step) (reads bool) {
	for _, step := range slices.Backward(steps) {
		reads = r.noteFeeds(step.Steps) || reads
		if kind := step.Kind(); kind == task.KindWrite || kind == task.KindLoop || kind == task.KindRead && r.feeds[step.ID] {
			ids, whole := usesOfStep(step).Members("steps")
			for _, other := range steps {
				r.feeds[other.ID] = r.feeds[other.ID] || whole
			}
			for _, id := range ids {
				r.feeds[id] = true
			}
			reads = reads || kind == task.KindRead
		}
	}
	return reads
}

func (r rerun) refuse(format string, args ...any) error {
	return invalidf(task.CodeAlreadyCompleted, "id", "task %q completed at %s, and "+format+"; nothing was done now. To do it again, give it a new ID with --id",
		append([]any{r.ID, r.out.Earlier.EndedAt.Format(time.RFC3339)}, args...)...)
}

func (r rerun) walk(ctx context.Context, scope expr.Scope, prefix string, steps []task.Step) error {
	scope.Steps = maps.Clone(scope.Steps)
	for _, step := range steps {
		name := prefix + step.ID
		loaded, err := r.LoadResults(ctx, r.Ref, scope.Only(usesOfStep(step)))
		if err != nil {
			return err
		}
		scope.Steps[step.ID] = expr.Result{Stored: name}
		// An expression that fails here is over something that only the run had, and tells nothing.
		wanted, wrong := loaded.Test(cmp.Or(step.If, "true"))
		switch kind := step.Kind(); {
		case wrong != nil:
		case !wanted:
			if entry, _ := r.out.Earlier.Step(name); kind == task.KindRead || entry.State == task.StepSkipped {
				scope.Steps[step.ID] = expr.Result{Skipped: true}
			}
		case kind == task.KindWrite:
			err = r.compare(ctx, loaded, name, step)
		case kind == task.KindRead && r.feeds[step.ID]:
			scope.Steps[step.ID], err = r.read(ctx, loaded, name, step)
		case kind == task.KindLoop:
			items, _ := itemsOf(step, loaded)
			for i := 0; i < len(items) && err == nil; i++ {
				inner := scope
				inner.Item = items[i].Value
				err = r.walk(ctx, inner, items[i].Name(step.ID)+".", step.Steps)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read gives a read's fresh result. What is gone, as after a move, leads to no other write.
func (r rerun) read(ctx context.Context, scope expr.Scope, name string, step task.Step) (result expr.Result, err error) {
	result.Stored = name
	args, wrong := scope.Resolve(step.With)
	if wrong != nil {
		return result, nil //nolint:nilerr // It tells nothing.
	}
	f, err := r.Peek(ctx, r.Caller, wire.ReadInput{Step: name, Operation: step.Read, Args: args, Timeout: step.ReadTimeout(r.registry.ReadTimeouts())})
	switch {
	case err != nil:
	case f.Verdict == task.VerdictMatched:
		result = expr.Result{Observed: f.Observed, Ref: f.Ref, Version: f.Version}
	case f.Verdict != task.VerdictAbsent:
		err = r.refuse("step %s cannot be read to see whether there is new work (%s)", name, cmp.Or(f.Message, string(f.Verdict)))
	}
	return result, err
}

func (r rerun) compare(ctx context.Context, scope expr.Scope, name string, step task.Step) error {
	args, wrong := scope.Resolve(step.With)
	if wrong != nil {
		return nil //nolint:nilerr // It tells nothing.
	}
	return r.ledger.View(ctx, func(tx *ledger.Tx) error {
		switch w, err := ledger.Optional(tx.LatestWrite(r.Ref, name)); {
		case err != nil:
			return err
		case w == nil:
			return r.refuse("what it reads has changed, so that it would now make the write %s", name)
		case !task.SameArgs(w.Args, args):
			return r.refuse("what it reads has changed, so that step %s would now have other arguments", name)
		default:
			return nil
		}
	})
}
