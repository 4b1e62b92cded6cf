package embedded_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	_ "github.com/readback/readback/activities/file"
	"github.com/readback/readback/internal/peers"
	"github.com/readback/readback/internal/testkit/testenv"
	starter "github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
	"github.com/readback/readback/worker/embedded"
	"github.com/readback/readback/worker/settings"
)

// echo listens on a signal whose name Readback's interceptor takes for itself in a task.
func echo(ctx workflow.Context) (said string, _ error) {
	workflow.GetSignalChannel(ctx, task.SignalConfirm).Receive(ctx, &said)
	return said, nil
}

func TestTasksRunBesideAProgramsOwnWorkflows(t *testing.T) {
	server, root, queue := testenv.Temporal(t), t.TempDir(), rand.Text()
	loaded, err := settings.Load("", func(name string) string { return map[string]string{"READBACK_FILES_ROOT": root}[name] })
	require.NoError(t, err)
	loaded.Ledger = filepath.Join(t.TempDir(), "ledger.db")
	loaded.Policy = task.Policy{{Match: "file.write", If: "args.path == 'kept'", Deny: true}}

	engine, err := embedded.Open(t.Context(), server.Client, embedded.Options{Settings: loaded, Temporal: server.Options()})
	require.NoError(t, err)
	defer func() { assert.NoError(t, engine.Close()) }()
	w := worker.New(server.Client, queue, engine.WorkerOptions(worker.Options{}))
	engine.Register(w)
	w.RegisterWorkflow(echo)
	require.NoError(t, w.Start())
	defer w.Stop()

	tasks := starter.New(server.Client, starter.Options{TaskQueue: queue})
	for path, written := range map[string]bool{"note": true, "kept": false} {
		contract, err := task.Parse([]byte("steps: [{id: a, action: file.write, with: {path: " + path + ", content: hello}}]"))
		require.NoError(t, err)
		contract.ID = queue + path
		record, err := tasks.Run(t.Context(), contract)
		require.NoError(t, err)
		assert.Equal(t, written, record.Status == task.StatusCompleted, "%+v", record)
		_, err = os.Stat(filepath.Join(root, path))
		assert.Equal(t, written, err == nil, path)
	}

	own, err := server.Client.SignalWithStartWorkflow(t.Context(), queue, task.SignalConfirm, "mine", client.StartWorkflowOptions{TaskQueue: queue}, echo)
	require.NoError(t, err)
	var said string
	require.NoError(t, own.Get(t.Context(), &said))
	assert.Equal(t, "mine", said)

	seen, err := peers.List(t.Context(), server.Client, queue)
	require.NoError(t, err)
	assert.ErrorContains(t, seen.Agree("another"), "different ledgers")
}
