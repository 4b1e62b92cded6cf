// Package fleet_test runs worker processes as they run in production: several
// at once, on a ledger and a Temporal server that fail under them.
package fleet_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/sandbox"
	"github.com/readback/readback/internal/sandbox/fault"
	"github.com/readback/readback/internal/testenv"
	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

// fleet is one task queue, with its own ledger and stand-ins.
type fleet struct {
	t        testing.TB
	temporal *testenv.Server
	box      *sandbox.Sandbox
	tasks    *client.Client
	name     string
	dir      string
	// ledger and settings are for the workers that start from now on.
	ledger, settings string
}

func newFleet(t testing.TB, temporal *testenv.Server) *fleet {
	t.Helper()
	box, err := sandbox.Start(0)
	require.NoError(t, err)
	t.Cleanup(box.Close)
	box.Slack.AddChannel("fleet")
	f := &fleet{t: t, temporal: temporal, box: box, name: strings.ToLower(rand.Text()[:8]), dir: t.TempDir()}
	f.ledger = filepath.Join(f.dir, "ledger.db")
	f.tasks = client.New(temporal.Client, client.Options{Namespace: temporal.Namespace, TaskQueue: f.name, WorkerTimeout: testenv.Patience})
	return f
}

// id keeps the tests that share a server apart.
func (f *fleet) id(name string) string { return name + "-" + f.name }

func (f *fleet) ctx() context.Context {
	ctx, cancel := context.WithTimeout(f.t.Context(), testenv.Patience)
	f.t.Cleanup(cancel)
	return ctx
}

func (f *fleet) writeFile(name, content string) string {
	f.t.Helper()
	path := filepath.Join(f.dir, name)
	require.NoError(f.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// spawn starts a program in the fleet's environment, with more variables on top.
func (f *fleet) spawn(program string, env []string, args ...string) *testenv.Process {
	f.t.Helper()
	cmd := testenv.Command(program, slices.Concat(f.temporal.Env(), f.box.Environ(), []string{
		"READBACK_TASK_QUEUE=" + f.name, "READBACK_LEDGER=" + f.ledger, "READBACK_FILES_ROOT=" + f.dir, "READBACK_LISTEN=127.0.0.1:0",
		"READBACK_CONFIG=" + f.writeFile(rand.Text()+".yaml", f.settings), "READBACK_ENCRYPTION_KEYS=",
	}, env), args...)
	cmd.Dir = f.dir
	return testenv.Start(f.t, cmd)
}

type worker struct {
	*testenv.Process
	t   testing.TB
	url string
}

func (f *fleet) launch(env ...string) *worker {
	f.t.Helper()
	return &worker{Process: f.spawn(testenv.Binary(f.t, "./worker"), env), t: f.t}
}

func (f *fleet) worker(env ...string) *worker {
	f.t.Helper()
	return f.launch(env...).started()
}

func (w *worker) started() *worker {
	w.t.Helper()
	w.url = "http://" + w.WaitFor(`worker started.* listen=(\S+) `)[1]
	return w
}

func (w *worker) get(path string) (status int, body string) {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), http.MethodGet, w.url+path, http.NoBody)
	require.NoError(w.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(w.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return response.StatusCode, string(data)
}

func (w *worker) awaitReadiness(status int, containing string) {
	w.t.Helper()
	testenv.Await(w.t, "readiness to change", func() error {
		if got, body := w.get("/readyz"); got != status || !strings.Contains(body, containing) {
			return fmt.Errorf("%d %s", got, body)
		}
		return nil
	})
}

// customer is the one whom a task charges, so that the target can count for each task.
func customer(id string) string { return "cus_" + strings.ReplaceAll(id, "-", "_") }

// payment returns a task that charges and then tells, with more fields for its first step.
func (f *fleet) payment(id string, more ...string) string {
	f.box.Stripe.AddCustomer(customer(id))
	return fmt.Sprintf(`
id: %s
steps:
  - {id: charge, action: stripe.charge, with: {amount: 2500, currency: usd, customer: %s, payment_method: pm_card_visa}, %s}
  - {id: tell, action: slack.post, with: {channel: "#fleet", text: "Charged for %[1]s."}, timeout: 10s, settle: 5s}
`, id, customer(id), strings.Join(more, ", "))
}

const needsApproval = "approve: {by: [oncall]}"

func (f *fleet) start(source string) *client.Handle {
	f.t.Helper()
	parsed, err := task.Parse([]byte(source))
	require.NoError(f.t, err)
	handle, err := f.tasks.Start(f.ctx(), parsed)
	require.NoError(f.t, err)
	return handle
}

func (f *fleet) wait(handle *client.Handle) task.Record {
	f.t.Helper()
	record, err := handle.Wait(f.ctx())
	require.NoError(f.t, err, handle.TaskID)
	return record
}

func (f *fleet) expect(handle *client.Handle, status task.Status) task.Record {
	f.t.Helper()
	record := f.wait(handle)
	require.Equal(f.t, status, record.Status, "%s: %s", record.Code, record.Message)
	return record
}

// asked waits until the task asks a person.
func (f *fleet) asked(id string) (request task.Request) {
	f.t.Helper()
	testenv.Await(f.t, id+" to ask", func() error {
		record, err := f.tasks.Status(f.ctx(), id)
		if len(record.Pending) == 0 {
			return fmt.Errorf("%v, %w", record.Outcome, err)
		}
		request = record.Pending[0]
		return nil
	})
	return request
}

// approve signals, which needs no worker.
func (f *fleet) approve(id string, request task.Request) {
	f.t.Helper()
	answer := task.Answer{Request: request.ID, Decision: task.DecisionApprove, By: "oncall"}
	require.NoError(f.t, f.temporal.Client.SignalWorkflow(f.ctx(), id, "", task.SignalConfirm, answer))
}

// inject aims a fault at one task's requests to Stripe.
func (f *fleet) inject(kind fault.Kind, op, id string) *fault.Fault {
	return f.box.Faults.Add(fault.Spec{Kind: kind, Op: op, Contains: customer(id)})
}

func (f *fleet) await(event <-chan struct{}) {
	f.t.Helper()
	select {
	case <-event:
	case <-time.After(testenv.Patience):
		f.t.Fatal("no request hit the fault")
	}
}

// awaitFailure waits until Temporal retries one of the task's activities for this reason.
func (f *fleet) awaitFailure(id, containing string) {
	f.t.Helper()
	testenv.Await(f.t, "an activity of "+id+" to fail with "+containing, func() error {
		run, err := f.temporal.Client.DescribeWorkflowExecution(f.ctx(), id, "")
		for _, pending := range run.GetPendingActivities() {
			if failure := pending.GetLastFailure(); failure != nil && strings.Contains(failure.GetMessage(), containing) {
				return nil
			}
		}
		return fmt.Errorf("%v, %w", run.GetPendingActivities(), err)
	})
}

func (f *fleet) charges(id string) int { return len(f.box.Stripe.Charges(customer(id))) }

func (f *fleet) posts(id string) (n int) {
	for _, message := range f.box.Slack.Messages("") {
		if message.Text == "Charged for "+id+"." {
			n++
		}
	}
	return n
}
