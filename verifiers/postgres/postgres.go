// Package postgres reads rows from PostgreSQL. It never writes.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/readback/readback/verifiers/evidence"
)

// Reader reads one PostgreSQL database, in read-only transactions.
type Reader struct {
	// Primary reaches the server that is written to, as the role that writes.
	// Unless it is also Reader, it is asked for no row of any table.
	Primary *Pool
	// Reader reads the rows. It may reach a physical standby.
	Reader *Pool
}

// Check reports whether the reader reaches the right database and is up to date.
func (p Reader) Check(ctx context.Context) error {
	return p.read(ctx, func(pgx.Tx) error { return nil })
}

// read runs look in a transaction that sees everything committed before the call.
func (p Reader) read(ctx context.Context, look func(pgx.Tx) error) error {
	var primary server
	if p.Reader != p.Primary {
		if err := p.Primary.within(ctx, func(tx pgx.Tx) error { return primary.scan(ctx, tx) }); err != nil {
			return postgresError(err)
		}
	}
	return postgresError(p.Reader.within(ctx, func(tx pgx.Tx) error {
		if p.Reader != p.Primary {
			if err := primary.awaitOn(ctx, tx); err != nil {
				return err
			}
		}
		var standby bool
		// With fewer digits, two different floats could print alike.
		err := tx.QueryRow(ctx, `SELECT pg_is_in_recovery(), set_config('statement_timeout', $1, true), set_config('extra_float_digits', '3', true)`,
			Timeout(ctx)).Scan(&standby, nil, nil)
		switch {
		case err != nil:
			return err
		case standby && p.Reader == p.Primary:
			return notPrimary()
		default:
			return look(tx)
		}
	}))
}

// Timeout is a value for the server's timeouts that ends work just
// before ctx does, so that the server is the one to say what became of it.
func Timeout(ctx context.Context) string {
	deadline, ok := ctx.Deadline()
	if !ok {
		return "0"
	}
	return fmt.Sprint(min(max(time.Until(deadline).Milliseconds()*9/10, 1), 1<<31-1))
}

// Querier is a pool or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// server is who a server is, how far it has got, and how it reads dates.
type server struct {
	database, started string
	standby           bool
	// position is in bytes of write-ahead log: flushed on a primary, replayed on a standby.
	position                           int64
	timeZone, dateStyle, intervalStyle string
}

func (s *server) scan(ctx context.Context, from Querier) error {
	return from.QueryRow(ctx, `
		SELECT (SELECT system_identifier FROM pg_control_system()) || '/' || current_database(),
			extract(epoch FROM pg_postmaster_start_time())::text, pg_is_in_recovery(),
			(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0')::bigint,
			current_setting('TimeZone'), current_setting('DateStyle'), current_setting('IntervalStyle')`,
	).Scan(&s.database, &s.started, &s.standby, &s.position, &s.timeZone, &s.dateStyle, &s.intervalStyle)
}

// awaitOn waits until the reader has replayed all that the primary s had
// committed. The position is taken for each read and not from a write's reply,
// because the reply may be lost.
func (s server) awaitOn(ctx context.Context, tx pgx.Tx) error {
	giveUp := time.Now().Add(time.Minute)
	if deadline, ok := ctx.Deadline(); ok {
		giveUp = time.Now().Add(time.Until(deadline) / 2)
	}
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		var reader server
		switch err := reader.scan(ctx, tx); {
		case err != nil:
			return err
		case s.standby:
			return notPrimary()
		case reader.database != s.database || !reader.standby && reader.started != s.started:
			return evidence.Errorf(evidence.Denied, "other_database", "read_url reaches neither the database of url nor a physical standby of it")
		case !reader.standby || reader.position >= s.position:
			// A time without a zone must mean to the reader what it meant to the writer.
			_, err := tx.Exec(ctx, `SELECT set_config('TimeZone', $1, true), set_config('DateStyle', $2, true), set_config('IntervalStyle', $3, true)`,
				s.timeZone, s.dateStyle, s.intervalStyle)
			return err
		case time.Now().After(giveUp):
			return evidence.Errorf(evidence.Throttled, "replica_lag", "the standby at read_url is %d bytes of log behind the primary", s.position-reader.position)
		}
		time.Sleep(pause)
	}
}

func notPrimary() error {
	return evidence.Errorf(evidence.Denied, "not_primary", "url reaches a standby, and nothing says how far behind that is; give the primary as url and the standby as read_url")
}

// postgresError gives an error from the server its kind, with the SQLSTATE as its code.
func postgresError(err error) error {
	if refusal := Refusal(err); refusal != nil {
		return refusal
	}
	return err
}

// Refusal returns the kind and code of an error, or nil if they are not
// known. It leaves out the server's detail, which can quote a whole row.
func Refusal(err error) *evidence.Error {
	if known, ok := errors.AsType[*evidence.Error](err); ok {
		return known
	}
	failed, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return nil
	}
	in := func(prefixes ...string) bool {
		for _, prefix := range prefixes {
			if strings.HasPrefix(failed.Code, prefix) {
				return true
			}
		}
		return false
	}
	kind := evidence.Invalid
	switch {
	case in("28", "3D", "42501"): // authorization, no such database, privilege
		kind = evidence.Denied
	case in("08", "25P03", "40", "53", "55P03", "57", "58", "XX"): // connection, rollback, resources, lock, shutdown, system
		kind = evidence.Throttled
	}
	return evidence.Errorf(kind, failed.Code, "%s", failed.Message)
}
