package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

func (r *run) agent(_ workflow.Context, _ string, _ task.Step, _ task.Scope) (task.Result, error) {
	return task.Result{}, wire.Stopf(task.StatusBlocked, task.CodeNotConfigured, "this worker cannot run agents")
}

func (r *run) judge(_ workflow.Context, _ string, _ task.Step, _ task.Scope) (task.Result, error) {
	return task.Result{}, wire.Stopf(task.StatusBlocked, task.CodeNotConfigured, "this worker cannot run judges")
}
