package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Pool is a pool of connections that begins only read-only transactions.
type Pool struct {
	// begin hides the pool even from the rest of this package.
	begin func(context.Context) (pgx.Tx, error)
}

// ReadOnly narrows a pool to reading. The caller still closes it.
func ReadOnly(pool *pgxpool.Pool) *Pool {
	return &Pool{begin: func(ctx context.Context) (pgx.Tx, error) {
		// Under READ COMMITTED, statements after a wait for a standby see what was replayed during it.
		return pool.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted, AccessMode: pgx.ReadOnly})
	}}
}

// within runs look in a transaction that is then rolled back.
func (p *Pool) within(ctx context.Context, look func(pgx.Tx) error) error {
	tx, err := p.begin(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }() // the pool drops a connection that this fails on
	return look(tx)
}
