package fleet_test

import (
	"flag"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/testkit/harness"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/sandbox/model"
	"github.com/readback/readback/internal/testkit/sandbox/stripe"
	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
	"github.com/readback/readback/workflows"
)

var recordHistories = flag.String("record-histories", "", "record the histories of today's code in testdata/histories/`RELEASE`")

// scenarios each run a task to its end. Replaying one passes through every
// state in which an upgrade could have found that task.
var scenarios = map[string]func(*fleet, *harness.Task){
	"approval": func(f *fleet, k *harness.Task) {
		k.Start(f.payment(k, needsApproval) + "confirm: {by: [oncall]}").Approve("charge").Approve("confirm").Completes()
	},
	"unknown": func(f *fleet, k *harness.Task) {
		f.inject(fault.LostReply, stripe.OpCharge, k)
		f.Inject(fault.Spec{Kind: fault.Status, Op: stripe.OpListPayments, Status: 500, Skip: 1, Times: fault.Forever})
		f.pay(k, "timeout: 2s", "settle: 1s").Ends(task.StatusUnknown, task.Code(task.VerdictUnreadable))
	},
	"loop": func(f *fleet, k *harness.Task) {
		f.Inject(fault.Spec{Kind: fault.LostRequest, Op: stripe.OpRefund})
		k.Start(`
steps:
  - id: orders
    for_each: [pi_sandbox_1, pi_sandbox_2, pi_sandbox_3]
    item_key: ${item}
    concurrency: 2
    approve: {by: [oncall]}
    steps: [{id: refund, action: stripe.refund, with: {payment_intent: "${item}", amount: 100, currency: usd}, timeout: 2s, settle: 0s}]`).
			Approve("orders").Completes()
	},
	"undo": func(_ *fleet, k *harness.Task) {
		k.Start(`
on_failure: undo
steps:
  - id: charge
    action: stripe.charge
    with: {customer: cus_sandbox, payment_method: pm_card_visa, amount: 900, currency: usd}
    undo: {action: stripe.refund, with: {payment_intent: "${steps.charge.observed.id}", amount: 900, currency: usd}}
confirm: {notify: {channel: "#general"}}
finally: [{id: log, action: file.write, with: {path: log, content: "${task.status}"}}]`)
		k.Signal(task.SignalConfirm, "yes")
		k.Answer(k.Request("confirm"), task.DecisionReject).Ends(task.StatusRejected, "")
	},
	"resume": func(f *fleet, k *harness.Task) {
		k.Start(f.payment(k, "timeout: 10s") + "confirm: {}")
		k.Answer(k.Request("confirm"), task.DecisionReject).Wait()
		k.Resume(task.Resume{}).Request("confirm")
		k.Cancel().Ends(task.StatusCancelled, "")
	},
	"agent": func(f *fleet, k *harness.Task) {
		f.Model.Script("agent", model.Sequence(model.Done("It is done."), model.Call("file_write", `{"content": "Total: 3"}`), model.Done("Now it is.")))
		k.Start(`
steps:
  - id: work
    agent:
      model: openai/agent
      instructions: Write the report.
      tools: [{use: file.write, fixed: {path: report.md}}]
      until: [{id: has_total, read: file.read, with: {path: report.md}, expect: 'observed.content.contains("Total")'}]`).Completes()
	},
}

func TestRecordedHistoriesReplay(t *testing.T) {
	t.Parallel()
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if *recordHistories != "" {
				record(t, filepath.Join("testdata", "histories", *recordHistories, name+".json"), scenario)
			}
			files, err := filepath.Glob(filepath.Join("testdata", "histories", "*", name+".json"))
			require.NoError(t, err)
			require.NotEmpty(t, files, "record it with -record-histories")
			for _, file := range files {
				require.NoError(t, replay(t, file, ""), "%s: this change would break open tasks; guard it with workflow.GetVersion", file)
				require.ErrorContains(t, replay(t, file, "Verify"), "nondeterministic", "a history that differs must fail")
			}
		})
	}
}

// replay runs today's workflow code on a history in which one type of activity, if any, is renamed.
func replay(t *testing.T, file, renamed string) error {
	t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	history, err := client.HistoryFromJSON(strings.NewReader(string(text)), client.HistoryJSONOptions{})
	require.NoError(t, err)
	for _, event := range history.GetEvents() {
		if kind := event.GetActivityTaskScheduledEventAttributes().GetActivityType(); kind != nil && kind.GetName() == renamed {
			kind.Name = "Other"
		}
	}
	replayer, err := sdkworker.NewWorkflowReplayerWithOptions(sdkworker.WorkflowReplayerOptions{
		Interceptors: []interceptor.WorkerInterceptor{workflows.Interceptor(nil)}, DisableDeadlockDetection: true,
	})
	require.NoError(t, err)
	workflows.Register(replayer)
	started := history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
	return replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history, sdkworker.ReplayWorkflowHistoryOptions{
		OriginalExecution: workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()},
	})
}

func record(t *testing.T, file string, scenario func(*fleet, *harness.Task)) {
	t.Helper()
	f := newFleet(t, testenv.Temporal(t))
	maps.Copy(f.Env, f.Model.Env())
	f.worker()
	k := f.Task()
	scenario(f, k)
	text, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(&historypb.History{Events: slices.Concat(k.Histories()...)})
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o750))
	require.NoError(t, os.WriteFile(file, append(text, '\n'), 0o600))
}
