package audit_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/harness"
	"github.com/readback/readback/internal/testkit/testenv/pgtest"
	"github.com/readback/readback/starter/audit"
	"github.com/readback/readback/starter/cli"
	"github.com/readback/readback/task"
)

type classes = map[string]task.AuditClass

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

// findings audits a file, and gives the class of each claim that is not true and the number that are.
func findings(t *testing.T, w *harness.World, path string) (classes, int) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	root := cli.NewRoot(audit.Command())
	root.SetArgs([]string{"audit", "--claims", path, "--json", "--address", w.Server.Address, "--namespace", w.Server.Namespace, "--task-queue", w.Queue})
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	require.Equal(t, 3, cli.Execute(t.Context(), root), stderr.String())

	var report struct {
		task.AuditTally
		Findings []task.AuditEntry
	}
	require.NoError(t, json.Unmarshal(stdout.Bytes(), &report))
	found := classes{}
	for _, entry := range report.Findings {
		found[entry.Claim] = entry.Class
	}
	return found, report.Counts[task.AuditTrue]
}

func TestStripe(t *testing.T) {
	t.Parallel()
	found, right := findings(t, harness.Running(t), "stripe/claims.csv")
	assert.Equal(t, classes{"order-1043": task.AuditFalse, "order-1044": task.AuditSkipped, "order-1046": task.AuditFalse, "return-77": task.AuditFalse}, found)
	assert.Equal(t, 3, right)
}

func TestSlack(t *testing.T) {
	t.Parallel()
	w := harness.Running(t)
	w.Start(read(t, "slack/seed.yaml")).Completes()
	found, right := findings(t, w, "slack/claims.jsonl")
	assert.Equal(t, classes{"run-302": task.AuditDuplicated, "run-303": task.AuditFalse}, found)
	assert.Equal(t, 2, right)
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Env["ORDERS_URL"], w.Connections = pgtest.Database(t), strings.TrimPrefix(read(t, "postgres/readback.yaml"), "connections:\n  ")
	pgtest.Exec(t, w.Env["ORDERS_URL"], read(t, "postgres/seed.sql"))
	w.Worker()
	found, right := findings(t, w, "postgres/claims.csv")
	assert.Equal(t, classes{"job-3": task.AuditFalse, "job-4": task.AuditFalse, "job-5": task.AuditBadRow}, found)
	assert.Equal(t, 2, right)
}
