package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	readside "github.com/readback/readback/verifiers/postgres"
)

// rowWrite writes exactly one row, or fails and so is rolled back.
type rowWrite func(ctx context.Context, tx pgx.Tx, row readside.Row) error

func insertRow(ctx context.Context, tx pgx.Tx, row readside.Row) error {
	plan, err := planUnique(ctx, tx, row)
	if err != nil {
		return err
	}
	return add(ctx, tx, plan)
}

// upsertRow looks before it inserts. ON CONFLICT would first hold the new row to
// NOT NULL and the like, although the row that is there has the other columns,
// and it cannot use a deferrable key.
func upsertRow(ctx context.Context, tx pgx.Tx, row readside.Row) error {
	plan, err := planUnique(ctx, tx, row)
	if err != nil {
		return err
	}
	if found, err := setIfThere(ctx, tx, plan); found || err != nil {
		return err
	}
	refused := pgx.BeginFunc(ctx, tx, func(savepoint pgx.Tx) error {
		if err := add(ctx, savepoint, plan); err != nil {
			return err
		}
		_, err := savepoint.Exec(ctx, "SET CONSTRAINTS ALL IMMEDIATE") // A deferred key would object only at COMMIT.
		return err
	})
	if failed, ok := errors.AsType[*pgconn.PgError](refused); ok && failed.Code == codeKeyTaken {
		// Somebody else may have added the row meanwhile.
		if found, err := setIfThere(ctx, tx, plan); found || err != nil {
			return err
		}
	}
	return refused
}

func updateRow(ctx context.Context, tx pgx.Tx, row readside.Row) error {
	if len(row.Values) == 0 {
		return evidence.Errorf(evidence.Invalid, string(task.CodeInvalidArguments), "values: name at least one column to set")
	}
	plan, err := row.Plan(ctx, tx)
	if err != nil {
		return err
	}
	return set(ctx, tx, plan, plan.Values)
}

func deleteRow(ctx context.Context, tx pgx.Tx, row readside.Row) error {
	plan, err := row.Plan(ctx, tx)
	if err != nil {
		return err
	}
	return changeOne(ctx, tx, plan, fmt.Sprintf("DELETE FROM %s AS t WHERE %s", plan.Table, plan.Match))
}

func planUnique(ctx context.Context, tx pgx.Tx, row readside.Row) (readside.Plan, error) {
	plan, err := row.PlanUnique(ctx, tx)
	if err == nil && !plan.Unique {
		// Only the index keeps a resend from adding a second row.
		err = evidence.Errorf(evidence.Invalid, "key_not_unique",
			"%s has no unique index on %s; add one, or use exec with a verify", plan.Table, strings.Join(plan.Key, ", "))
	}
	return plan, err
}

func add(ctx context.Context, tx pgx.Tx, p readside.Plan) error {
	// The server works out a generated key, and keyKept sees that it is the one asked for.
	columns := strings.Join(slices.Concat(p.KeyWithout(readside.Generated), p.Values), ", ")
	into := "(" + columns + ")"
	if columns == "" {
		into = ""
	} else if len(p.KeyWithout(readside.Identity)) < len(p.Key) {
		into += " OVERRIDING SYSTEM VALUE"
	}
	if err := changeOne(ctx, tx, p, fmt.Sprintf("INSERT INTO %s %s SELECT %s FROM %s", p.Table, into, columns, p.Source)); err != nil {
		return err
	}
	return keyKept(ctx, tx, p)
}

func setIfThere(ctx context.Context, tx pgx.Tx, p readside.Plan) (found bool, err error) {
	locked, err := tx.Exec(ctx, fmt.Sprintf("SELECT FROM %s AS t WHERE %s FOR NO KEY UPDATE", p.Table, p.Match), p.Param)
	if err != nil || locked.RowsAffected() == 0 {
		return false, err
	}
	columns := p.Values
	if len(columns) == 0 {
		// The row may have the key in another spelling, and the key is all that was asked for.
		columns = p.KeyWithout(readside.Generated, readside.Identity)
	}
	if len(columns) > 0 {
		err = set(ctx, tx, p, columns)
	}
	if err == nil && p.Conditional {
		err = keyKept(ctx, tx, p)
	}
	return true, err
}

func set(ctx context.Context, tx pgx.Tx, p readside.Plan, columns []string) error {
	return changeOne(ctx, tx, p, fmt.Sprintf("UPDATE %s AS t SET (%s) = (SELECT %[2]s FROM %s) WHERE %s", p.Table, strings.Join(columns, ", "), p.Source, p.Match))
}

func changeOne(ctx context.Context, tx pgx.Tx, p readside.Plan, sql string) error {
	switch done, err := tx.Exec(ctx, sql, p.Param); {
	case err != nil:
		return err
	case done.RowsAffected() == 0:
		return evidence.Errorf(evidence.Invalid, codeNoRows, "no row of %s was written: none has the key, a trigger skipped it, or row security hides it", p.Table)
	case done.RowsAffected() > 1:
		return evidence.Errorf(evidence.Invalid, "many_rows", "%d rows of %s have the key, so none was changed", done.RowsAffected(), p.Table)
	}
	return nil
}

// keyKept refuses a row whose key a trigger or rounding has changed, or that a partial
// index leaves out. The read-back would find it absent, and each resend might add another.
func keyKept(ctx context.Context, tx pgx.Tx, p readside.Plan) error {
	var canSee, found bool
	err := tx.QueryRow(ctx, `SELECT has_table_privilege($1::text, 'SELECT') AND NOT row_security_active($1::text)`, p.Table).Scan(&canSee)
	// A plain index on the key that was given guards even a writer who cannot look.
	if err != nil || !canSee && !p.Conditional && len(p.KeyWithout(readside.Generated)) == len(p.Key) {
		return err
	}
	err = tx.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s AS t WHERE %s)", p.Table, p.Match), p.Param).Scan(&found)
	if err != nil || found {
		return err
	}
	return evidence.Errorf(evidence.Invalid, "key_altered", "%s would store the row under another key, or outside the key's unique index, so it was not written", p.Table)
}

// The codes of the refusals that may mean that a row is as it was asked for.
const (
	codeKeyTaken = "23505"
	codeNoRows   = "no_rows"
)

// sendRow writes exactly one row, or nothing. A refusal with the code alreadySo is marked as that.
func (w postgresWriter) sendRow(ctx context.Context, key string, row readside.Row, write rowWrite, alreadySo string) task.Reply {
	reply := w.transact(ctx, key, func(tx pgx.Tx) (task.Value, error) { return task.Value{}, write(ctx, tx, row) })
	if reply.Class.Success() {
		reply.Ref = row.Ref()
	}
	reply.AlreadySo = reply.Class == task.ReplyRejected && alreadySo != "" && reply.Code == alreadySo
	return reply
}
