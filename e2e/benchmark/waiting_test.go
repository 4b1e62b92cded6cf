package benchmark_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	sdk "go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

// waiting leaves more and more tasks waiting for a person, and then watches a worker that has a
// process to itself. The last of them fill its cache, so they are the larger kind, which has made its writes.
func waiting(t testing.TB, size size, another func() bool) figures {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("a worker's memory is read from /proc")
	}
	api, s := newTarget(t), devServer(t, "--no-worker")
	worker := testenv.Start(t, testenv.Command(testenv.Binary(t, "./worker"), s.Env(), "--config", api.settingsFile(t), "--task-queue", task.DefaultQueue))
	worker.WaitFor("worker started")
	tasks := client.New(s.Client, client.Options{TaskQueue: task.DefaultQueue, WorkerTimeout: testenv.Patience})

	var oldest string
	total := size.cached
	for ; another(); total += size.waiting {
		oldest = cmp.Or(oldest, askBeforeWriting(t, tasks, size))
	}
	confirming := listed(texts(usualWrites))
	confirming.Confirm = oncall
	side{target: api, writes: usualWrites, reads: usualWrites, run: func(ctx context.Context, id string) error {
		return startAndAwaitRequest(ctx, tasks, confirming, id)
	}}.many(t, size.cached, size.inFlight)
	testenv.Await(t, "every task to be listed as waiting", func() error {
		query := fmt.Sprintf("%s = '%s'", task.AttributeStatus, task.StatusAwaitingConfirmation)
		counted, err := s.Client.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: query})
		if err == nil && counted.GetCount() != int64(total) {
			err = fmt.Errorf("%d of %d are", counted.GetCount(), total)
		}
		return err
	})

	used := cpuMeter(worker.PID())
	time.Sleep(size.idle)
	all := figures{"waiting-tasks": float64(total), "idle-cpu-%": 100 * used().Seconds() / size.idle.Seconds()}
	process, err := procfs.NewProc(worker.PID())
	require.NoError(t, err)
	memory, err := process.NewStatus()
	require.NoError(t, err)
	all["peak-MB"], all["idle-MB"] = float64(memory.VmHWM)/1e6, float64(memory.VmRSS)/1e6

	// A worker could also be small and idle by having lost its tasks.
	began := time.Now()
	approve(t, tasks, oldest)
	all["approve-oldest-ms"] = milliseconds(time.Since(began))
	return all
}

var oncall = &task.Gate{By: []string{"oncall"}, Within: task.Duration(24 * time.Hour)}

// askBeforeWriting starts tasks whose first write needs approval, and gives the ID of the first.
func askBeforeWriting(t testing.TB, tasks *client.Client, size size) (first string) {
	t.Helper()
	contract := listed(texts(usualWrites))
	contract.Steps[0].Approve = oncall
	group, ctx := errgroup.WithContext(t.Context())
	group.SetLimit(size.inFlight)
	for i := range size.waiting {
		id := rand.Text()
		first = cmp.Or(first, id)
		group.Go(func() error {
			if i%50 == 0 { // This keeps the starts from running far ahead of the worker.
				return startAndAwaitRequest(ctx, tasks, contract, id)
			}
			_, err := tasks.Temporal().ExecuteWorkflow(ctx, sdk.StartWorkflowOptions{ID: id, TaskQueue: task.DefaultQueue}, task.WorkflowType, contract)
			return err
		})
	}
	require.NoError(t, group.Wait())
	return first
}

func startAndAwaitRequest(ctx context.Context, tasks *client.Client, contract task.Task, id string) error {
	contract.ID = id
	handle, err := tasks.Start(ctx, contract)
	if err != nil {
		return err
	}
	for record, err := range handle.Watch(ctx) {
		if client.Temporary(err) {
			continue // A query waits behind the starts, and may time out.
		} else if err != nil || record.Status == task.StatusAwaitingConfirmation {
			return err
		}
	}
	return fmt.Errorf("task %s ended without asking", id)
}

func approve(t testing.TB, tasks *client.Client, id string) {
	t.Helper()
	record, err := tasks.Status(t.Context(), id)
	require.NoError(t, err)
	require.Len(t, record.Pending, 1)
	answer := task.Answer{Request: record.Pending[0].ID, Decision: task.DecisionApprove, By: "oncall"}
	require.NoError(t, tasks.Temporal().SignalWorkflow(t.Context(), id, "", task.SignalConfirm, answer))
	record, err = tasks.Wait(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, task.StatusCompleted, record.Status)
}

// cpuMeter returns a function that gives the user and system time that a
// process has used since. Without /proc that is always zero.
func cpuMeter(pid int) func() time.Duration {
	used := func() time.Duration {
		process, err := procfs.NewProc(pid)
		if err != nil {
			return 0
		}
		stat, _ := process.Stat()
		return time.Duration(stat.CPUTime() * float64(time.Second))
	}
	before := used()
	return func() time.Duration { return used() - before }
}
