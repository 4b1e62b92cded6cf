package benchmark_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
)

// runCommand compares the CPU that `readback run` takes to follow a task, and one that has ten times its writes.
func runCommand(t testing.TB, size size, another func() bool) figures {
	t.Helper()
	r := newRig(t, devServer(t, "--no-worker"))
	warmedUp(t, size, r.readback())
	cpu := func(writes int) float64 {
		path := filepath.Join(t.TempDir(), "task.json")
		require.NoError(t, os.WriteFile(path, []byte(task.ValueOf(listed(texts(writes))).String()), 0o600))
		command := testenv.Command(testenv.Binary(t, "."), r.server.Env(), "run", path, "--id", rand.Text(), "--task-queue", task.DefaultQueue)
		r.expect(t, writes, writes, func() {
			output, err := command.CombinedOutput()
			require.NoError(t, err, "%s", output)
		})
		return milliseconds(command.ProcessState.UserTime() + command.ProcessState.SystemTime())
	}
	seen := samples{}
	for another() {
		seen.add("short-cpu-ms", cpu(size.short))
		seen.add("long-cpu-ms", cpu(10*size.short))
	}
	all := seen.medians()
	all["x-short"] = all["long-cpu-ms"] / all["short-cpu-ms"]
	return all
}
