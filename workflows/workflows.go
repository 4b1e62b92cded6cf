// Package workflows is Readback's deterministic control: it walks a task's
// steps, follows every write with its read-back, asks people, and ends in a record.
//
// Start with write.go, which holds the one function that schedules writes, and
// [task.Decide], which holds its rules.
package workflows

import (
	"errors"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// Register adds the workflows to a worker, which must also have the [Interceptor].
func Register(w worker.WorkflowRegistry) {
	w.RegisterWorkflowWithOptions(AgentTask, workflow.RegisterOptions{Name: task.WorkflowType})
	w.RegisterWorkflowWithOptions(Operator, workflow.RegisterOptions{Name: task.OperatorWorkflowType})
	w.RegisterWorkflowWithOptions(auditWorkflow, workflow.RegisterOptions{Name: task.AuditWorkflowType})
	w.RegisterWorkflowWithOptions(auditData, workflow.RegisterOptions{Name: wire.AuditDataWorkflowType})
}

// AgentTask runs one task. It takes its input raw, so that a wrong one ends as
// invalid and does not fail to decode.
func AgentTask(ctx workflow.Context, input converter.RawValue) (task.Record, error) {
	r := newRun(ctx)
	// A cancel stops new sends only. What is in flight, its read-back and the
	// record run to their end, so nothing below may see the cancellation.
	ctx, _ = workflow.NewDisconnectedContext(ctx)

	closed, err := r.begin(ctx, input.Payload().GetData())
	if err != nil {
		return task.Record{}, err
	}
	if closed != nil {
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

// Operator runs one command on the ledger, for a client that cannot reach it.
func Operator(ctx workflow.Context, request task.OperatorRequest) (task.OperatorReply, error) {
	return book(ctx, wire.Operate, wire.OperateInput{OperatorRequest: request})
}
