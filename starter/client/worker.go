package client

import (
	"context"
	"errors"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
)

// pollerLifetime is a little over one long poll. The server remembers a dead worker for longer.
const pollerLifetime = 75 * time.Second

// withWorker runs a call that blocks until a worker answers, and ends it with
// [ErrNoWorker] when none does.
func (c *Client) withWorker(ctx context.Context, queue string, call func(context.Context) error) error {
	bounded, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Timers, not a deadline: the server would give up just before it, with an error of its own.
	late := time.AfterFunc(c.options.WorkerTimeout, func() { cancel(noWorker(queue)) })
	defer late.Stop()
	early := time.AfterFunc(c.options.WorkerTimeout/5, func() {
		if polled, err := c.polled(bounded, queue); err == nil && !polled {
			cancel(noWorker(queue))
		}
	})
	defer early.Stop()

	switch err := call(bounded); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case bounded.Err() != nil, is[*serviceerror.DeadlineExceeded](err), errors.Is(err, context.DeadlineExceeded),
		is[*serviceerror.FailedPrecondition](err): // The server's "no poller seen for task queue recently".
		return noWorker(queue)
	default:
		return c.describeError(err)
	}
}

func (c *Client) polled(ctx context.Context, queue string) (bool, error) {
	described, err := c.temporal.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	return slices.ContainsFunc(described.GetPollers(), func(p *taskqueuepb.PollerInfo) bool {
		return time.Since(p.GetLastAccessTime().AsTime()) < pollerLifetime
	}), err
}

// CheckWorker gives [ErrNoWorker] if the server has not lately seen a worker
// that could take this run up. The run waits for one all the same.
func (h *Handle) CheckWorker(ctx context.Context) error {
	run, err := h.client.describe(ctx, h.TaskID, h.RunID)
	if err != nil || !run.open() {
		return err
	}
	polled, err := h.client.polled(ctx, run.queue)
	if err == nil && !polled {
		return noWorker(run.queue)
	}
	return h.client.describeError(err)
}
