package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	readside "github.com/readback/readback/verifiers/postgres"
)

// rowSQL returns the statement that writes a planned row.
type rowSQL func(readside.Plan) (string, error)

func postgresInsert(p readside.Plan) (string, error) {
	if !p.Unique {
		// Only the index keeps a resend from adding a second row.
		return "", evidence.Errorf(evidence.Invalid, "key_not_unique",
			"%s has no unique index on %s; add one, or use exec with a verify", p.Table, strings.Join(p.Key, ", "))
	}
	columns := strings.Join(slices.Concat(p.Key, p.Values), ", ")
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s", p.Table, columns, p.Source), nil
}

func upsert(p readside.Plan) (string, error) {
	insert, err := postgresInsert(p)
	set := p.Values
	if len(set) == 0 {
		set = p.Key
	}
	return fmt.Sprintf("%s ON CONFLICT (%s) DO UPDATE SET %s", insert, strings.Join(p.Key, ", "), assign(set, "excluded")), err
}

func update(p readside.Plan) (string, error) {
	if len(p.Values) == 0 {
		return "", evidence.Errorf(evidence.Invalid, string(task.CodeInvalidArguments), "values: name at least one column to set")
	}
	return fmt.Sprintf("UPDATE %s AS t SET %s FROM %s WHERE %s", p.Table, assign(p.Values, "r"), p.Source, p.Match), nil
}

func postgresDelete(p readside.Plan) (string, error) {
	return fmt.Sprintf("DELETE FROM %s AS t USING %s WHERE %s", p.Table, p.Source, p.Match), nil
}

func assign(columns []string, from string) string {
	list := make([]string, len(columns))
	for i, column := range columns {
		list[i] = column + " = " + from + "." + column
	}
	return strings.Join(list, ", ")
}

// The codes of the refusals that may mean that a row is as it was asked for.
const (
	codeKeyTaken = "23505"
	codeNoRows   = "no_rows"
)

// sendRow writes exactly one row, or nothing. A refusal with the code alreadySo is marked as that.
func (w postgresWriter) sendRow(ctx context.Context, key string, row readside.Row, statement rowSQL, alreadySo string) task.Reply {
	reply := w.transact(ctx, key, func(tx pgx.Tx) (task.Value, error) {
		return task.Value{}, writePostgresRow(ctx, tx, row, statement)
	})
	if reply.Class.Success() {
		reply.Ref = row.Ref()
	}
	reply.AlreadySo = reply.Class == task.ReplyRejected && alreadySo != "" && reply.Code == alreadySo
	return reply
}

func writePostgresRow(ctx context.Context, tx pgx.Tx, row readside.Row, statement rowSQL) error {
	plan, err := row.Plan(ctx, tx)
	if err != nil {
		return err
	}
	sql, err := statement(plan)
	if err != nil {
		return err
	}
	switch done, err := tx.Exec(ctx, sql, plan.Param); {
	case err != nil:
		return err
	case done.RowsAffected() == 0:
		return evidence.Errorf(evidence.Invalid, codeNoRows, "no row of %s was written: none has the key, a trigger skipped it, or row security hides it", row.Table)
	case done.RowsAffected() > 1:
		return evidence.Errorf(evidence.Invalid, "many_rows", "%d rows of %s have the key, so none was changed", done.RowsAffected(), row.Table)
	case done.Insert():
		return keyKept(ctx, tx, plan)
	default:
		return nil
	}
}

// keyKept refuses a new row whose key a trigger or rounding has changed.
// The read-back would find it absent, and each resend might add another.
func keyKept(ctx context.Context, tx pgx.Tx, p readside.Plan) error {
	var canSee, found bool
	err := tx.QueryRow(ctx, `SELECT has_table_privilege($1::text, 'SELECT') AND NOT row_security_active($1::text)`, p.Table).Scan(&canSee)
	if err != nil || !canSee {
		return err
	}
	err = tx.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s AS t, %s WHERE %s)", p.Table, p.Source, p.Match), p.Param).Scan(&found)
	if err != nil || found {
		return err
	}
	return evidence.Errorf(evidence.Invalid, "key_altered", "%s would store the row under another key, so it was not written", p.Table)
}

type postgresExec struct {
	readside.PostgresStatement
	Rows *uint32 `json:"rows,omitempty" jsonschema:"roll back unless exactly this many rows are affected"`
}

// postgresReceipt is reply in the verify of an exec.
type postgresReceipt struct {
	Count int64 `json:"count"`
	// Row is the first row that the statement returned, with each value as text.
	Row map[string]*string `json:"row,omitempty"`
}

func (w postgresWriter) sendExec(ctx context.Context, r connector.Request[postgresExec]) task.Reply {
	return w.transact(ctx, r.Key, func(tx pgx.Tx) (task.Value, error) {
		receipt, err := r.Args.run(ctx, tx)
		return task.ValueOf(receipt), err
	})
}

func (e postgresExec) run(ctx context.Context, tx pgx.Tx) (receipt postgresReceipt, err error) {
	conn := tx.Conn().PgConn()
	params, columns, err := e.Bind(ctx, conn)
	if err != nil {
		return receipt, err
	}
	result := conn.ExecParams(ctx, e.SQL, params, nil, nil, nil)
	if result.NextRow() {
		receipt.Row = map[string]*string{}
		for i, value := range result.Values() {
			if receipt.Row[columns[i]] = nil; value != nil {
				receipt.Row[columns[i]] = new(string(value))
			}
		}
	}
	done, err := result.Close()
	receipt.Count = done.RowsAffected()
	switch {
	case err != nil:
	case conn.TxStatus() != 'T':
		err = evidence.Errorf(evidence.Invalid, "transaction_control", "sql cannot end the transaction that it runs in")
	case e.Rows != nil && receipt.Count != int64(*e.Rows):
		err = evidence.Errorf(evidence.Invalid, "row_count", "the statement affected %d rows and not %d, so it was rolled back", receipt.Count, *e.Rows)
	}
	return receipt, err
}
