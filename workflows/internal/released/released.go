// Package released is the workflow code of engine 1, frozen. A run that such a
// worker began must replay command for command, so it stays on this code until
// it ends or continues as new. No other run comes here.
//
// Change nothing in it. Only this file is newer than that release.
package released

import (
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/workflows/internal/inbox"
)

// Run carries out a run whose Begin has given begun. A cancel reaches outer and
// not ctx, handed is the state from the run before, and started is when the run started.
func Run(ctx, outer workflow.Context, begun wire.Begun, handed task.Value, started time.Time) (task.Record, error) {
	r := &run{begun: begun, info: workflow.GetInfo(ctx), outer: outer, inbox: inbox.Of(ctx), clock: started}
	if err := decodeJSON([]byte(handed.String()), &r.state); err != nil {
		return task.Record{}, err
	}
	r.inbox.Owner = owner{r}
	if closed := r.begin(ctx); closed != nil {
		return r.close(ctx, *closed)
	}
	record, err := r.advance(ctx)
	if errors.Is(err, errContinue) {
		return task.Record{}, r.handOver(ctx)
	} else if err != nil {
		return task.Record{}, err
	}
	return r.close(ctx, record)
}

type owner struct{ r *run }

func (o owner) Record(ctx workflow.Context) task.Record { return o.r.record(ctx) }

func (o owner) Expired() []string { return o.r.expiredRequests() }

func (o owner) Answerable(request string) error {
	_, err := o.r.openQuestion(request, o.r.expiredRequests())
	return err
}

// close ends the workflow. Only completed ends it as Completed, so that green
// in the web UI means proven.
func (r *run) close(ctx workflow.Context, record task.Record) (task.Record, error) {
	r.final = &record
	r.publish(ctx)
	r.drain(ctx)
	switch record.Status {
	case task.StatusCompleted:
		return record, nil
	case task.StatusCancelled:
		return task.Record{}, temporal.NewCanceledError(record)
	default:
		return task.Record{}, temporal.NewNonRetryableApplicationError(record.Message, string(record.Status), nil, record)
	}
}
