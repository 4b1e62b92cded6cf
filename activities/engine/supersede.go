package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// predecessors are the earlier writes of a task that one about to be sent may supersede.
type predecessors struct {
	reach ledger.Reach
	// held says of each that was verified, by its vendor key, whether it held just now.
	held map[string]bool
}

// allHeld reports whether there are any, and none had changed.
func (p predecessors) allHeld() bool {
	return len(p.held) > 0 && !slices.Contains(slices.Collect(maps.Values(p.held)), false)
}

// predecessorPause is how long a write waits before it looks at its predecessors again.
const predecessorPause = task.Duration(500 * time.Millisecond)

func putOff(format string, args ...any) error {
	return refusalError{wire.Refusal{RetryAfter: predecessorPause, Waiting: fmt.Sprintf(format, args...)}}
}

// readPredecessors reads the writes that this one may supersede, until the deadline. Once
// it is sent, nothing could show a change that somebody else had made to them.
func (a *Activities) readPredecessors(ctx context.Context, c *claim, deadline time.Time) error {
	reach := reachOf(c.op.Operation, c.op.Traits, c.aim, expr.Scope{Args: c.args, Observed: c.prior.Observed})
	if c.Basis != rules.BasisNoEffect || c.Role == wire.RoleNotify || reach.IsEmpty() {
		return nil
	}
	c.predecessors = predecessors{reach: reach, held: map[string]bool{}}
	var writes []*ledger.Write
	err := a.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		writes, err = tx.OpenWrites(c.Ref, reach)
		return cmp.Or(err, c.awaitOtherItems(tx, writes))
	})
	if err != nil {
		return err
	}
	reading, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	mark := c.run + " " + c.Key.String()
	var fresh []*ledger.Write
	for _, w := range writes {
		if w.Proof == nil {
			continue
		}
		held := w.HeldFor == mark
		if !held {
			held, err = a.stillHolds(reading, w)
		}
		if unread, _ := errors.AsType[refusalError](err); unread.Stop != nil && len(fresh) > 0 {
			// They are more than one try has time for, or than the target allows at once. After any other wait, all are read again.
			return cmp.Or(a.markHeld(ctx, c.Caller, fresh, mark), putOff("the writes that it supersedes to be read"))
		} else if err != nil {
			return err
		}
		c.predecessors.held[w.VendorKey()] = held
		if held && w.HeldFor != mark {
			fresh = append(fresh, w)
		}
	}
	return nil
}

// stillHolds reports whether a write is as the task left it. Its error is a refusal if that cannot be said yet.
func (a *Activities) stillHolds(ctx context.Context, w *ledger.Write) (bool, error) {
	if w.Tally().OnlyOrdered() {
		return false, nil // It may never have been sent, so a completion can rest on it only while it shows.
	}
	lookup, err := a.Lookup(context.WithoutCancel(ctx), w)
	if err != nil {
		return false, err
	}
	switch f := a.registry.Observe(ctx, lookup); {
	case f.Verdict == task.VerdictMatched, Differs(f) && w.Successors.Behind(f) != nil:
		return true, nil
	case w.Change(f).Allowed():
		return false, nil
	case f.Verdict == task.VerdictUnreadable, f.Verdict == task.VerdictPending:
		return false, refuseWhileUnreadable("it would supersede "+w.Key.Step+", which must be read first", f, f.Denied)
	case rules.MayLag(a.now().Sub(w.Proof.At), w.Settle.Std()):
		return false, putOff("%s to read back as it did", w.Key.Step)
	default:
		return false, nil
	}
}

func (a *Activities) markHeld(ctx context.Context, c Caller, writes []*ledger.Write, mark string) error {
	return a.Update(ctx, c, func(tx *ledger.Tx, _ *ledger.Task) error {
		for _, read := range writes {
			w, err := tx.Latest(read)
			if err != nil {
				return err
			}
			w.HeldFor = mark
			if err := tx.PutWrite(w); err != nil {
				return err
			}
		}
		return nil
	})
}

// awaitOtherItems has the items of a loop write to one target in turn, so that it is known which came last.
func (c *claim) awaitOtherItems(tx *ledger.Tx, writes []*ledger.Write) error {
	item := wire.Item(c.Key.Step)
	for _, w := range writes {
		if other := wire.Item(w.Key.Step); other != item && wire.Root(other) == wire.Root(item) && w.InFlight(tx.Now()) {
			return waitFor(w, tx.Now(), w.Key.Step+", which has the same target")
		}
	}
	return nil
}

// follows gives the vendor keys of the writes that this one supersedes once it is verified.
func (c *claim) follows(tx *ledger.Tx) (keys []string, err error) {
	writes, err := tx.OpenWrites(c.Ref, c.predecessors.reach)
	if err := cmp.Or(err, c.awaitOtherItems(tx, writes)); err != nil {
		return nil, err
	}
	for _, w := range writes {
		repaired, err := repairs(tx, c.Key, w)
		if err != nil {
			return nil, err
		}
		switch held, read := c.predecessors.held[w.VendorKey()]; {
		case held, repaired:
			keys = append(keys, w.VendorKey())
		case w.Proof != nil && !read:
			return nil, putOff("%s, which has the same target", w.Key.Step)
		}
	}
	return keys, nil
}

// repairs reports whether w left a wrong value, and a write under key is a further call of the same agent.
func repairs(tx *ledger.Tx, key task.Key, w *ledger.Write) (bool, error) {
	root := wire.Root(key.Step)
	leftWrong := w.Proof == nil && endedFailed(w) && w.Overwritable() && w.Role == wire.RoleStep
	if !leftWrong || key.Step == w.Key.Step || root != wire.Root(w.Key.Step) {
		return false, nil
	}
	contract, err := ledger.Contract.Get(tx, w.Ref())
	if err != nil {
		return false, err
	}
	step, _ := contract.Step(root)
	return step.Agent != nil, nil
}

// supersede notes, on each write that w follows, how much of it w decides now that it is verified.
func supersede(tx *ledger.Tx, w *ledger.Write) error {
	for _, key := range w.Follows {
		earlier, err := tx.Write(key)
		if err != nil {
			return err
		}
		earlier.Successors = earlier.Successors.With(rules.Supersedes(w.Aimed(), earlier.Aimed()))
		if err := tx.PutWrite(earlier); err != nil {
			return err
		}
	}
	w.Follows = nil
	return nil
}

// Differs reports whether a read found another value, or nothing.
func Differs(f task.Finding) bool {
	return !f.Void && (f.Verdict == task.VerdictMismatch || f.Verdict == task.VerdictAbsent)
}

// changeOf is the change that the latest read found in a verified write, or nil.
func changeOf(w *ledger.Write) *wire.Change {
	if w.Proof == nil || w.Doubt == nil {
		return nil
	}
	change := &wire.Change{Allowed: w.Change(*w.Doubt).Allowed()}
	if by := w.Successors.Behind(*w.Doubt); change.Allowed && by != nil {
		change.By = by[len(by)-1].Step
		for _, key := range by {
			if ending := wire.EndingOf(key.Step); ending != "" && ending != task.StatusCompleted && !w.Transient && w.Role == wire.RoleStep {
				change.Withdrawals = append(change.Withdrawals, key)
			}
		}
	}
	if !change.Allowed && !Differs(*w.Doubt) {
		return nil
	}
	return change
}
