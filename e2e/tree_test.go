package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/harness"
	"github.com/readback/readback/task"
)

func TestAnUnrelatedChangeFailsATaskUntilItIsUndone(t *testing.T) {
	t.Parallel()
	w := harness.Running(t)
	k := w.Start(`
steps:
  - {id: before, read: file.snapshot}
  - {id: edit, action: file.write, with: {path: notes.md, content: "# Risks\nFew."}, approve: {by: [oncall]}}
accept:
  - {id: whole, read: file.sections, with: {path: notes.md, required: [Risks]}, expect: observed.ok}
  - {id: tidy, read: file.changes, with: {since: "${steps.before.observed}", expected: [notes.md]}, expect: observed.ok}`)
	request, stray := k.Request("edit"), filepath.Join(w.Files, "stray")
	require.NoError(t, os.WriteFile(stray, nil, 0o600))
	k.Answer(request, task.DecisionApprove).Ends(task.StatusFailed, task.CodeCheckFailed)

	// A resume compares with the first snapshot. A new one would hold the stray file and the edit.
	k.Resume(task.Resume{}).Ends(task.StatusFailed, task.CodeCheckFailed)
	require.NoError(t, os.Remove(stray))
	k.Resume(task.Resume{}).Completes()
}
