package workflows

import (
	"errors"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
)

const (
	// ledgerTime is what an activity may spend on the ledger, besides its request.
	ledgerTime = 30 * time.Second
	// heartbeat is how soon a dead worker is noticed.
	heartbeat = 15 * time.Second
	// localTime keeps a local activity well inside a workflow task's ten seconds.
	localTime = 5 * time.Second
)

// bookkeeping says in the web UI what each activity that touches no target is for.
var bookkeeping = map[string]string{
	wire.SameTarget.Name: "see what finally would write",
	wire.Begin.Name:      "check the task", wire.Save.Name: "save the record", wire.Permit.Name: "see who must approve", wire.Prove.Name: "check who answered",
	wire.Recall.Name: "see what was sent before", wire.EndWrite.Name: "note how the write ended", wire.NextUndo.Name: "see what to undo",
	wire.Evaluate.Name: "work out a value", wire.ListItems.Name: "take the next items", wire.Stash.Name: "store a large value",
	wire.OpenAgent.Name: "brief the agent", wire.AdvanceAgent.Name: "take the agent's next move", wire.CheckEdit.Name: "check the edited call",
}

func execute[In activityInput, Out any](ctx workflow.Context, a wire.Activity[In, Out], in In, options workflow.ActivityOptions) (Out, error) {
	return share(ctx, a, in, &options)
}

// executeWithRetries runs an activity that is safe to repeat, until it works.
// Failures of a target are results, so an error here is about a worker or the ledger.
func executeWithRetries[In activityInput, Out any](ctx workflow.Context, a wire.Activity[In, Out], in In, summary string, timeout time.Duration) (Out, error) {
	return share(ctx, a, in, withRetries(summary, timeout))
}

func withRetries(summary string, timeout time.Duration) *workflow.ActivityOptions {
	return &workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: timeout + ledgerTime,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 10 * time.Second},
	}
}

// executeLocally runs a short activity that changes no target. It tries this
// worker first, which is cheap, and then any worker, in case this one is at fault.
func executeLocally[In activityInput, Out any](ctx workflow.Context, a wire.Activity[In, Out], in In) (Out, error) {
	return share(ctx, a, in, nil)
}

// perform runs one activity. With no options, it tries a local one first.
func perform[In activityInput, Out any](ctx workflow.Context, a wire.Activity[In, Out], in In, options *workflow.ActivityOptions) (out Out, err error) {
	c := carrierOf(ctx)
	if options == nil && !c.workflowTaskIsFull() {
		out, err = tryLocally(ctx, a, in)
		if final, ok := errors.AsType[*temporal.ApplicationError](err); err == nil || ok && final.NonRetryable() {
			return out, err
		}
	}
	if options == nil {
		options = withRetries(bookkeeping[a.Name], ledgerTime)
	}
	options.HeartbeatTimeout, options.Summary = heartbeat, summarise(options.Summary)
	sent, err := c.send(ctx, a.Name, in)
	if err != nil {
		return out, err
	}
	err = c.receive(ctx, in.RequiredLedger(), workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, *options), a.Name, sent), false, &out)
	return out, err
}

func tryLocally[In activityInput, Out any](ctx workflow.Context, a wire.Activity[In, Out], in In) (out Out, err error) {
	local := workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: localTime, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, Summary: bookkeeping[strings.TrimSuffix(a.Name, "Many")],
	})
	err = carrierOf(ctx).receive(ctx, in.RequiredLedger(), workflow.ExecuteLocalActivity(local, a.Name, in), true, &out)
	return out, err
}

// call is [executeWithRetries] for a task.
func call[In activityInput, Out any](ctx workflow.Context, c *control, a wire.Activity[In, Out], in In, summary string, timeout time.Duration) (Out, *detour) {
	out, err := executeWithRetries(ctx, a, in, summary, timeout)
	return out, c.detourFor(err)
}

// callLocally is [executeLocally] for a task.
func callLocally[In activityInput, Out any](ctx workflow.Context, c *control, a wire.Activity[In, Out], in In) (Out, *detour) {
	out, err := executeLocally(ctx, a, in)
	return out, c.detourFor(err)
}
