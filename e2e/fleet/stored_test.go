package fleet_test

import (
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/testkit/harness"
	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/internal/testkit/testenv/pgtest"
	"github.com/readback/readback/task"
)

var storeLedger = flag.Bool("store-ledger", false, "write testdata/ledger-vN.sql for the current schema version")

func storedLedger(version int) string { return fmt.Sprintf("testdata/ledger-v%d.sql", version) }

// The stored ledgers hold these tasks, so they never change.
const (
	storedDone = `
steps:
  - {id: charge, action: stripe.charge, once: order-1, with: {amount: 2500, currency: usd, customer: cus_sandbox, payment_method: pm_card_visa}}`
	storedHalfDone = `
steps:
  - {id: draft, action: file.write, with: {path: draft.txt, content: it's drafted}}
  - {id: review, read: file.read, with: {path: review.txt}, expect: 'observed.content == "fine"', settle: 0s}
  - {id: publish, action: file.write, with: {path: final.txt, content: "${steps.draft.ref}"}}`
)

func (f *fleet) storedTasks() (done, halfDone *harness.Task) {
	done, halfDone = f.Task(), f.Task()
	done.ID, halfDone.ID = "stored-done", "stored-half-done"
	return done, halfDone
}

func TestStoredLedgers(t *testing.T) {
	t.Parallel()
	if *storeLedger {
		store(t)
	}
	for version := 1; version <= ledger.Version; version++ {
		script, err := os.ReadFile(storedLedger(version))
		if version == ledger.Version && errors.Is(err, fs.ErrNotExist) {
			continue // The newest version may still change. It is stored when it is released.
		}
		require.NoError(t, err, "store it with -store-ledger")
		// These share task IDs, so they take turns.
		t.Run(fmt.Sprint("sqlite-v", version), func(t *testing.T) {
			f, fresh := newFleet(t, testenv.Temporal(t)), filepath.Join(t.TempDir(), "fresh.db")
			_, err := openSQLite(t, f.Env[ledgerVariable]).ExecContext(t.Context(), string(script))
			require.NoError(t, err)
			open(t, fresh)
			open(t, f.Env[ledgerVariable])
			require.ElementsMatch(t, schemaOf(t, openSQLite(t, fresh)), schemaOf(t, openSQLite(t, f.Env[ledgerVariable])),
				"a schema file has changed; add a new version instead, or before a release use -store-ledger")
			goOn(f)
		})
		t.Run(fmt.Sprint("postgres-v", version), func(t *testing.T) {
			f := newFleet(t, testenv.Temporal(t))
			f.Env[ledgerVariable] = pgtest.Database(t)
			pgtest.Exec(t, f.Env[ledgerVariable], string(script))
			goOn(f)
		})
	}
}

// goOn runs the stored tasks again with today's worker.
func goOn(f *fleet) {
	t := f.t
	done, halfDone := f.storedTasks()
	f.worker()
	assert.Regexp(t, `^stripe:pi_`, done.Start(storedDone).Completes().ResultRef)
	f.pay(f.task("rival"), "once: order-1").Ends(task.StatusBlocked, task.CodeOnceHeld)
	assert.Empty(t, f.Stripe.Charges(""))

	letter, err := f.Client.DeadLetter(f.ctx(), halfDone.ID)
	require.NoError(t, err)
	assert.Equal(t, task.StatusFailed, letter.Status)

	f.writeFile("review.txt", "fine")
	draft := f.writeFile("draft.txt", "it's drafted")
	before, err := os.Stat(draft)
	require.NoError(t, err)
	halfDone.Start(storedHalfDone).Completes()
	after, err := os.Stat(draft)
	require.NoError(t, err)
	assert.True(t, os.SameFile(before, after), "the draft was written again")
	assert.FileExists(t, filepath.Join(f.Dir, "final.txt"))
}

// store runs the tasks and writes their ledger as SQL, which both engines load and a reviewer can read.
func store(t *testing.T) {
	f := newFleet(t, testenv.Temporal(t))
	w := f.worker()
	done, halfDone := f.storedTasks()
	f.writeFile("review.txt", "not yet")
	done.Start(storedDone).Completes()
	halfDone.Start(storedHalfDone).Ends(task.StatusFailed, task.CodeCheckFailed)
	require.Zero(t, w.Terminate())

	db := openSQLite(t, f.Env[ledgerVariable])
	statements := schemaOf(t, db)
	for _, table := range texts(t, db, `SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid`) {
		values := texts(t, db, `SELECT 'quote(' || name || ')' FROM pragma_table_info('`+table+`')`)
		statements = append(statements, texts(t, db, fmt.Sprintf(`SELECT 'INSERT INTO %s VALUES (' || %s || ')' FROM %[1]s`, table, strings.Join(values, ` || ', ' || `)))...)
	}
	script := "-- Written by TestStoredLedgers with -store-ledger. Once its version is released, it never changes.\n" + strings.Join(statements, ";\n") + ";\n"
	require.NoError(t, os.WriteFile(storedLedger(ledger.Version), []byte(script), 0o600))
}

func openSQLite(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func schemaOf(t *testing.T, db *sql.DB) []string {
	t.Helper()
	return texts(t, db, `SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid`)
}

func texts(t *testing.T, db *sql.DB, query string) (all []string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var text string
		require.NoError(t, rows.Scan(&text))
		all = append(all, text)
	}
	require.NoError(t, rows.Err())
	return all
}
