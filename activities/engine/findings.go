package engine

import (
	"cmp"
	"errors"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// findingStore stores read-backs within one transaction, with all that follows from them.
type findingStore struct {
	*Activities
	tx     *ledger.Tx
	task   *ledger.Task
	stamps wire.Stamps
	// refresh lets later steps see a new match, unless a write rests on the old one.
	refresh bool
}

// keep stores what was found for a write as it was read, and returns the write as it is now.
func (k *findingStore) keep(read *ledger.Write, f task.Finding) (*ledger.Write, error) {
	w, err := k.tx.Latest(read)
	if err != nil {
		return nil, err
	}
	if len(w.Sends) != len(read.Sends) {
		return nil, errors.New("a send was claimed during the read, which is therefore out of date")
	}
	f, err = k.DiscountMatch(k.tx, w, f)
	if err == nil {
		f, err = creditCopy(k.tx, w, f)
	}
	if err != nil {
		return nil, err
	}
	switch f.Verdict {
	case "":
	case task.VerdictMatched:
		err = k.keepMatch(w, f)
	default:
		keepDoubt(w, f)
	}
	if err != nil {
		return nil, err
	}
	w.Stamp = k.stamps.Stamp
	return w, errors.Join(putWrite(k.tx, k.task, w), NoteStruck(k.tx, w.Ref(), w.Operation, f))
}

// KeepMatch stores a match that was read outside any run of the write's task, which must be locked.
func (a *Activities) KeepMatch(tx *ledger.Tx, t *ledger.Task, w *ledger.Write, f task.Finding) error {
	store := findingStore{Activities: a, tx: tx, task: t, stamps: wire.Stamps{Stamp: w.Stamp}}
	_, err := store.keep(w, f)
	return err
}

func (k *findingStore) keepMatch(w *ledger.Write, f task.Finding) error {
	credit, err := k.credit(k.tx, w)
	if err != nil {
		return err
	}
	w.Become(stateFor(w, credit))
	if w.Proof == nil {
		w.Proof = &f
		if w.Tally().NoEffect() && !w.MatchedBefore {
			w.Follows = nil // Whatever has changed them was not this write.
		}
		if err := errors.Join(k.completeAim(k.tx, w), supersede(k.tx, w), k.tx.CloseCircuit(w.Connection()), markUndone(k.tx, w, f), k.keepDraftProof(w, f)); err != nil {
			return err
		}
	} else if err := k.keepSeen(w, f); err != nil {
		return err
	}
	w.Proof, w.Doubt, w.Ended = &f, nil, nil
	return nil
}

func endedFailed(w *ledger.Write) bool { return w.Ended != nil && w.Ended.Status == task.StatusFailed }

// keepSeen holds on to the read that later steps have built on, when a new one differs from it.
func (k *findingStore) keepSeen(w *ledger.Write, f task.Finding) error {
	seen := cmp.Or(w.Seen, w.Proof)
	w.Seen = nil
	if seen.Observed == f.Observed && seen.Version == f.Version && seen.Ref == f.Ref {
		return nil
	}
	if k.refresh {
		if followed, err := k.tx.WrittenSince(w.Ref(), wire.Item(w.Key.Step), w.Seq, false); err != nil || !followed {
			return err
		}
	}
	w.Seen = seen
	return nil
}

func keepDoubt(w *ledger.Write, f task.Finding) {
	w.Doubt = &f
	// A trace that shows up late takes back the conclusion that there was none. A repair is worked out anew from each read.
	trace := w.Adopted == nil && f.Verdict != task.VerdictAbsent && f.Verdict != task.VerdictUnreadable && f.Verdict != task.VerdictUnverified && !f.Unchanged
	if w.State == ledger.WriteNoEffect && trace || w.State == ledger.WriteRepaired {
		w.Become(ledger.WriteUnproven)
	}
	switch {
	case w.Proof != nil && w.Change(f).Allowed():
		w.Ended = nil
	case w.Proof == nil && endedFailed(w) && w.Stands() && Differs(f) && w.Successors.Behind(f) != nil:
		w.Become(ledger.WriteRepaired)
	}
}
