package workflows

import (
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/task"
)

// Interceptor hands every signal to its task, in the order of the history.
//
// Signal channels could not do that. They drop what does not decode, ignore
// unexpected names, and do not tell whether a signal came before a timer fired,
// which decides whether an answer that arrived while no worker ran was in time.
func Interceptor(dc converter.DataConverter) interceptor.WorkerInterceptor {
	if dc == nil {
		dc = converter.GetDefaultDataConverter()
	}
	return &workerInterceptor{converter: dc}
}

type workerInterceptor struct {
	interceptor.WorkerInterceptorBase
	converter converter.DataConverter
}

func (w *workerInterceptor) InterceptWorkflow(ctx workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	if workflow.GetInfo(ctx).WorkflowType.Name != task.WorkflowType {
		return next
	}
	return &inbox{WorkflowInboundInterceptorBase: interceptor.WorkflowInboundInterceptorBase{Next: next}, converter: w.converter}
}

// inbox holds what has been sent to a run and not yet dealt with.
type inbox struct {
	interceptor.WorkflowInboundInterceptorBase
	converter converter.DataConverter

	queue           []*message
	received, wakes int
	// expired names the open requests whose time is up. It is nil before the run starts.
	expired func() []string
}

// message is a signal or an Update.
type message struct {
	name     string
	payloads *commonpb.Payloads
	// late names the requests that had expired when it came.
	late []string

	// An Update brings its answer decoded, and waits for the rest.
	answer   *task.Answer
	done     bool
	approval task.Approval
	refusal  error
}

type inboxKey struct{}

func (in *inbox) ExecuteWorkflow(ctx workflow.Context, input *interceptor.ExecuteWorkflowInput) (any, error) {
	return in.Next.ExecuteWorkflow(workflow.WithValue(ctx, inboxKey{}, in), input)
}

func (in *inbox) HandleSignal(_ workflow.Context, signal *interceptor.HandleSignalInput) error {
	if signal.SignalName == task.SignalWake {
		in.wakes++
	} else {
		in.add(&message{name: signal.SignalName, payloads: signal.Arg})
	}
	return nil
}

func (in *inbox) add(m *message) {
	if in.expired != nil {
		m.late = in.expired()
	}
	in.queue = append(in.queue, m)
	in.received++
}

func inboxOf(ctx workflow.Context) *inbox {
	in, ok := ctx.Value(inboxKey{}).(*inbox)
	if !ok {
		// This fails the workflow task only, so a worker that is set up right can take it.
		panic("this worker lacks workflows.Interceptor, so no task could be approved")
	}
	return in
}
