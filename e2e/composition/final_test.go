package composition_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	sdk "go.temporal.io/sdk/client"

	"github.com/readback/readback/e2e/harness"
	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
)

func TestATaskOfChecksAloneRunsAfreshEachTime(t *testing.T) {
	w := newWorld(t)
	w.put("health", "ok")
	k := w.Start("accept: [" + holds("health", "ok") + "]")
	k.Completes()
	assert.False(t, k.Restart().Completes().Replayed)
	w.put("health", "down")
	k.Restart().Ends(task.StatusFailed, task.CodeCheckFailed)
	w.put("health", "ok")
	k.Restart().Completes()
}

func TestACronFiringThatFindsItsWritesCompletedIsRefused(t *testing.T) {
	w := newWorld(t)
	parsed, err := task.Parse([]byte("steps: [" + refund + "}]"))
	require.NoError(t, err)
	k := w.Task()
	_, err = w.Server.Client.ExecuteWorkflow(t.Context(), sdk.StartWorkflowOptions{ID: k.ID, TaskQueue: w.Queue, CronSchedule: "@every 1s"}, task.WorkflowType, parsed)
	require.NoError(t, err)
	defer k.Terminate()

	var runs [][]*historypb.HistoryEvent
	testenv.Await(t, "two firings to end", func() error {
		runs = k.Histories()
		if len(runs) < 3 {
			return errors.New("not yet")
		}
		return nil
	})
	first, second := runs[0][len(runs[0])-1], runs[1][len(runs[1])-1]
	assert.NotNil(t, first.GetWorkflowExecutionCompletedEventAttributes(), first.GetEventType())
	refusal := second.GetWorkflowExecutionFailedEventAttributes().GetFailure()
	require.NotNil(t, refusal, second.GetEventType())
	assert.EqualValues(t, task.StatusInvalid, refusal.GetApplicationFailureInfo().GetType())
	assert.Contains(t, refusal.GetMessage(), "Schedule")
	assert.Equal(t, []int64{2500}, w.refunds())
}

var reserved = "goal: Charge.\non_failure: undo\nsteps: [" + charge + undoCharge + "]\naccept:\n  - " + holds("stock", "reserved", "settle: 300ms") + "\n"

func TestARewordedGoalGivesTheCompletedRecordAgain(t *testing.T) {
	w := newWorld(t)
	w.put("stock", "reserved")
	k := w.Start(reserved)
	first := k.Completes()
	assert.False(t, first.Replayed)

	again := k.Start(strings.Replace(reserved, "Charge.", "Charge for the order.", 1)).Completes()
	assert.True(t, again.Replayed)
	assert.True(t, first.EndedAt.Equal(again.CompletedAt), "it completed at %s, not %s", first.EndedAt, again.CompletedAt)
	assert.Equal(t, first.Evidence, again.Evidence)

	w.put("stock", "shipped")
	k.Restart().Ends(task.StatusFailed, task.CodeChangedSince)
	assert.Len(t, w.Stripe.Charges(""), 1)
	assert.Empty(t, w.refunds(), "what a task completed with is never undone")
}

func TestACompletedIDThatStartsAgainIsRunningUntilItIsProven(t *testing.T) {
	w := newWorld(t)
	k := w.Start("steps: [{id: page, action: file.write, with: {path: page, content: new}, settle: 1h}]")
	k.Completes()
	require.NoError(t, os.Remove(filepath.Join(w.Files, "page")))
	k.Restart()
	defer k.Terminate()
	k.Await("a read that misses the file", func(record task.Record) bool {
		require.Equal(t, task.StatusRunning, record.Status)
		page, _ := record.Step("page")
		return page.Verification != "" && page.Verification != task.VerdictMatched
	})
}

func TestAResumeCompletesOnlyIfACompletionWouldOverwriteWhatFinallyHas(t *testing.T) {
	const (
		onStop   = `if: "task.status != 'completed'"`
		byEnding = `path: "${task.status == 'completed' ? 'done' : 'page'}", content: withdrawn`
	)
	published := setPage("first", "published")
	for name, c := range map[string]struct {
		steps, finally string
		want           task.Status
	}{
		"it skips the step":   {published, setPage("last", "withdrawn", onStop), task.StatusFailed},
		"it writes elsewhere": {published, write("last", "file.write", byEnding), task.StatusFailed},
		"a step decides the other field": {
			setOrder("first", "status: published, note: busy") + ", " + setOrder("second", "note: idle"), setOrder("last", "status: draft", onStop), task.StatusFailed,
		},
		"it makes the same write": {published, setPage("last", "withdrawn"), task.StatusCompleted},
		"it writes another value": {published, setPage("last", `"${task.status}"`), task.StatusCompleted},
		"the write is transient":  {setPage("first", "published", "transient: true"), setPage("last", "withdrawn", onStop), task.StatusCompleted},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tables("CREATE TABLE orders (id int PRIMARY KEY, status text, note text); INSERT INTO orders VALUES (1, 'new', 'none')"))
			w.put("gate", "shut")
			tell := write("tell", "file.write", "path: news, content: done", `if: "task.status == 'completed'"`)
			k := w.Start(steps(c.steps) + "accept: [" + holds("gate", "open") + "]\nfinally: [" + c.finally + ", " + tell + "]")
			k.Ends(task.StatusFailed, task.CodeCheckFailed)
			w.put("gate", "open")
			record := k.Resume(task.Resume{}).Wait()
			assert.Equal(t, c.want, record.Status, record.Message)
			assert.Equal(t, c.want == task.StatusCompleted, w.file("news") == "done")
		})
	}
}

func TestAResumeCompletesThoughTheAlertOfItsFailureHasBeenDeleted(t *testing.T) {
	w := newWorld(t)
	w.put("gate", "shut")
	k := w.Start(steps(setPage("set", "new")) + "accept: [" + holds("gate", "open") + "]\n" +
		`finally: [{id: alert, if: "task.status != 'completed'", action: file.write, with: {path: alert, content: help}}]`)
	k.Ends(task.StatusFailed, task.CodeCheckFailed)
	require.NoError(t, os.Remove(filepath.Join(w.Files, "alert")))
	w.put("gate", "open")
	k.Resume(task.Resume{}).Completes()
	assert.Equal(t, noFile, w.file("alert"))
}

func TestAWriteAfterTheApprovedOneRestsOnFreshReadsToo(t *testing.T) {
	const (
		read = "{id: was, read: file.read, with: {path: page}}"
		add  = `"${steps.was.observed.content} and more"`
	)
	asked := write("asked", "file.write", "path: other, content: new", "approve: {}")
	edited := func(t *testing.T, list ...string) (*world, *harness.Task) {
		t.Helper()
		w := newWorld(t)
		w.put("page", "old")
		k := w.Start(steps(list...))
		k.Request("asked")
		w.put("page", "a colleague's")
		return w, k.Approve("asked")
	}
	t.Run("it goes back to the read", func(t *testing.T) {
		w, k := edited(t, read, asked, setPage("add", add))
		k.Completes()
		assert.Equal(t, "a colleague's and more", w.file("page"))
	})
	t.Run("it has written since", func(t *testing.T) {
		w, k := edited(t, read, write("early", "file.write", "path: early, content: new"), asked, setPage("add", add))
		k.Ends(task.StatusFailed, task.CodeChangedSince)
		assert.Equal(t, "a colleague's", w.file("page"))
	})
}

func TestACompletionThatIsProvenAgainShowsATransientWriteAsItIsNow(t *testing.T) {
	w := newWorld(t)
	k := w.Start(steps(setPage("set", "new", "transient: true")))
	require.NotEmpty(t, k.Completes().Evidence)
	w.put("page", "a colleague's")
	record := k.Restart().Completes()
	assert.Equal(t, map[string]task.Verdict{"set": task.VerdictMismatch}, verdicts(record))
	assert.Equal(t, task.StepChangedSince, w.step(record, "set").State)
	assert.Empty(t, record.Evidence)
}

func TestAnAddedCheckThatFailsDoesNotUndoACompletion(t *testing.T) {
	w := newWorld(t)
	w.put("stock", "reserved")
	w.put("packed", "no")
	k := w.Start(reserved)
	k.Completes()
	record := k.Start(reserved+"  - "+holds("packed", "yes")).Ends(task.StatusFailed, task.CodeCheckFailed)
	assert.Equal(t, []string{"charge"}, effects(record))
	k.Resume(task.Resume{}).Ends(task.StatusFailed, task.CodeCheckFailed)
	assert.Len(t, w.Stripe.Charges(""), 1)
	assert.Empty(t, w.refunds())
}

func TestTheCommandLineSaysThatACompletedTaskDidNothingNow(t *testing.T) {
	w := newWorld(t)
	w.put("refund.yaml", "steps: ["+refund+"}]")
	run := []string{"run", filepath.Join(w.Files, "refund.yaml"), "--id", w.Task().ID}
	const nothingNow = `was not done again`
	assert.NotRegexp(t, nothingNow, w.command(0, run...))
	assert.Regexp(t, nothingNow, w.command(0, run...))
	assert.Regexp(t, `"replayed": ?true`, w.command(0, append(run, "--json")...))
	assert.Equal(t, []int64{2500}, w.refunds())
}

func TestACronScheduleThatContinueAsNewEndsLeavesADeadLetter(t *testing.T) {
	w := newWorld(t)
	parsed, err := task.Parse([]byte("steps: [" + refund + ", approve: {}}]"))
	require.NoError(t, err)
	k := w.Task()
	_, err = w.Server.Client.ExecuteWorkflow(t.Context(), sdk.StartWorkflowOptions{ID: k.ID, TaskQueue: w.Queue, CronSchedule: "@every 1s"}, task.WorkflowType, parsed)
	require.NoError(t, err)
	request := k.Request("refund")
	k.ContinueAsNew()
	k.Answer(request, task.DecisionApprove).Completes()
	assert.Contains(t, w.command(0, "dlq", "show", k.ID), `the cron schedule "@every 1s" will not fire again`)
	assert.Contains(t, w.command(0, "dlq", "list"), k.ID, "the completion leaves it open")
}
