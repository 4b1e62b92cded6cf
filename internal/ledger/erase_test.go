package ledger

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv/pgtest"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

func TestEraseKnowsEveryTable(t *testing.T) {
	t.Parallel()
	l := openAt(t, newFile(t))
	tables, err := column[string](&Tx{ctx: t.Context(), db: l.reader}, sqliteTables)
	require.NoError(t, err)
	require.ElementsMatch(t, task.SortedKeys(eraseRules), tables, "say in eraseRules what an erase does with each table")
	for table, rule := range eraseRules {
		columns, err := column[string](&Tx{ctx: t.Context(), db: l.reader}, `SELECT name FROM pragma_table_info($1)`, table)
		require.NoError(t, err)
		if rule.kind != fromWrites && rule.kind != impersonal {
			assert.Contains(t, columns, rule.column, table)
		}
		if rule.kind != withItsTask {
			assert.NotContains(t, columns, "task", "%s has a task's ID, which may name a person", table)
		}
	}
}

func change(t *testing.T, l *Ledger, steps ...func(tx *Tx) error) {
	t.Helper()
	for _, step := range steps {
		require.NoError(t, l.Update(t.Context(), step))
	}
}

func holding(w *Write, once string) func(*Tx) error {
	return func(tx *Tx) error {
		_, err := tx.Hold(w, OnceOf(w.Operation, once))
		return cmp.Or(err, tx.Count(w, CounterOf(once), time.Hour), tx.PutWrite(w))
	}
}

// onDisk is all that the database's files hold, in lower case.
func onDisk(t *testing.T, location string) []byte {
	t.Helper()
	if strings.HasPrefix(location, "postgres://") {
		pgtest.Exec(t, location, `CHECKPOINT`)
		return bytes.ToLower(pgtest.Value[[]byte](t, location, `SELECT string_agg(pg_read_binary_file(pg_relation_filepath(oid)), '') FROM pg_class
			WHERE oid >= 16384 AND pg_relation_filepath(oid) IS NOT NULL`))
	}
	// Another process reads, since closing the file here would drop this one's locks on it.
	cat, err := exec.LookPath("cat")
	if err != nil {
		t.Skip("it needs cat")
	}
	all, err := exec.CommandContext(t.Context(), cat, location, location+"-wal").Output()
	require.NoError(t, err)
	return bytes.ToLower(all)
}

func TestEraseLeavesTheTextInNoRowAndNoFile(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, location string) {
		// Every spelling has zqx in it, which nothing else has.
		const person = "Zqx Müller&Co"
		l, ref := openAt(t, location), func(id string) Ref { return Ref{"default", id} }
		inID, inStep := verifiedWrite("offboard "+person, "close", `{}`), verifiedWrite("in-step", "rows["+person+"].pay", `{}`)
		adopter, pruned := verifiedWrite("adopter", "close", `{}`), verifiedWrite("pruned "+person, "pay", `{}`)
		adopter.Adopted = inID
		store(t, l, pruned)
		change(t, l, func(tx *Tx) error { return cmp.Or(tx.Count(pruned, "limit", time.Hour), tx.PutWrite(pruned)) })
		_, err := l.Prune(t.Context(), time.Now().Add(time.Minute), false)
		require.NoError(t, err)

		store(t, l, inID, inStep, adopter, verifiedWrite("other", "pay", `{"name":"Somebody Else"}`), verifiedWrite("talk", "say", `{"street":"Zqx Lane"}`))
		for i, spelling := range []string{
			`"ZQX MÜLLER&CO"`, `"Zqx Mu\u0308ller&Co"`, `{"Zqx Müller&Co":true}`, `"{\"name\":\"Zqx M\\u00FCller\\u0026Co\"}"`,
			`"/people?q=Zqx+M%C3%BCller%26Co"`, `"Zqx M&uuml;ller&amp;Co"`, `"Dear\nZqx Müller&Co"`,
		} {
			store(t, l, verifiedWrite(fmt.Sprint("spelling-", i), "pay", spelling))
		}
		audit := &Audit{Namespace: "default", Summary: task.AuditSummary{ID: "audit", Status: "completed"}}
		change(t, l, holding(inID, "account"), holding(inStep, "row"),
			func(tx *Tx) error { return cmp.Or(tx.Watch(inID), tx.NoteDerived(&Task{Ref: inID.Ref()}, "file")) },
			func(tx *Tx) error { return tx.AddGuardCall(GuardCall{Ref: ref("never begun for " + person)}) },
			func(tx *Tx) error { _, err := tx.Credit(inID, "ref"); return err },
			func(tx *Tx) error { _, err := tx.TakeTurn(inID, Turn{Name: "turn"}); return err },
			func(tx *Tx) error {
				return tx.NoteLack("default", "queue", fmt.Sprintf("it lacks all of task %q", inID.Key.Task))
			},
			func(tx *Tx) error {
				return AgentDocument[string]("work", 1).Put(tx, ref("talk"), strings.Repeat("Hello. ", 3000)+person)
			},
			func(tx *Tx) error {
				return tx.PutLetter("default", &task.DeadLetter{ID: "dl-1", TaskID: "refused", Outcome: task.Outcome{Message: person + " is not a number"}})
			},
			func(tx *Tx) error {
				return cmp.Or(tx.AddSubjects(audit, []AuditSubject{{Reported: &wire.ReportedWrite{Item: task.ValueOf(person)}}}), tx.PutAudit(audit))
			})
		records := l.Records("default", nil)
		counted := totalOf(t, records)
		require.Contains(t, string(onDisk(t, location)), "zqx")

		planned, err := l.Erase(t.Context(), person, WithinUndecided, true)
		require.NoError(t, err)
		require.NotEmpty(t, stepsOf(t, records, Filter{Text: person}), "a dry run changes nothing")
		erased, err := l.Erase(t.Context(), person, WithinUndecided, false)
		require.NoError(t, err)
		assert.Equal(t, planned, erased)
		assert.Len(t, erased.Tasks, 14)
		assert.Equal(t, 1, erased.Audits)

		if at := bytes.Index(onDisk(t, location), []byte("zqx")); at >= 0 {
			t.Errorf("the files hold %q", onDisk(t, location)[max(at-200, 0):at+50])
		}
		assert.Equal(t, counted, totalOf(t, records))
		assert.Len(t, stepsOf(t, records, Filter{Text: "Somebody Else"}), 1)
		change(t, l, func(tx *Tx) error {
			for _, id := range []string{inID.Key.Task, pruned.Key.Task, "in-step"} {
				kept, err := tx.Task(ref(id))
				require.NoError(t, err)
				assert.True(t, kept.Erased && kept.Pruned && kept.Status == task.StatusCompleted, id)
			}
			for once, w := range map[string]*Write{"account": inID, "row": inStep} {
				holder, err := tx.Holder(OnceOf(w.Operation, once))
				require.NoError(t, err)
				assert.True(t, holder.Stands())
				byOldKey, err := tx.LockWrite(w.VendorKey())
				require.NoError(t, err)
				assert.Equal(t, holder, byOldKey)
				uses, err := tx.Uses(CounterOf(once), "", time.Time{})
				require.NoError(t, err)
				assert.Len(t, uses, 1)
			}
			letters, err := tx.OpenLetters(ref("refused"))
			assert.Len(t, letters, 1, "it still needs a person")
			return err
		})
		again, err := l.Erase(t.Context(), person, WithinUndecided, false)
		require.NoError(t, err)
		assert.Empty(t, again.Tasks)
	})
}

func TestEraseOutwaitsATransactionThatCouldReadTheOldRows(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t)
	for name, c := range map[string]struct {
		elsewhere bool
		begin     string
	}{
		"a backup":                    {false, `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1`},
		"a write in another database": {true, `BEGIN; SELECT txid_current()`},
	} {
		location := server.Database(t)
		l, others := openAt(t, location), location
		if c.elsewhere {
			others = server.URL("postgres")
		}
		store(t, l, verifiedWrite("t", "pay", `{"name":"Zqx"}`))
		older, err := pgx.Connect(t.Context(), others)
		require.NoError(t, err)
		_, err = older.Exec(t.Context(), c.begin)
		require.NoError(t, err)

		ended := make(chan error, 1)
		go func() {
			_, err := l.Erase(t.Context(), "Zqx", WithinUndecided, false)
			ended <- err
		}()
		require.Eventually(t, func() bool {
			return len(ended) > 0 || pgtest.Value[bool](t, location, `SELECT count(*) > 0 FROM pg_stat_activity
				WHERE datname = current_database() AND pid <> pg_backend_pid() AND query LIKE '%backend_xmin%' AND state = 'idle'`)
		}, time.Minute, 20*time.Millisecond)
		require.NoError(t, older.Close(t.Context()))
		require.NoError(t, <-ended, name)
		assert.False(t, bytes.Contains(onDisk(t, location), []byte("zqx")), name)
	}
}

func TestEraseSparesOtherRowsOfABatchAndOpenTasks(t *testing.T) {
	t.Parallel()
	l := openAt(t, newFile(t))
	rows := []wire.LoopItem{{Key: "Lovelace", Value: value(`{"mail":"ada@example.com"}`)}, {Key: "Babbage", Value: value(`{"mail":"charles@example.com"}`)}}
	for _, row := range rows {
		w := verifiedWrite("batch", row.Name("rows")+".pay", `{"to":"`+row.Key+`"}`)
		w.Scope.Inputs, w.Money = map[string]task.Value{"rows": task.ValueOf(rows)}, task.Money{Amount: 2500, Currency: "usd"}
		w.Approvals = []task.Approval{{By: "finance", Decision: task.DecisionApprove, Reason: "ada@example.com is owed it"}}
		store(t, l, w)
	}
	store(t, l, verifiedWrite("hers", "invoices[7].void", `{"street":"St James's Square"}`))
	change(t, l,
		func(tx *Tx) error { return ListOf("rows").Put(tx, Ref{"default", "batch"}, List{Items: rows}) },
		func(tx *Tx) error {
			return Contract.Put(tx, Ref{"default", "hers"}, task.Task{Goal: "Close ada@example.com."})
		},
		func(tx *Tx) error {
			return tx.AddTask(&Task{Ref: Ref{"default", "open"}, Status: task.StatusAwaitingConfirmation})
		})
	store(t, l, verifiedWrite("open", "pay", `"ada@example.com"`))

	erased, err := l.Erase(t.Context(), " Ada@example.com\n", WithinUndecided, false)
	require.NoError(t, err)
	assert.Equal(t, Erased{Tasks: []Ref{{"default", "batch"}, {"default", "hers"}}, Writes: 2, OpenTasks: []Ref{{"default", "open"}}, RunningAudits: []Ref{}}, erased)
	records := l.Records("default", nil)
	batch := entriesOf(t, records, Filter{TaskID: "batch"})
	require.Len(t, batch, 2)
	assert.NotRegexp(t, "ada@|Lovelace", task.ValueOf(batch).String())
	assert.Equal(t, Entry{
		At: noon, TaskID: "batch", Step: batch[0].Step, Role: wire.RoleStep, Operation: "crm.update", Status: StatusVerified, Money: task.Money{Amount: 2500, Currency: "usd"},
		Verdict: task.VerdictMatched, ReadAt: noon, Approvals: []task.Approval{{By: "finance", Decision: task.DecisionApprove}}, Erased: true,
	}, batch[0])
	assert.Equal(t, []string{"rows[Babbage].pay"}, stepsOf(t, records, Filter{Text: "babbage"}))
	assert.Empty(t, stepsOf(t, records, Filter{Text: "James"}))
	assert.Len(t, stepsOf(t, records, Filter{Text: "ada@example.com"}), 1)

	_, err = l.Erase(t.Context(), "Babbage", WithinUndecided, false)
	require.NoError(t, err)
	assert.Empty(t, stepsOf(t, records, Filter{Text: "babbage"}))
	assert.Equal(t, batch[0], entriesOf(t, records, Filter{TaskID: "batch"})[0])
}

func TestEraseRefusesATextThatMayNotNameThePerson(t *testing.T) {
	t.Parallel()
	l := openAt(t, newFile(t))
	store(t, l, verifiedWrite("a", "a", `"crm"`), verifiedWrite("b", "b", `"cus_12"`), verifiedWrite("c", "c", `"cus_123"`))
	records := l.Records("default", nil)
	before := entriesOf(t, records, Filter{})
	for text, why := range map[string]string{"": "at least 3", "ab": "at least 3", "\xff\xfe\xfd": "at least 3", "cus_12": `"cus_123"`, "crm": "would stay", "completed": "would stay"} {
		_, err := l.Erase(t.Context(), text, WithinUndecided, false)
		require.ErrorContains(t, err, why, text)
	}
	require.Equal(t, before, entriesOf(t, records, Filter{}))

	_, err := l.Erase(t.Context(), "cus_12", WholeWords, false)
	require.NoError(t, err)
	assert.Equal(t, []string{"c"}, stepsOf(t, records, Filter{Text: "cus_12"}))
	_, err = l.Erase(t.Context(), "cus_12", WithinWords, false)
	require.NoError(t, err)
	assert.Empty(t, stepsOf(t, records, Filter{Text: "cus_12"}))
}

func TestErasingAnApproverKeepsWhatTheyApproved(t *testing.T) {
	t.Parallel()
	l := openAt(t, newFile(t))
	others, own := verifiedWrite("others", "pay", `{"to":"bob@example.com"}`), verifiedWrite("own", "pay", `{"to":"ann@example.com","street":"Mill Lane"}`)
	for _, w := range []*Write{others, own} {
		w.Approvals = []task.Approval{{By: "ann@example.com", Decision: task.DecisionApprove}}
	}
	store(t, l, others, own)

	erased, err := l.Erase(t.Context(), "ann@example.com", WithinUndecided, false)
	require.NoError(t, err)
	assert.Equal(t, 1, erased.Writes)
	records := l.Records("default", nil)
	assert.Len(t, stepsOf(t, records, Filter{Text: "bob@example.com"}), 1)
	assert.Empty(t, stepsOf(t, records, Filter{Text: "Mill Lane"}))
	change(t, l, func(tx *Tx) error {
		kept, err := tx.Write(others.VendorKey())
		require.NoError(t, err)
		assert.Equal(t, erasedText, kept.Approvals[0].By)
		return nil
	})
}
