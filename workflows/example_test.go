package workflows_test

import (
	"fmt"
	"log"
	"log/slog"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/workflows"
)

// Replaying an open task's history shows that this build can take the task on.
// `temporal workflow show --workflow-id ID --output json` exports one.
func ExampleRegister() {
	file, err := os.Open("testdata/history.json")
	if err != nil {
		log.Fatal(err)
	}
	history, err := client.HistoryFromJSON(file, client.HistoryJSONOptions{})
	_ = file.Close()
	if err != nil {
		log.Fatal(err)
	}

	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
		Interceptors: []interceptor.WorkerInterceptor{workflows.Interceptor(nil)}, DisableDeadlockDetection: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	workflows.Register(replayer)

	// Keys are made from the task's ID, so the replay needs the original one.
	started := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
	original := workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()}
	quiet := sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler))
	fmt.Println(replayer.ReplayWorkflowHistoryWithOptions(quiet, history, worker.ReplayWorkflowHistoryOptions{OriginalExecution: original}))
	// Output: <nil>
}
