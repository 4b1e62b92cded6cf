package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// rereadProven reads the verified writes again after a wait: those of one item of a loop, or with no item all of them.
func (r *rereader) rereadProven(ctx workflow.Context, item string) *detour {
	const summary = "read the writes again after the wait"
	if !r.control.timeline.outdatedBesides("") {
		return nil
	}
	if item == "" {
		return r.rereadAll(ctx, wire.SelectProven, summary)
	}
	var worst *wire.Stop
	d := r.readPages(ctx, wire.RereadInput{Select: wire.SelectProven, Item: item}, summary, func(w *writing, _ wire.Listed) *detour { return r.follow(ctx, w, &worst) })
	return cmp.Or(d, stopWith(worst))
}

// rereadDoubtful stops if a wrong write of the agent stands, and has not been repaired.
func (r *rereader) rereadDoubtful(ctx workflow.Context, agent string) *detour {
	if r.control.timeline.OldestRead.IsZero() {
		return nil
	}
	var worst *wire.Stop
	in := wire.RereadInput{Select: wire.SelectDoubtful}
	d := r.readPages(ctx, in, "read the writes of "+agent+" that did not match", func(w *writing, _ wire.Listed) *detour {
		if wire.Root(w.name) != agent {
			return nil
		}
		return r.follow(ctx, w, &worst)
	})
	return cmp.Or(d, stopWith(worst))
}

// rereadOvertaken keeps the record of a task that stops from showing as matched what the task itself has overwritten or undone.
func (r *rereader) rereadOvertaken(ctx workflow.Context) *detour {
	if !r.control.timeline.outdatedBesides("") {
		return nil
	}
	return r.readPages(ctx, wire.RereadInput{Select: wire.SelectOvertaken}, "read what the task has written over", nil)
}

// rereadTarget reads a write afresh, with those that set the same thing. It
// stops the task only if that leaves an effect unknown.
func (r *rereader) rereadTarget(ctx workflow.Context, key task.Key) *detour {
	r.control.timeline.outdateWrites(workflow.Now(ctx))
	var worst *wire.Stop
	in := wire.RereadInput{Select: wire.SelectTarget, Target: &key}
	d := r.readPages(ctx, in, "read "+key.Step+" before undoing it", func(w *writing, _ wire.Listed) *detour { return r.follow(ctx, w, &worst) })
	if d == nil && worst != nil && worst.Status == task.StatusUnknown {
		return stopWith(worst)
	}
	return d
}
