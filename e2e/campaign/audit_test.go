package campaign_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
)

// audit runs `readback audit` over every write of the run.
func audit(r *run) (duplicated []string) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 5*testenv.Patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, testenv.Binary(r.t, "./starter"), "audit", "--since", "1d", "--json")
	cmd.Env, cmd.Stderr = append(os.Environ(), r.env...), &stderr
	stdout, err := cmd.Output() // It exits with 3 if it finds anything wrong, so the report decides.

	var report struct {
		task.AuditSummary
		Findings []task.AuditEntry `json:"findings"`
	}
	require.NoError(r.t, json.Unmarshal(stdout, &report), "%v\n%s", err, &stderr)
	assert.Equal(r.t, report.Total, report.Done(), "the audit did not finish")
	r.t.Log("the audit found", report.Counts)
	for _, entry := range report.Findings {
		switch entry.Class {
		case task.AuditDuplicated:
			duplicated = append(duplicated, strings.Replace(path.Dir(entry.Claim), twinSuffix, "", 1)) // A key is task/step/index.
		case task.AuditUnreadable:
			r.t.Log("the audit could not read", task.ValueOf(entry))
		}
	}
	return duplicated
}
