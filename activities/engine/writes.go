package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/secret"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// loadWrite reads a write, or starts one. A new one moves the task's Seq on.
func loadWrite(tx *ledger.Tx, t *ledger.Task, key task.Key) (*ledger.Write, error) {
	w, err := tx.Write(ledger.VendorKey(t.Namespace, key))
	if !errors.Is(err, ledger.ErrNotFound) {
		return w, err
	}
	t.Seq++
	w = &ledger.Write{Namespace: t.Namespace, Key: key, Seq: t.Seq, State: ledger.WriteUnproven}
	if key.Index > 0 {
		key.Index--
		earlier, err := tx.Write(ledger.VendorKey(t.Namespace, key))
		if err != nil {
			return nil, err
		}
		w.EarlierAttempts = attempts(earlier)
	}
	return w, nil
}

// retireEarlier gives up the keys that a step had before this one. Only a ledger that was restored has not done so already.
func retireEarlier(tx *ledger.Tx, t *ledger.Task, key task.Key) error {
	for index := range key.Index {
		w, err := loadWrite(tx, t, task.Key{Task: key.Task, Step: key.Step, Index: index})
		if err == nil && w.State != ledger.WriteRetired {
			w.Become(ledger.WriteRetired)
			err = putWrite(tx, t, w)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func attempts(w *ledger.Write) int { return w.EarlierAttempts + w.Tally().Attempts }

// putWrite stores a write, and its task if that changes what it has spent.
func putWrite(tx *ledger.Tx, t *ledger.Task, w *ledger.Write) error {
	if charge(t, w) {
		if err := tx.PutTask(t); err != nil {
			return err
		}
	}
	return tx.PutWrite(w)
}

// spends reports whether a write counts against the money budget. An undo does
// not: a spent budget must never keep money from going back.
func spends(w *ledger.Write) bool {
	return w.Traits.Money && w.Role != wire.RoleUndo && w.Adopted == nil
}

// charge counts a write's money as spent for as long as it may have moved, and
// reports whether that changed the task.
func charge(t *ledger.Task, w *ledger.Write) bool {
	due := spends(w) && w.Counts()
	if due == w.Charged {
		return false
	}
	if t.Spent.Money == nil {
		t.Spent.Money = map[string]int64{}
	}
	w.Charged = due
	if due {
		t.Spent.Money[w.Money.Currency] = addMoney(t.Spent.Money[w.Money.Currency], w.Money.Amount)
	} else {
		t.Spent.Money[w.Money.Currency] -= w.Money.Amount
	}
	return true
}

func (a *Activities) stateOf(t *ledger.Task, w *ledger.Write) wire.State {
	state := wire.State{
		Traits: w.Traits, Tally: w.Tally(), Attempts: attempts(w), Resolution: w.Resolution, Money: t.Spent.Money,
		Proven: w.Proof != nil, Stands: w.Stands(), PriorUnread: w.Traits.Sets && w.Prior == "", Undone: w.State == ledger.WriteUndone, IdleUndo: w.IdleUndo,
	}
	finding := w.Finding()
	state.AlreadySo, state.Repaired, state.Change = w.TrueWithoutIt() || finding.Code == string(task.CodeAlreadySo), w.State == ledger.WriteRepaired, changeOf(w)
	state.Finding, state.Stored = a.forHistory(w.Operation, finding)
	// Later steps see the read that they were built on, which only the ledger has.
	state.Stored = state.Stored || w.Seen != nil || w.Proof != nil && w.Doubt != nil
	if op, _ := a.registry.Operation(w.Operation); len(op.Hide) > 0 {
		ref := cmp.Or(finding.Ref, state.Tally.Last.Ref)
		if shown := secret.HiddenIn(op.Hide, w.Args).Text(ref); shown != ref {
			state.ShownRef = shown
		}
	}
	if w.Adopted != nil {
		state.AdoptedFrom = w.Adopted.Key.String()
	}
	if finding.Verdict != task.VerdictMatched && w.Tally().Sends > 0 {
		state.Args, state.TargetKey = a.ShownArgs(w), w.VendorKey()
	}
	return state
}

// ShownArgs are a write's arguments as a record may show them.
func (a *Activities) ShownArgs(w *ledger.Write) task.Value {
	op, _ := a.registry.Operation(w.Operation)
	return w.Args.Mask(op.Hide).Clip(wire.MaxShown / 2)
}

// forHistory shortens a finding, and reports whether Observed lost anything.
func (a *Activities) forHistory(operation string, f task.Finding) (task.Finding, bool) {
	op, _ := a.registry.Operation(operation)
	short := wire.Shown(f, op.Hide)
	if f.Observed.Size() > wire.MaxInline {
		return short, true
	}
	short.Observed = f.Observed
	return short, false
}

func (a *Activities) recall(ctx context.Context, c Caller, in wire.RecallInput) (out wire.Recalled, err error) {
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		t, err := c.Current(tx)
		if err != nil {
			return err
		}
		w, err := ledger.Optional(tx.LatestWrite(c.Ref, in.Step))
		if in.AnyEnding && err == nil && (w == nil || !w.Stands() && w.Proof == nil) {
			var moved *ledger.Write
			moved, err = movedInFinally(tx, c.Ref, in.Step)
			if moved != nil {
				out = wire.Recalled{Step: moved.Key.Step, Index: moved.Key.Index, Attempts: attempts(moved), Tally: moved.Tally(), EarlierSends: earlierSends(t, moved), Spec: &moved.Spec}
				return nil
			}
		}
		switch {
		case w == nil:
		case w.State == ledger.WriteRetired:
			out = wire.Recalled{Index: w.Key.Index + 1, Attempts: attempts(w)}
		default:
			out = wire.Recalled{Index: w.Key.Index, Attempts: attempts(w), Tally: w.Tally(), EarlierSends: earlierSends(t, w)}
			if out.Tally.Sends > 0 || w.Adopted != nil && w.Proof != nil {
				out.Spec = &w.Spec
			}
		}
		return err
	})
	return out, err
}

// earlierSends counts the requests that left before the task's current run was started.
func earlierSends(t *ledger.Task, w *ledger.Write) (count int) {
	for _, send := range w.Sends {
		if send.Reply.Class != task.ReplyVoid && send.ClaimedAt.Before(t.RunStartedAt) {
			count++
		}
	}
	return count
}

// movedInFinally finds the money that a finally step has moved for another ending, or nil.
func movedInFinally(tx *ledger.Tx, ref ledger.Ref, step string) (*ledger.Write, error) {
	writes, err := tx.FinallyWrites(ref)
	for _, w := range writes {
		if w.Traits.Money && w.Key.Step != step && wire.Root(w.Key.Step) == wire.Root(step) {
			return w, nil
		}
	}
	return nil, err
}

func (a *Activities) endWrite(ctx context.Context, c Caller, in wire.EndInput) (state wire.State, err error) {
	err = a.Update(ctx, c, func(tx *ledger.Tx, t *ledger.Task) error {
		w, err := tx.Write(ledger.VendorKey(c.Namespace, in.Key))
		if err != nil {
			return err
		}
		if in.Outcome != nil && w.Ended == nil && failedVerification(w, *in.Outcome) {
			if err := a.countFailure(tx, w.Connection()); err != nil {
				return err
			}
		}
		w.Ended = in.Outcome
		switch {
		case in.Outcome == nil:
			w.Become(ledger.WriteRetired)
		case in.LeftNoEffect && w.Proof == nil:
			w.Become(ledger.WriteNoEffect)
		case w.State == ledger.WriteNoEffect:
			w.Become(ledger.WriteUnproven)
		}
		err = errors.Join(putWrite(tx, t, w), noteForWatch(tx, w))
		state = a.stateOf(t, w)
		return err
	})
	return state, err
}

// failedVerification reports whether a write speaks against its connection. A
// refusal, a tool's own error, a decline and a slow payment are a healthy target at work.
func failedVerification(w *ledger.Write, ending task.Outcome) bool {
	f := w.Finding()
	if f.Verdict == task.VerdictUnverified || ending.Status == task.StatusUnverified {
		return false
	}
	return w.Proof == nil && !w.Tally().NoEffect() && !w.Tally().ToolFailed() && !f.Void && f.Verdict != task.VerdictPending && f.Code != string(task.CodeAlreadySo)
}

func (a *Activities) countFailure(tx *ledger.Tx, connection string) error {
	failures, err := tx.CountFailure(connection)
	if err != nil || failures < a.options.Breaker.Failures {
		return err
	}
	return tx.OpenCircuit(connection, a.now().Add(a.options.Breaker.Cooldown))
}

// TaskOfKey finds the task that gave a target this key.
func (a *Activities) TaskOfKey(ctx context.Context, vendorKey string) (namespace, taskID string, err error) {
	if !ledger.Storable(vendorKey) {
		return "", "", ledger.ErrNotFound
	}
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		w, err := tx.Write(vendorKey)
		if err == nil {
			namespace, taskID = w.Namespace, w.Key.Task
		}
		return err
	})
	return namespace, taskID, err
}
