package engine

import (
	"cmp"
	"context"
	"math"
	"strings"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

func (a *Activities) nextUndo(ctx context.Context, c Caller, in wire.UndoInput) (next *wire.Undoable, err error) {
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		t, err := c.Current(tx)
		if err != nil {
			return err
		}
		w, err := ledger.Optional(tx.LastUndoable(c.Ref, t.CompletedSeq, cmp.Or(in.Before, math.MaxInt64)))
		if w == nil {
			return err
		}
		next = &wire.Undoable{Key: w.Key, Seq: w.Seq, Scope: w.Scope, Step: task.Step{
			Action: w.Undo.Action, With: w.Undo.With, Approve: w.Undo.Approve, Verify: w.Undo.Verify, Timeout: w.Timeout, Settle: &w.Settle,
		}}
		id := strings.TrimPrefix(w.Key.Step, wire.Item(w.Key.Step)+".")
		next.Scope.Local = map[string]expr.Result{id: {Stored: w.Key.Step}}
		return nil
	})
	return next, err
}

// undoable locks the write that an undo compensates for, and refuses the undo
// unless that effect is the task's alone and as the task left it.
func undoable(tx *ledger.Tx, t *ledger.Task, key task.Key) (*ledger.Write, error) {
	original, err := tx.LockWrite(ledger.VendorKey(t.Namespace, key))
	if err != nil {
		return nil, err
	}
	if original.TrueWithoutIt() || original.Seq <= t.CompletedSeq {
		return nil, refuse(task.StatusFailed, task.CodeChangedSince, "not sent, because %s was so already or is part of a completion", key.Step)
	}
	if original.State == ledger.WriteUnattributed {
		return nil, refuse(task.StatusFailed, task.CodeUnproven, "not sent, because the reply to %s was lost, and what is there may be somebody else's work", key.Step)
	}
	if adopter, err := ledger.Optional(tx.Adopter(original)); err != nil {
		return nil, err
	} else if adopter != nil {
		return nil, refuse(task.StatusFailed, task.CodeAdopted, "not sent, because %s relies on the same effect", adopter.Key)
	}
	return original, asTheTaskLeftIt(tx, original)
}

// asTheTaskLeftIt fails unless a write's latest read matched, or all that
// differs is decided by later writes which are as the task left them in turn.
// To put a value back would overwrite those writes, so they must have been undone.
// To remove what was created takes them along.
func asTheTaskLeftIt(tx *ledger.Tx, original *ledger.Write) error {
	seen := map[string]bool{original.VendorKey(): true}
	for due := []*ledger.Write{original}; len(due) > 0; due = due[1:] {
		var next []string
		switch w, change := due[0], changeOf(due[0]); {
		case w.State == ledger.WriteUndone && w.UndoKey != "":
			next = append(next, w.UndoKey)
		case w.State == ledger.WriteUndone, w.Doubt == nil:
		case change == nil || change.By == "":
			return refuse(task.StatusFailed, task.CodeChangedSince, "not sent, because the effect is no longer as the task left it: %s reads back as %s", w.Key.Step, w.Doubt.Verdict)
		default:
			for _, key := range w.Successors.Behind(*w.Doubt) {
				next = append(next, ledger.VendorKey(w.Namespace, key))
			}
		}
		for _, key := range next {
			if seen[key] {
				continue
			}
			w, err := tx.Write(key)
			if err != nil {
				return err
			}
			if original.Traits.Sets && w.State != ledger.WriteUndone && w.Undoes == nil {
				return refuse(task.StatusFailed, task.CodeChangedSince, "not sent, because it would overwrite %s, which has not been undone; give that step an undo too", w.Key.Step)
			}
			due, seen[key] = append(due, w), true
		}
	}
	return nil
}

// mustEndOriginal reports whether a write has to stop reading back once an undo that sets or deletes has matched.
// It need not if the undo supersedes it, or may have changed what it created, as by closing a ticket.
func mustEndOriginal(undo, original *ledger.Write, match task.Finding) bool {
	aimed := undo.Aimed()
	aimed.Expected = match.Expected
	made, changed := original.Aim.Target, undo.Aim.Target
	switch {
	case undo.Connection() != original.Connection():
		return true
	case rules.Supersedes(aimed, original.Aimed()).Whole:
		return false
	default:
		return original.Traits.Sets || undo.Traits.Deletes || len(made) > 0 && len(changed) > 0 && !made.Covers(changed) && !changed.Covers(made)
	}
}

// readOriginal adds to an undo's first match whether the write that it compensates for still holds.
// That shows nothing if the undo creates: a refund leaves its charge in place.
func (a *Activities) readOriginal(ctx context.Context, undo *ledger.Write, match task.Finding, phase Phase) (_ task.Finding, busy task.Duration, err error) {
	if match.Verdict != task.VerdictMatched || undo.Undoes == nil || undo.Proof != nil || undo.MatchedBefore || !undo.Traits.Sets {
		return match, 0, nil
	}
	var original *ledger.Write
	err = a.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		original, err = tx.Write(ledger.VendorKey(undo.Namespace, *undo.Undoes))
		return err
	})
	if err != nil || !mustEndOriginal(undo, original, match) {
		return match, 0, err
	}
	f, busy, err := a.readBack(ctx, original, phase)
	match.OriginalHolds = f.Verdict == task.VerdictMatched
	switch {
	case f.Verdict == task.VerdictUnreadable && !f.Hopeless:
		f.Message = original.Key.Step + " cannot be read after its undo: " + f.Message
		return f, busy, err
	case match.OriginalHolds && rules.MayLag(match.At.Sub(undo.Tally().EndedAt), undo.Settle.Std()):
		match.Verdict, match.Message = task.VerdictPending, original.Key.Step+" still reads back as it was written"
	}
	return match, busy, err
}

// markUndone follows an undo's first match. One that changed nothing has undone
// nothing, unless the undo of a later step had put the same value back.
func markUndone(tx *ledger.Tx, undo *ledger.Write, match task.Finding) error {
	if undo.Undoes == nil {
		return nil
	}
	original, err := tx.Write(ledger.VendorKey(undo.Namespace, *undo.Undoes))
	if err != nil {
		return err
	}
	overwritten := original.Traits.Sets && original.Successors.Whole() && original.Doubt != nil && Differs(*original.Doubt)
	undo.IdleUndo = match.OriginalHolds || undo.State == ledger.WriteAlreadySo && !overwritten
	if undo.IdleUndo {
		return nil
	}
	original.Become(ledger.WriteUndone)
	return tx.PutWrite(original)
}
