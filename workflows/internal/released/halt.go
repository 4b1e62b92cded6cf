package released

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

func (r *run) cancelled() bool { return r.Cancelled || r.outer.Err() != nil }

func cancellation() *wire.Stop {
	return wire.Stopf(task.StatusCancelled, "", "the task was cancelled")
}

// watchCancel tells the ledger of a cancel at once. From then on it refuses
// claims, also those of a stalled worker or of a run that comes from a reset.
func (r *run) watchCancel(ctx workflow.Context) {
	r.outer.Done().Receive(ctx, nil)
	if r.final == nil {
		_ = r.checkpoint(ctx, cancellation()) // If it fails the run is stale, and the next one finds the halt.
	}
}

// allowed says why nothing new may be started in the given role, if it may not.
func (r *run) allowed(role wire.Role) error {
	switch {
	case r.stale:
		return errStale
	case role.Cancellable() && r.cancelled():
		return cancellation()
	case role != wire.RoleNotify && r.crowded():
		return errContinue
	default:
		return nil
	}
}

// tick brings the spent time up to date. It does not run while a person is asked.
func (r *run) tick(ctx workflow.Context) {
	r.Spent.Time, r.clock = r.elapsed(ctx), workflow.Now(ctx)
}

func (r *run) elapsed(ctx workflow.Context) task.Duration {
	if len(r.Questions) > 0 {
		return r.Spent.Time
	}
	return r.Spent.Time + task.Duration(workflow.Now(ctx).Sub(r.clock))
}

// inTime fails once budget.time is spent. Undo and finally steps have no such bound.
func (r *run) inTime(ctx workflow.Context, role wire.Role) error {
	budget, elapsed := r.begun.Contract.Budget.Time, r.elapsed(ctx)
	if role != wire.RoleStep || budget == 0 || elapsed < budget {
		return nil
	}
	stop := wire.Stopf(task.StatusBudgetExhausted, task.CodeTime, "the time budget of %s is spent", budget)
	stop.Raise.Time = task.Duration((elapsed + budget).Std().Truncate(time.Second) + time.Second)
	return stop
}

// pause waits before something new is started. A cancel or the end of the time
// budget cuts it short, and is then the error.
func (r *run) pause(ctx workflow.Context, role wire.Role, d time.Duration, why string, early func() bool) error {
	if budget := r.begun.Contract.Budget.Time; budget > 0 && role == wire.RoleStep {
		d = min(d, (budget - r.elapsed(ctx)).Std())
	}
	r.sleep(ctx, d, why, func() bool { return role.Cancellable() && r.cancelled() || early != nil && early() })
	if err := r.allowed(role); err != nil {
		return err
	}
	return r.inTime(ctx, role)
}

// sleep waits for a time, or until early is true.
func (r *run) sleep(ctx workflow.Context, d time.Duration, why string, early func() bool) {
	if d <= 0 || early() {
		return
	}
	timed, stop := workflow.WithCancel(ctx)
	defer stop()
	timer := workflow.NewTimerWithOptions(timed, d, workflow.TimerOptions{Summary: summarise(why)})
	await(ctx, func() bool { return timer.IsReady() || r.stale || early() })
}

// woken returns a condition that is true once a wake signal has come.
func (r *run) woken() func() bool {
	wakes := r.inbox.Wakes
	return func() bool { return r.inbox.Wakes != wakes }
}

func never() bool { return false }

// await cannot fail, because every context here is disconnected from the cancel.
func await(ctx workflow.Context, condition func() bool) { _ = workflow.Await(ctx, condition) }
