package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	readside "github.com/readback/readback/verifiers/postgres"
)

// postgresWriter runs each write in a transaction of its own, so that nothing
// before COMMIT can have an effect.
type postgresWriter struct {
	pool *pgxpool.Pool
	// keyTable is quoted, or empty.
	keyTable string
}

// limits has the server end a transaction whose worker has stalled, so
// that it neither holds locks nor commits long after its deadline. It also
// makes the commit durable: a row that a crash can take back proves nothing.
const limits = `
	SELECT set_config('statement_timeout', $1, true), set_config('idle_in_transaction_session_timeout', $1, true),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'local', true) END`

// transact commits what work does. If work fails, nothing has happened.
func (w postgresWriter) transact(ctx context.Context, key string, work func(pgx.Tx) (receipt task.Value, err error)) task.Reply {
	tx, err := w.pool.Begin(ctx)
	if err != nil {
		return noEffect(err)
	}
	defer func() { _ = tx.Rollback(ctx) }() // the pool drops a connection that this fails on
	if _, err := tx.Exec(ctx, limits, readside.Timeout(ctx)); err != nil {
		return noEffect(err)
	}
	if w.keyTable != "" {
		// This waits for an earlier send that is still committing. A transaction
		// ID could not stand in for the key: after a crash, IDs are issued again.
		added, err := tx.Exec(ctx, "INSERT INTO "+w.keyTable+" (key) VALUES ($1) ON CONFLICT (key) DO NOTHING", key)
		if err != nil {
			return noEffect(fmt.Errorf("key_table: %w", err))
		} else if added.RowsAffected() == 0 {
			return task.Reply{Class: task.ReplyReplayed}
		}
	}
	receipt, err := work(tx)
	if err != nil {
		return noEffect(err)
	}
	// A process that was frozen gets here before the context's timer has fired.
	if deadline, ok := ctx.Deadline(); ok && time.Now().After(deadline) {
		return noEffect(context.DeadlineExceeded)
	}
	if err := tx.Commit(ctx); err != nil {
		return commitFailure(err)
	}
	return task.Reply{Class: task.ReplyAccepted, Receipt: receipt}
}

// noEffect classes the error of a transaction that did not commit.
func noEffect(err error) task.Reply {
	refusal := readside.Refusal(err)
	if refusal == nil {
		return task.Reply{Class: task.ReplyThrottled, Code: "unreachable", Message: err.Error()}
	}
	reply := task.Reply{Class: task.ReplyRejected, Code: refusal.Code, Message: refusal.Message, Denied: refusal.Kind == evidence.Denied}
	// A statement that used up its time (57014) would do so again, for ever.
	if refusal.Kind == evidence.Throttled && refusal.Code != "57014" {
		reply.Class = task.ReplyThrottled
	}
	return reply
}

// commitFailure is unknown unless the server said that it rolled back.
func commitFailure(err error) task.Reply {
	if errors.Is(err, pgx.ErrTxCommitRollback) {
		return task.Reply{Class: task.ReplyRejected, Code: "rolled_back", Message: "the server answered COMMIT with ROLLBACK"}
	}
	if failed, ok := errors.AsType[*pgconn.PgError](err); ok && failed.SeverityUnlocalized == "ERROR" {
		// A deferred constraint or trigger, or a serialization failure.
		if readside.Refusal(err).Kind != evidence.Throttled || failed.Code == "40001" || failed.Code == "40P01" {
			return noEffect(err)
		}
	}
	return task.Reply{Class: task.ReplyUnknown, Code: "commit_unknown", Message: "no answer to COMMIT: " + err.Error()}
}

// check connects as the writer, and plans the key table's insert without running it.
func (w postgresWriter) check(ctx context.Context) error {
	if err := w.pool.Ping(ctx); err != nil || w.keyTable == "" {
		return err
	}
	if _, err := w.pool.Exec(ctx, "EXPLAIN INSERT INTO "+w.keyTable+" (key) VALUES ('') ON CONFLICT (key) DO NOTHING"); err != nil {
		return fmt.Errorf("key_table: %w", err)
	}
	return nil
}
