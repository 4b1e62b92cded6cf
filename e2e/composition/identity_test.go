package composition_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/e2e/harness"
	"github.com/readback/readback/starter/mcpserver"
	"github.com/readback/readback/task"
	"github.com/readback/readback/worker/config"
	"github.com/readback/readback/workflows"
)

// moveStripe gives Stripe another address. There it tells the account that each key belongs to.
func (w *world) moveStripe(accounts map[string]string) {
	behind, err := url.Parse(w.Env["STRIPE_API_URL"])
	require.NoError(w.t, err)
	proxy := httputil.NewSingleHostReverseProxy(behind)
	key := w.Env["STRIPE_API_KEY"]
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/account" {
			_, _ = reply.Write([]byte(`{"id": "` + accounts[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")] + `"}`))
			return
		}
		r.Header.Set("Authorization", "Bearer "+key)
		proxy.ServeHTTP(reply, r)
	}))
	w.t.Cleanup(server.Close)
	w.Env["STRIPE_API_URL"] = server.URL
}

func TestATaskBelongsToItsSystems(t *testing.T) {
	w := idleWorld(t)
	running := w.Worker()
	useKey := func(key string) {
		running.Stop()
		w.Env["STRIPE_API_KEY"] = key
		running = w.Worker()
	}
	done, stopped := w.Start("steps: ["+refund+"}]"), w.Start("steps: ["+holds("door", "open")+", "+refund+"}]")
	open, elsewhere := w.Start("steps: ["+refund+", approve: {}}]"), w.Start("steps: ["+post+"]")
	done.Completes()
	elsewhere.Completes()
	stopped.Ends(task.StatusFailed, task.CodeCheckFailed)
	request := open.Request("refund")
	w.put("door", "open")

	w.moveStripe(map[string]string{"sk_test_first": "acct_1", "sk_test_rotated": "acct_1", "sk_test_other": "acct_2", "sk_live_first": "acct_1"})
	useKey("sk_test_first")
	assert.Contains(t, done.Restart().Ends(task.StatusBlocked, task.CodeOtherSystem).NextAction, "--moved")
	stopped.Resume(task.Resume{}).Ends(task.StatusBlocked, task.CodeOtherSystem)
	open.Answer(request, task.DecisionApprove).Ends(task.StatusBlocked, task.CodeOtherSystem)
	elsewhere.Restart().Completes()
	assert.Len(t, w.refunds(), 1)
	w.command(0, "resume", stopped.ID, "--moved", "--by", "oncall")
	assert.True(t, done.Resume(task.Resume{Moved: true}).Completes().Replayed)
	assert.Len(t, w.refunds(), 2)

	useKey("sk_test_rotated")
	done.Restart().Completes()
	for key, differs := range map[string]string{"sk_test_other": "acct_2", "sk_live_first": "live mode"} {
		useKey(key)
		message := done.Restart().Ends(task.StatusBlocked, task.CodeOtherSystem).Message
		assert.Contains(t, message, differs)
		assert.NotContains(t, message, "sk_")
	}
}

// taskFile writes a task whose derived ID no other test has.
func (w *world) taskFile(source string) string {
	path := filepath.Join(w.t.TempDir(), w.Queue+".yaml")
	require.NoError(w.t, os.WriteFile(path, []byte(source), 0o600))
	return path
}

func TestADerivedIDDoesNotPassOldWorkOffAsNew(t *testing.T) {
	w := newWorld(t)
	w.put("draft", "one")
	w.put("unused", "one")
	path := w.taskFile(`steps:
  - {id: unused, read: file.read, with: {path: unused}}
  - {id: draft, read: file.read, with: {path: draft}}
  - {id: copy, action: file.write, with: {path: public, content: "${steps.draft.observed.content}"}}`)
	w.command(0, "run", path)
	w.put("unused", "two")
	assert.Contains(t, w.command(0, "run", path), "replayed")
	w.put("draft", "two")
	assert.Regexp(t, `(?s)already_completed.*--id`, w.command(2, "run", path))
	w.command(2, "plan", path)
	assert.Equal(t, "one", w.file("public"))

	idle := w.taskFile(`goal: Copy it if it is the third.
steps:
  - {id: draft, read: file.read, with: {path: draft}}
  - {id: copy, if: steps.draft.observed.content == "three", action: file.write, with: {path: third, content: yes it is}}`)
	w.command(0, "run", idle)
	w.put("draft", "three")
	w.command(0, "run", idle)
	assert.Equal(t, "yes it is", w.file("third"))
}

func TestACorrectedFileDoesNotRepeatItsGoodRows(t *testing.T) {
	w := newWorld(t)
	path := w.taskFile(`inputs: {rows: [{order: a, payment: pi_1}]}
steps:
  - id: each
    for_each: ${inputs.rows}
    item_key: ${item.order}
    steps: [{id: refund, action: stripe.refund, with: {payment_intent: "${item.payment}", amount: 100, currency: usd}}]`)
	run := func(exit int, rows string, more ...string) string {
		return w.command(exit, append([]string{"run", path, "--input", "rows=[" + rows + "]"}, more...)...)
	}
	const good, wrong, corrected = `{"order":"a","payment":"pi_1"}`, `{"order":"b","payment":"pi_none"}`, `{"order":"b","payment":"pi_1"}`
	run(3, wrong)
	run(3, good+","+wrong)
	stopped := regexp.MustCompile(`add\s+--id\s+([\w-]+)`).FindStringSubmatch(run(2, good+","+corrected))
	require.NotNil(t, stopped)
	assert.Len(t, w.refunds(), 1)
	run(0, good+","+corrected, "--id", stopped[1])
	run(0, `{"order":"c","payment":"pi_1"}`)
	assert.Len(t, w.refunds(), 3)
}

func TestARejectedFileDoesNotRepeatWhatHadNoUndo(t *testing.T) {
	w := newWorld(t)
	path := w.taskFile(`inputs: {text: wrong}
on_failure: undo
steps:
  - ` + refund + `}
  - {id: set, action: file.write, with: {path: page, content: "${inputs.text}"}, undo: {action: file.write, with: {path: page, content: old}}}
confirm: {}`)
	run := func(text string) *harness.Task {
		k := w.Task()
		k.ID = regexp.MustCompile(w.Queue + `-\w+`).FindString(w.command(0, "run", path, "--input", "text="+text, "--detach"))
		return k
	}
	first := run("wrong")
	record := first.Answer(first.Request("confirm"), task.DecisionReject).Ends(task.StatusRejected, "")
	assert.Contains(t, record.Message, "this stands: refund")
	assert.Contains(t, record.NextAction, "dlq close")

	assert.Regexp(t, first.ID+".*dlq close", run("right").Ends(task.StatusInvalid, task.CodeContractChanged).Message)
	assert.Len(t, w.refunds(), 1)
	w.command(0, "dlq", "close", first.ID, "--reason", "The second refund is wanted.")
	run("right").Request("confirm")
	assert.Len(t, w.refunds(), 2)
}

func TestMoneyThatIsFoundBeforeItsSendIsReplayed(t *testing.T) {
	w := newWorld(t)
	k := w.Start("steps: [" + refund + "}]")
	assert.False(t, k.Completes().Replayed)
	// Another queue with another ledger knows as little as a fresh checkout.
	w.Queue, w.Env[ledgerVariable] = w.Queue+"-fresh", filepath.Join(t.TempDir(), "fresh.db")
	w.Worker()
	assert.True(t, k.Restart().Completes().Replayed)
	assert.Len(t, w.refunds(), 1)
}

func TestANamedTaskPinsItsDefaults(t *testing.T) {
	w := idleWorld(t)
	w.Settings = "tasks: tasks"
	require.NoError(t, os.Mkdir(filepath.Join(w.Dir, "tasks"), 0o700))
	define := func(inputs string) {
		source := "inputs: " + inputs + "\nsteps: [" + holds("door", "open") + ", " + strings.Replace(refund, "2500", `"${inputs.amount}"`, 1) + "}]"
		require.NoError(t, os.WriteFile(filepath.Join(w.Dir, "tasks", "refund.yaml"), []byte(source), 0o600))
	}
	define("{amount: 2500}")
	first := w.Worker()
	k := w.Start("{use: refund, inputs: {amount: 90000}}")
	k.Ends(task.StatusFailed, task.CodeCheckFailed)
	first.Stop()

	define("{amount: 1, dry_run: false}")
	w.Worker()
	w.put("door", "open")
	assert.Contains(t, k.Start("{use: refund, inputs: {dry_run: true}}").Ends(task.StatusInvalid, task.CodeInvalidTask).Message, "dry_run")
	k.Start("{use: refund}").Completes()
	assert.Equal(t, []int64{2500}, w.refunds())
}

func TestAParentThatHasContinuedDoesNotGetItsEarlierChild(t *testing.T) {
	w := newWorld(t)
	document, err := task.Parse([]byte("steps: [" + refund + "}]"))
	require.NoError(t, err)
	parents := worker.New(w.Server.Client, w.Queue+"-parents", worker.Options{DeadlockDetectionTimeout: time.Minute})
	parents.RegisterWorkflowWithOptions(func(ctx workflow.Context, names []string) error {
		if _, err := workflows.RunTask(ctx, workflows.ChildTask{Name: names[0], TaskQueue: w.Queue}, document); err != nil || len(names) == 1 {
			return err
		}
		if workflow.GetInfo(ctx).Attempt == 1 && names[0] == "june" {
			return errors.New("the parent's own next step has failed")
		}
		return workflow.NewContinueAsNewError(ctx, "Monthly", names[1:])
	}, workflow.RegisterOptions{Name: "Monthly"})
	require.NoError(t, parents.Start())
	defer parents.Stop()
	run, err := w.Server.Client.ExecuteWorkflow(t.Context(), sdk.StartWorkflowOptions{
		ID: w.Task().ID, TaskQueue: w.Queue + "-parents", RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Millisecond, MaximumAttempts: 2},
	}, "Monthly", []string{"may", "june", "may"})
	require.NoError(t, err)
	require.ErrorContains(t, run.Get(t.Context(), nil), `/may" is the child of an earlier run`)
	assert.Len(t, w.refunds(), 2)
}

func TestAnMCPCallIsKnownByItsCanonicalArguments(t *testing.T) {
	w := newWorld(t)
	settings, err := config.Load(w.SettingsFile(), func(name string) string { return w.Env[name] })
	require.NoError(t, err)
	catalog, release, err := settings.Registry(t.Context())
	require.NoError(t, err)
	defer func() { _ = release() }()
	server, err := mcpserver.New(w.Client, mcpserver.Options{Catalog: catalog, Operations: []string{"stripe.refund"}, Wait: time.Minute})
	require.NoError(t, err)
	near, far := mcp.NewInMemoryTransports()
	_, err = server.Connect(t.Context(), far, nil)
	require.NoError(t, err)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	require.NoError(t, err)
	defer func() { _ = session.Close() }()

	for i, key := range []any{nil, w.Queue} {
		for _, currency := range []string{"USD", "usd", "Usd"} {
			args := map[string]any{"payment_intent": "pi_1", "amount": 2517, "currency": currency, "call_key": key}
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "stripe_refund", Arguments: args})
			require.NoError(t, err)
			require.False(t, result.IsError, task.ValueOf(result.Content).String())
		}
		assert.Len(t, w.refunds(), i+1)
	}
}

func TestAnAgentsRepeatedCallIsAnsweredFromARead(t *testing.T) {
	w := newWorld(t)
	k := w.Start(`steps:
  - id: work
    agent:
      outside: true
      instructions: Write the report, and refund.
      tools: [{use: file.write, fixed: {path: report}}, {use: stripe.refund, fixed: {payment_intent: pi_1, amount: 100}}]
      until: [` + holds("report", "mine") + `]`)
	act := func(id, tool, args string) string {
		parsed, err := task.ParseValue([]byte(args))
		require.NoError(t, err)
		answer, err := w.Client.Act(t.Context(), k.ID, task.AgentMove{ID: id, Step: "work", Tool: tool, Args: parsed})
		require.NoError(t, err)
		return task.ValueOf(answer).String()
	}
	act("1", "file_write", `{"content": "mine"}`)
	assert.Regexp(t, "not sent again.*matched", act("2", "file_write", `{"content": "mine"}`))
	w.put("report", "theirs")
	assert.Regexp(t, "changed_since.*mismatch", act("3", "file_write", `{"content": "mine"}`))
	act("4", "stripe_refund", `{"currency": "usd"}`)
	assert.Contains(t, act("5", "stripe_refund", `{"currency": "USD"}`), "not sent again")
	assert.Len(t, w.refunds(), 1)
	k.Cancel().Wait()
}
