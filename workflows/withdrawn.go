package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
)

// withdrawn stops for a write that finally overwrote when the task stopped, unless a completion would overwrite it too.
func (w *writer) withdrawn(ctx workflow.Context, change *wire.Change) *detour {
	for _, key := range change.Withdrawals {
		alike, d := w.completionWrites(ctx, key)
		if d.leadsTo(toNewHistory) {
			return d
		}
		if !alike {
			return stopf(task.StatusFailed, task.CodeChangedSince,
				"%s overwrote it when the task stopped; do the work under a new ID, or mark the step transient if it need not last", key.Step)
		}
	}
	return nil
}

// completionWrites reports whether the finally step that made a write would make one to the same target for a completion.
func (w *writer) completionWrites(ctx workflow.Context, made task.Key) (bool, *detour) {
	finally := w.control.contract().Finally
	at := slices.IndexFunc(finally, func(step task.Step) bool { return step.ID == wire.Root(made.Step) })
	if at < 0 {
		return false, nil
	}
	step, f := finally[at], finallyFrame(task.Outcome{Status: task.StatusCompleted})
	would := &writing{writer: w, job: job{name: f.name(step.ID), role: f.role, step: step, scope: w.results.scope(f)}}
	// What does not go by the ending is not worked out, since it may draw on steps that this run has yet to reach.
	if usesEnding(expr.UsesOfExpressions(step.If)) {
		if wanted, d := w.results.holds(ctx, would.scope, step.If); !wanted {
			return false, d
		}
	}
	if !usesEnding(expr.UsesOf(step.With, step.Target)) {
		return true, nil
	}
	if d := would.resolve(ctx); d != nil {
		return false, d
	}
	return callLocally(ctx, w.control, wire.SameTarget, wire.WriteInput{RunLedger: w.control.RunLedger, Key: made, Spec: would.spec})
}

func usesEnding(uses expr.Uses) bool {
	names, whole := uses.Members("task")
	return whole || slices.Contains(names, "status") || slices.Contains(names, "code")
}
