package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/readback/readback/internal/testkit/harness"
	"github.com/readback/readback/internal/testkit/testenv/pgtest"
	"github.com/readback/readback/task"
)

func TestHowAPostgresWriteEnds(t *testing.T) {
	t.Parallel()
	const (
		mark    = `{id: w, action: db.update, with: {table: orders, key: {id: 1}, values: {status: refunded}}`
		add     = `{id: add, action: db.insert, with: {table: orders, key: {id: 2}, values: {status: new}}`
		trigger = `CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN %s END'; CREATE TRIGGER f BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION f()`
		hidden  = `ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY add ON orders FOR INSERT WITH CHECK (true)`
	)
	for name, c := range map[string]struct {
		schema, steps string
		status        task.Status
		code          task.Code
		rows          string
	}{
		"a row that is added, changed and deleted": {"", add + `}, {id: set, action: db.upsert, with: {table: orders, key: {id: 2}, values: {status: paid}}},
			{id: drop, action: db.delete, with: {table: orders, key: {id: 2}}`, task.StatusCompleted, "", "paid"},
		"a trigger skips it":    {fmt.Sprintf(trigger, "RETURN NULL;"), mark, task.StatusFailed, "no_rows", "paid"},
		"a trigger alters it":   {fmt.Sprintf(trigger, "NEW.status := upper(NEW.status); RETURN NEW;"), mark, task.StatusFailed, "mismatch", "REFUNDED"},
		"row security hides it": {hidden, add, task.StatusUnknown, "unreadable", "paid new"},
		"it is not permitted":   {"REVOKE UPDATE ON orders FROM PUBLIC", mark, task.StatusBlocked, "42501", "paid"},
		"exec has no verify":    {"", `{id: w, action: db.exec, with: {sql: DELETE FROM orders}`, task.StatusInvalid, task.CodeInvalidTask, "paid"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, database := harness.New(t), pgtest.Database(t)
			pgtest.Exec(t, database, fmt.Sprintf(`CREATE ROLE %q LOGIN; CREATE TABLE orders (id int PRIMARY KEY, status text);
				INSERT INTO orders VALUES (1, 'paid'); GRANT ALL ON orders TO PUBLIC; %s`, w.Queue, c.schema))
			w.Connections = fmt.Sprintf("db: {type: postgres, url: %q}", strings.Replace(database, "postgres@", w.Queue+"@", 1))
			w.Worker()
			w.Start("steps: ["+c.steps+quick+"]").Ends(c.status, c.code)
			assert.Equal(t, c.rows, pgtest.Value[string](t, database, "SELECT string_agg(status, ' ' ORDER BY id) FROM orders"))
		})
	}
}
