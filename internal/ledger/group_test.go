package ledger

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Updates that come together share a commit. Each must still be stored, as
// another connection sees it, exactly if it returned nil, and by then.
func TestUpdatesThatComeTogetherKeepTheirOwnResults(t *testing.T) {
	t.Parallel()
	l, err := Open(t.Context(), filepath.Join(t.TempDir(), "ledger.db"))
	require.NoError(t, err)
	defer func() { require.NoError(t, l.Close()) }()
	refused := errors.New("refused")

	const updates = 300
	results, looks := make([]error, updates), make([]error, updates)
	var all sync.WaitGroup
	for i := range updates {
		all.Go(func() {
			row := &Task{Ref: Ref{Namespace: "default", ID: fmt.Sprint(i)}}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			results[i] = l.Update(ctx, func(tx *Tx) error {
				err := tx.AddTask(row)
				switch i % 5 {
				case 1:
					return refused
				case 2:
					return tx.AddTask(row)
				case 3:
					cancel()
					return tx.PutTask(row)
				case 4:
					panic("a bug")
				default:
					return err
				}
			})
			looks[i] = l.View(t.Context(), func(tx *Tx) error { _, err := tx.Task(row.Ref); return err })
		})
	}
	all.Wait()
	for i := range updates {
		switch i % 5 {
		case 1:
			require.ErrorIs(t, results[i], refused)
			require.ErrorIs(t, looks[i], ErrNotFound)
		case 2:
			require.ErrorContains(t, results[i], "UNIQUE")
			require.ErrorIs(t, looks[i], ErrNotFound)
		case 4:
			require.ErrorContains(t, results[i], "panicked: a bug")
			require.ErrorIs(t, looks[i], ErrNotFound)
		default:
			require.NoError(t, errors.Join(results[i], looks[i]))
		}
	}
}
