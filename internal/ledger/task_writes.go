package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/readback/readback/internal/wire"
)

// doubtful selects the writes that have or had an effect, and whose latest read did not match.
const doubtful = `((stands = 1 OR proven = 1) AND verdict <> 'matched')`

// SelectWrites gives up to limit of a task's writes, in order.
func (tx *Tx) SelectWrites(ref Ref, in wire.RereadInput, limit int) ([]*Write, error) {
	stamp := micros(in.Stamp)
	var where string
	var args []any
	switch in.Select {
	case wire.SelectAll:
		where, args = `stamp < $5 OR seq <= $6 OR `+doubtful, []any{stamp, in.EarlierSeq}
	case wire.SelectProven:
		where, args = `proven = 1 AND (stamp < $5 OR verdict <> 'matched') AND ($6 = '' OR item = $6)`, []any{stamp, in.Item}
	case wire.SelectOvertaken:
		where, args = `verdict = 'matched' AND stands = 1 AND stamp < $5 AND (target <> '' OR adopted <> '')`, []any{stamp}
	case wire.SelectDoubtful:
		where = doubtful
	case wire.SelectLeftOver:
		where, args = `stamp < $5 OR seq <= $6 OR `+doubtful, []any{micros(in.Began), in.EarlierSeq}
	case wire.SelectTarget:
		writes, err := tx.withSuccessors(VendorKey(ref.Namespace, *in.Target))
		writes = slices.DeleteFunc(writes, func(w *Write) bool { return w.Seq <= in.After })
		return writes[:min(len(writes), limit)], err
	default:
		return nil, fmt.Errorf("ledger: there is no selection %q", in.Select)
	}
	return all[Write](tx, `SELECT body FROM writes WHERE namespace = $1 AND task = $2 AND seq > $3 AND retired = 0 AND role NOT IN ('', 'notify')
		AND (`+where+`) ORDER BY seq LIMIT $4`, append([]any{ref.Namespace, ref.ID, in.After, limit}, args...)...)
}

// Unsettled reads the writes of a task's steps that are doubtful, or were last read before a stamp.
func (tx *Tx) Unsettled(ref Ref, before time.Time) ([]*Write, error) {
	return all[Write](tx, `SELECT body FROM writes WHERE namespace = $1 AND task = $2 AND role = 'step' AND retired = 0
		AND (proven = 1 AND stamp < $3 OR `+doubtful+`)`, ref.Namespace, ref.ID, micros(before))
}

// ProvenSteps names the steps whose write has matched.
func (tx *Tx) ProvenSteps(ref Ref) ([]string, error) {
	return column[string](tx, `SELECT step FROM writes WHERE namespace = $1 AND task = $2 AND role = 'step' AND retired = 0 AND proven = 1`, ref.Namespace, ref.ID)
}

// ClaimedSteps names the steps and finally steps that have a claim.
func (tx *Tx) ClaimedSteps(ref Ref) ([]string, error) {
	return column[string](tx, `SELECT DISTINCT step FROM writes WHERE namespace = $1 AND task = $2 AND role IN ('step', 'finally')`, ref.Namespace, ref.ID)
}

// LastStamp is the latest stamp on a task's writes.
func (tx *Tx) LastStamp(ref Ref) (time.Time, error) {
	stamp, err := scalar[int64](tx, `SELECT coalesce(max(stamp), 0) FROM writes WHERE namespace = $1 AND task = $2`, ref.Namespace, ref.ID)
	return time.UnixMicro(stamp).UTC(), err
}

// LastUndoable reads the latest verified write that has an undo and still
// stands, among those whose Seq lies between after and before.
func (tx *Tx) LastUndoable(ref Ref, after, before int64) (*Write, error) {
	return one[Write](tx, `SELECT body FROM writes WHERE namespace = $1 AND task = $2 AND seq > $3 AND seq < $4 AND undoable = 1
		ORDER BY seq DESC LIMIT 1`, ref.Namespace, ref.ID, after, before)
}

// WrittenSince reports whether a write that was claimed after seq has matched,
// may stand, or will be sent again as it was decided. With an item, only that item's writes count.
func (tx *Tx) WrittenSince(ref Ref, item string, seq int64, finallyToo bool) (bool, error) {
	return tx.anyWritten(standsOrMatched, claimedSince, ref.Namespace, ref.ID, seq, item, flag(finallyToo))
}

// ChangedSince is [Tx.WrittenSince] without the writes that matched although every request was refused.
func (tx *Tx) ChangedSince(ref Ref, item string, seq int64) (bool, error) {
	return tx.anyWritten(`stands = 1`, claimedSince, ref.Namespace, ref.ID, seq, item, flag(true))
}

const (
	standsOrMatched = `(stands = 1 OR proven = 1)`
	claimedSince    = `seq > $3 AND (role = 'step' OR $5 = 1 AND role = 'finally') AND ($4 = '' OR item = $4)`
)

// anyWritten looks among some writes of the task that $1 and $2 name for one that counts, or that a target has not refused.
func (tx *Tx) anyWritten(counts, among string, args ...any) (bool, error) {
	selected := ` FROM writes WHERE namespace = $1 AND task = $2 AND retired = 0 AND ` + among
	if stands, err := tx.exists(`SELECT 1`+selected+` AND `+counts+` LIMIT 1`, args...); stands || err != nil {
		return stands, err
	}
	// One that was accepted and never found keeps its key and its arguments.
	rest, err := all[Write](tx, `SELECT body`+selected, args...)
	return slices.ContainsFunc(rest, func(w *Write) bool { return !w.Tally().NoEffect() && !w.Finding().Void }), err
}

// FinallyWrites reads those of a task that have matched or may stand.
func (tx *Tx) FinallyWrites(ref Ref) ([]*Write, error) {
	return all[Write](tx, `SELECT body FROM writes WHERE namespace = $1 AND task = $2 AND role = 'finally' AND retired = 0 AND (stands = 1 OR proven = 1)
		ORDER BY seq`, ref.Namespace, ref.ID)
}

// Superseded reports whether a later write of the same task may have overwritten w.
func (tx *Tx) Superseded(w *Write) (bool, error) {
	return tx.exists(`SELECT 1 FROM writes WHERE target <> '' AND target = $1 AND namespace = $2 AND task = $3 AND seq > $4 AND stands = 1 LIMIT 1`,
		w.targetDigest(), w.Namespace, w.Key.Task, w.Seq)
}

// Unseen reads those of a task's writes that may have had an effect, and have never matched.
func (tx *Tx) Unseen(ref Ref) ([]*Write, error) {
	return all[Write](tx, `SELECT body FROM writes WHERE namespace = $1 AND task = $2 AND proven = 0 AND stands = 1 ORDER BY seq`, ref.Namespace, ref.ID)
}
