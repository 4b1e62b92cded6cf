package fleet_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/harness"
	"github.com/readback/readback/internal/testenv"
)

// BenchmarkWaitingTasks reports a worker's peak memory with b.N tasks that wait
// for approval. It reads /proc, so it needs Linux.
//
//	go test ./e2e/fleet -run '^$' -bench WaitingTasks -benchtime 10000x -timeout 1h
func BenchmarkWaitingTasks(b *testing.B) {
	const ahead = 20 // Tasks that are started and do not wait yet.
	f := newFleet(b, testenv.Temporal(b))
	w := f.worker()
	var starting []*harness.Task
	for i := 0; b.Loop(); i++ {
		k := f.pay(f.task(fmt.Sprint("waiting-", i)), needsApproval)
		if starting = append(starting, k); len(starting) > ahead {
			starting[0].Request("charge")
			starting = starting[1:]
		}
	}
	for _, k := range starting {
		k.Request("charge")
	}

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.PID()))
	require.NoError(b, err)
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	b.ReportMetric(peak*1024/1e6, "peak-MB")
}
