package engine

import (
	"context"
	"slices"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// unseenMatches are writes that an earlier run sent and never saw, and that have matched now.
type unseenMatches []*reread

// findUnseen looks for the later writes that may have changed those of a page. A run that ended
// before it saw one would otherwise leave its own work to be taken for a colleague's.
func (a *Activities) findUnseen(ctx context.Context, page []*reread, stamps wire.Stamps) (unseenMatches, error) {
	changed := slices.DeleteFunc(slices.Clone(page), func(r *reread) bool {
		return !r.read || !differs(r.finding) || r.write.Proof == nil || r.write.Target == "" || r.write.Seq >= stamps.EarlierSeq
	})
	if len(changed) == 0 {
		return nil, nil
	}
	var unseen unseenMatches
	err := a.ledger.View(ctx, func(tx *ledger.Tx) error {
		writes, err := tx.Unseen(changed[0].write.Ref(), stamps.EarlierSeq)
		for _, later := range writes {
			if slices.ContainsFunc(changed, func(r *reread) bool {
				return r.write.Seq < later.Seq && r.write.Target == later.Target && r.write.Connection() == later.Connection()
			}) {
				unseen = append(unseen, &reread{write: later})
			}
		}
		return err
	})
	if err == nil {
		_, err = a.readPage(ctx, unseen)
	}
	return slices.DeleteFunc(unseen, func(r *reread) bool { return r.finding.Verdict != task.VerdictMatched }), err
}

// keep stores the matches. It must come before the findings that they may explain.
func (u unseenMatches) keep(k findings) error {
	for _, r := range u {
		if _, err := k.keep(r.write, r.finding); err != nil {
			return err
		}
	}
	return nil
}
