package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
)

// group is the updates of a SQLite ledger that share one commit, and so one
// sync to disk. Each has a savepoint, and can fail without the others.
type group struct {
	open *sql.Tx
	// ended is closed once err says what became of them.
	ended chan struct{}
	err   error
}

// updateInGroup makes its change, and goes to the back of the queue for the
// writer. Those ahead of it add their changes meanwhile, and whoever comes round
// first commits them all. So nothing waits for company, and nothing returns
// before it is durable: not even an error, which may rest on another's change.
func (l *Ledger) updateInGroup(ctx context.Context, change func(*Tx) error) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return failure(ctx.Err())
	}
	// To interrupt a statement would roll the whole group back.
	g, err := l.join(context.WithoutCancel(ctx), change)
	if g == nil {
		return err
	}
	select {
	case <-g.ended:
	case l.turn <- struct{}{}:
		if l.group == g {
			l.endGroup(l.inPlace()) // The file may have gone during the wait for the writer.
		}
		<-l.turn
	}
	if g.err != nil {
		return g.err
	}
	return err
}

var errPanic = errors.New("ledger: an update in the same commit panicked")

// join runs a change in the open group, and gives up the turn. It returns the group that the result depends on, if any.
func (l *Ledger) join(ctx context.Context, change func(*Tx) error) (_ *group, err error) {
	defer func() { <-l.turn }()
	alone := l.group == nil
	if alone {
		open, err := l.writer.BeginTx(ctx, nil)
		if err != nil {
			return nil, failure(err)
		}
		l.group = &group{open: open, ended: make(chan struct{})}
	}
	g, broken := l.group, errPanic
	defer func() {
		if broken != nil {
			l.endGroup(broken)
		}
	}()
	tx := &Tx{ctx: ctx, db: g.open, Now: l.Now}
	if alone {
		broken = cmp.Or(change(tx), tx.failed) // It needs no savepoint.
		return g, nil
	}
	if err := tx.exec(`SAVEPOINT change`); err != nil {
		broken = err
		return g, nil
	}
	err = cmp.Or(change(tx), tx.failed)
	if broken, tx.failed = nil, nil; err != nil {
		// This fails if SQLite has rolled everything back, as it may when the disk is full.
		broken = tx.exec(`ROLLBACK TO change`)
	}
	if broken == nil {
		broken = tx.exec(`RELEASE change`)
	}
	return g, err
}

// endGroup commits the open group, or rolls it back for a reason.
func (l *Ledger) endGroup(reason error) {
	g := l.group
	if l.group, g.err = nil, reason; reason == nil {
		g.err = failure(g.open.Commit())
	} else {
		_ = g.open.Rollback() // It has failed already.
	}
	close(g.ended)
}
