package fleet_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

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
	var starting []string
	for i := 0; b.Loop(); i++ {
		id := f.id(fmt.Sprint("waiting-", i))
		f.start(f.payment(id, needsApproval))
		if starting = append(starting, id); len(starting) > ahead {
			f.asked(starting[0])
			starting = starting[1:]
		}
	}
	for _, id := range starting {
		f.asked(id)
	}

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.PID()))
	require.NoError(b, err)
	peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	b.ReportMetric(peak*1024/1e6, "peak-MB")
}
