package ledger

import (
	"context"
	"errors"
	"time"
)

// vaultHold outlasts a renewal, and is how long a worker that dies in one keeps the others waiting.
const vaultHold = 45 * time.Second

// Exchange stores what renew makes of a named value, which is empty at first.
// One renew runs at a time for a name, outside any transaction. If it fails, the value stays.
func (l *Ledger) Exchange(ctx context.Context, name string, renew func(stored string) (string, error)) error {
	stored, err := l.hold(ctx, name)
	for errors.Is(err, ErrNotFound) {
		select {
		case <-ctx.Done():
			return failure(ctx.Err())
		case <-time.After(100 * time.Millisecond):
			stored, err = l.hold(ctx, name)
		}
	}
	if err != nil {
		return err
	}
	renewed, failed := renew(stored)
	if failed != nil {
		renewed = stored
	}
	// The old value may be spent by now, so a caller that has given up must not lose the new one.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), vaultHold)
	defer cancel()
	return errors.Join(failed, l.Update(ctx, func(tx *Tx) error {
		return tx.exec(`UPDATE vault SET value = $2, held_until = 0 WHERE name = $1`, name, renewed)
	}))
}

// hold gives [ErrNotFound] while another has the value.
func (l *Ledger) hold(ctx context.Context, name string) (stored string, err error) {
	err = l.Update(ctx, func(tx *Tx) error {
		stored, err = scalar[string](tx, `INSERT INTO vault (name, value, held_until) VALUES ($1, '', $2)
			ON CONFLICT (name) DO UPDATE SET held_until = $2 WHERE vault.held_until < $3 RETURNING value`,
			name, micros(tx.Now().Add(vaultHold)), micros(tx.Now()))
		return err
	})
	return stored, err
}
