package released

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

const (
	// ledgerTime is what an activity may spend on the ledger, besides its request.
	ledgerTime = 30 * time.Second
	// heartbeat is how soon a dead worker is noticed.
	heartbeat = 15 * time.Second
	// localTime keeps a local activity well inside a workflow task's ten seconds.
	localTime = 5 * time.Second
)

// call runs an activity that is safe to repeat, until it works. Failures of a
// target are results, so an error here is about a worker or the ledger.
func call[In, Out any](ctx workflow.Context, a wire.Activity[In, Out], in In, summary string, timeout time.Duration) (Out, error) {
	return execute(ctx, a, in, workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: timeout + ledgerTime,
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 10 * time.Second},
	})
}

func execute[In, Out any](ctx workflow.Context, a wire.Activity[In, Out], in In, options workflow.ActivityOptions) (out Out, err error) {
	options.HeartbeatTimeout, options.Summary = heartbeat, summarise(options.Summary)
	err = workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), a.Name, in).Get(ctx, &out)
	return out, staleness(err)
}

// book runs an activity that only touches the ledger. It tries this worker
// first, which is cheap, and then any worker, in case this one is at fault.
func book[In, Out any](ctx workflow.Context, a wire.Activity[In, Out], in In) (out Out, err error) {
	local := workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: localTime, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	err = workflow.ExecuteLocalActivity(local, a.Name, in).Get(ctx, &out)
	if final, ok := errors.AsType[*temporal.ApplicationError](err); err == nil || ok && final.NonRetryable() {
		return out, staleness(err)
	}
	return call(ctx, a, in, "", ledgerTime)
}

var (
	// errContinue unwinds a run so that it can go on in a new history.
	errContinue = errors.New("continue as new")
	// errStale does so for a run that comes from a reset, whose state is not to be trusted.
	errStale = errors.Join(errContinue, errors.New(wire.ErrorStale))
)

func staleness(err error) error {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && failure.Type() == wire.ErrorStale {
		return errStale
	}
	return err
}

// stopOf gives the typed reason behind an error, or nil for none. An error with
// no type of ours proves nothing either way, so it is unknown.
func stopOf(err error) *wire.Stop {
	if stop, ok := errors.AsType[*wire.Stop](err); ok || err == nil {
		return stop
	}
	return wire.Stopf(task.StatusUnknown, task.CodeInterrupted, "%v", err)
}
