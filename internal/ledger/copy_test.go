package ledger

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv/pgtest"
	"github.com/readback/readback/task"
)

func openAt(t *testing.T, location string) *Ledger {
	t.Helper()
	l, err := Open(t.Context(), location)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func newFile(t *testing.T) string { return filepath.Join(t.TempDir(), "ledger.db") }

func addTasks(t *testing.T, l *Ledger, ids ...string) error {
	t.Helper()
	return l.Update(t.Context(), func(tx *Tx) error {
		for _, id := range ids {
			if err := tx.AddTask(&Task{Ref: Ref{"default", id}, Status: task.StatusCompleted}); err != nil {
				return err
			}
		}
		return nil
	})
}

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint("task-", i))
	}
	return ids
}

func TestCopyMovesEveryRowAndLeavesOneLedger(t *testing.T) {
	t.Parallel()
	file, url := newFile(t), pgtest.Database(t)
	source, stillRunning := openAt(t, file), openAt(t, file)
	require.NoError(t, addTasks(t, source, numbered(2*copyRows+1)...))
	ref, large := Ref{"default", "task-0"}, task.Task{Goal: strings.Repeat("é'\x00\\$1", copyBytes/8)}
	require.NoError(t, source.Update(t.Context(), func(tx *Tx) error { return Contract.Put(tx, ref, large) }))

	rows, err := source.CopyTo(t.Context(), openAt(t, url))
	require.NoError(t, err)
	assert.EqualValues(t, 2*copyRows+1, rows["tasks"])
	assert.Equal(t, 2*copyRows+1, pgtest.Value[int](t, url, "SELECT count(*) FROM tasks"))
	moved := openAt(t, url)
	assert.Equal(t, source.ID(), moved.ID(), "open tasks have pinned it")
	require.NoError(t, moved.View(t.Context(), func(tx *Tx) error {
		contract, err := Contract.Get(tx, ref)
		assert.True(t, err != nil || contract.Goal == large.Goal)
		return err
	}))

	require.ErrorContains(t, addTasks(t, stillRunning, "late"), "has moved it")
	require.Error(t, stillRunning.Ping(t.Context()))
	_, err = Open(t.Context(), file)
	require.ErrorContains(t, err, "moved to PostgreSQL")
}

func TestAFailedCopyChangesNeitherLedger(t *testing.T) {
	t.Parallel()
	source, used, refusing := openAt(t, newFile(t)), pgtest.Database(t), pgtest.Database(t)
	require.NoError(t, addTasks(t, source, numbered(copyRows+1)...))

	require.NoError(t, addTasks(t, openAt(t, used), "theirs"))
	_, err := source.CopyTo(t.Context(), openAt(t, used))
	require.ErrorContains(t, err, "not empty")

	target := openAt(t, refusing)
	pgtest.Exec(t, refusing, fmt.Sprintf("ALTER TABLE tasks ADD CONSTRAINT injected CHECK (id <> 'task-%d')", copyRows))
	_, err = source.CopyTo(t.Context(), target)
	require.ErrorContains(t, err, "injected")
	assert.Zero(t, pgtest.Value[int](t, refusing, "SELECT count(*) FROM tasks"))
	assert.NotEqual(t, source.ID(), openAt(t, refusing).ID())

	require.NoError(t, addTasks(t, source, "later"))
}

func TestACopyThatWasCutShortIsEndedByAnother(t *testing.T) {
	t.Parallel()
	file, url := newFile(t), pgtest.Database(t)
	source := openAt(t, file)
	require.NoError(t, addTasks(t, source, "one"))
	_, err := source.CopyTo(t.Context(), openAt(t, url))
	require.NoError(t, err)
	// This is how a crash just after PostgreSQL's commit leaves the file.
	require.NoError(t, source.Update(t.Context(), func(tx *Tx) error { return tx.exec(`UPDATE ledger SET id = $1`, source.id) }))

	again := openAt(t, file)
	require.Error(t, addTasks(t, again, "two"))
	rows, err := again.CopyTo(t.Context(), openAt(t, url))
	require.NoError(t, err)
	assert.EqualValues(t, 1, rows["tasks"])
	_, err = Open(t.Context(), file)
	require.ErrorContains(t, err, "moved to PostgreSQL")
}

func TestWorkersThatStartTogetherMigratePostgreSQLOnce(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	ids := make([]string, 12)
	var wg sync.WaitGroup
	for i := range ids {
		wg.Go(func() {
			if l, err := Open(t.Context(), url); assert.NoError(t, err) {
				ids[i] = l.ID()
				assert.NoError(t, l.Close())
			}
		})
	}
	wg.Wait()
	only := pgtest.Value[string](t, url, "SELECT string_agg(id, ' ') FROM ledger")
	for _, id := range ids {
		assert.Equal(t, only, id)
	}

	pgtest.Exec(t, url, "UPDATE ledger SET version = version + 1")
	_, err := Open(t.Context(), url)
	require.ErrorContains(t, err, "run a newer readback")
	assert.Equal(t, Version+1, pgtest.Value[int](t, url, "SELECT version FROM ledger"))
}
