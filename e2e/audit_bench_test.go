//go:build linux

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/harness"
	"github.com/readback/readback/internal/testenv"
	"github.com/readback/readback/internal/testenv/pgtest"
)

// BenchmarkAudit audits 10,000 and then 100,000 claims against PostgreSQL, 15%
// of them false, and writes the JSON, CSV and HTML reports. Each size has a new
// worker and a new SQLite ledger.
func BenchmarkAudit(b *testing.B) {
	const small, large, limitMB = 10_000, 100_000, 300
	db := pgtest.Database(b)
	pgtest.Exec(b, db, fmt.Sprintf(`CREATE TABLE orders (id bigint PRIMARY KEY, cents bigint);
		INSERT INTO orders SELECT n, CASE WHEN n %% 20 < 3 THEN 0 ELSE 2500 END FROM generate_series(1, %d) n`, large))
	for b.Loop() {
		base, _, _ := auditAtScale(b, db, small)
		took, command, worker := auditAtScale(b, db, large)
		b.ReportMetric(base.Seconds(), "s/10k")
		b.ReportMetric(took.Seconds(), "s/100k")
		b.ReportMetric(command, "command-MB")
		b.ReportMetric(worker, "worker-MB")
		require.Less(b, command+worker, float64(limitMB))
		require.LessOrEqual(b, took, 12*base)
	}
}

func auditAtScale(b *testing.B, db string, claims int) (took time.Duration, commandMB, workerMB float64) {
	b.Helper()
	var rows strings.Builder
	rows.WriteString("task,finished,order,total\n")
	for n := 1; n <= claims; n++ {
		fmt.Fprintf(&rows, "task-%d,2026-03-%02dT12:00:00Z,%[1]d,25.00\n", n, 1+n%28)
	}
	path := auditExport(b, `
columns: {task: text, finished: time, order: integer, total: cents}
id: task
time: finished
checks:
  - read: orders.query
    with: {sql: "SELECT cents FROM orders WHERE id = $1", params: ["${item.order}"]}
    equals: {"rows[0].cents": "${item.total}"}`, rows.String())

	w, readback := harness.New(b), testenv.Binary(b, ".")
	w.Connections = fmt.Sprintf("orders: {type: postgres, url: %q}", db)
	worker := testenv.Start(b, testenv.Command(readback, w.Environ(), "worker"))
	defer worker.Terminate()
	worker.WaitFor("worker started")

	began := time.Now()
	command := testenv.Start(b, testenv.Command(readback, w.Environ(),
		"audit", "--claims", path, "--json", "--csv", filepath.Join(w.Dir, "audit.csv"), "--html", filepath.Join(w.Dir, "audit.html")))
	// The peak that wait reports would include this process's own, from before the exec.
	for ; !command.Exited(); time.Sleep(20 * time.Millisecond) {
		commandMB = max(commandMB, auditPeakMB(command.PID()))
	}
	took = time.Since(began)
	require.Equal(b, 3, command.Wait(), command.Stderr())
	require.Equal(b, claims*15/100, strings.Count(command.Stdout(), `"class":"false"`))
	require.Positive(b, commandMB)
	return took, commandMB, auditPeakMB(worker.PID())
}

// auditPeakMB is the most memory that a process has had resident, or 0 once it is gone.
func auditPeakMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	_, _ = fmt.Sscan(rest, &kB)
	return kB * 1024 / 1e6
}
