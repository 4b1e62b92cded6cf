package settings

import (
	"context"
	"errors"

	"github.com/readback/readback/internal/ledger"
)

// ledgerVault is the location of a ledger, which it opens only while a credential
// is renewed. So a command that needs no ledger otherwise loses no rotated token.
type ledgerVault string

func (v ledgerVault) Exchange(ctx context.Context, name string, renew func(stored string) (string, error)) error {
	opened, err := ledger.Open(ctx, string(v))
	if err != nil {
		return err
	}
	return errors.Join(opened.Exchange(ctx, name, renew), opened.Close())
}
