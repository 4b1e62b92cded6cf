package ledger

import (
	"github.com/readback/readback/internal/wire"
)

// DueWrites gives up to limit of a task's writes, in order, that engine 1 asks for.
func (tx *Tx) DueWrites(ref Ref, due wire.ListInput, limit int) ([]*Write, error) {
	return all[Write](tx, `SELECT state FROM writes
		WHERE namespace = $1 AND task = $2 AND seq > $3 AND retired = 0 AND role NOT IN ('', 'notify') AND proven >= $4
			AND (era < $5 OR $6 = 1 AND stands = 1 AND verdict <> 'matched')
		ORDER BY seq LIMIT $7`, ref.Namespace, ref.ID, due.After, flag(due.OnlyProven), micros(due.Stamp), flag(due.Doubtful), limit)
}

// Superseded reports whether a later write of the same task may have overwritten w.
func (tx *Tx) Superseded(w *Write) (bool, error) {
	if w.Target == "" {
		return false, nil
	}
	return tx.exists(`SELECT 1 FROM writes WHERE target <> '' AND target = $1 AND namespace = $2 AND task = $3 AND seq > $4 AND stands = 1 LIMIT 1`,
		w.targetDigest(), w.Namespace, w.Key.Task, w.Seq)
}

// FillColumns stores a task's writes again, which gives those of schema version 1 the later columns.
func (tx *Tx) FillColumns(ref Ref) error {
	return tx.storeAgain(`namespace = $2 AND task = $3`, ref.Namespace, ref.ID)
}

// fillAdoptions does so at once for the writes that other tasks must know of.
func (tx *Tx) fillAdoptions() error { return tx.storeAgain(`state LIKE '%"adopted":{%'`) }

func (tx *Tx) storeAgain(where string, args ...any) error {
	for after := ""; ; {
		page, err := all[Write](tx, `SELECT state FROM writes WHERE vendor_key > $1 AND `+where+` ORDER BY vendor_key LIMIT 500`, append([]any{after}, args...)...)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, w := range page {
			if err := tx.PutWrite(w); err != nil {
				return err
			}
			after = w.VendorKey()
		}
	}
}
