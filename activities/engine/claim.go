package engine

import (
	"errors"
	"math"
	"time"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// claim is one send on its way to the ledger.
type claim struct {
	wire.WriteInput
	caller
	ruling
	breaker Breaker
	// prior and existing are what the target held just now.
	prior    string
	existing *task.Finding

	// send is the result. If it has its reply already, no request may leave.
	send task.Send
}

// foundFirst is the code of the reply that stands in for a request which the
// ledger knew nothing about.
const foundFirst = "found_before_send"

// take is the compare-and-set that allows one request. All of its checks and
// the claim commit together, or none does.
func (c *claim) take(tx *ledger.Tx, t *ledger.Task) error {
	w, err := loadWrite(tx, t, c.Key)
	if err != nil {
		return err
	}
	tally := w.Tally()
	c.send = task.Send{Number: c.Send, ClaimedAt: tx.Now(), Reply: task.Reply{Class: task.ReplyUnknown}}
	c.send.Deadline = c.send.ClaimedAt.Add(c.Timeout.Std())
	if err := c.checkTurn(t, w, tally); err != nil {
		return err
	}
	if tally.Sends == 0 {
		w.Spec, w.Traits, w.Target, w.Money = c.Spec, c.op.Traits, c.plan.Target, c.plan.Money
		w.Canonical = c.respelled()
	}
	w.Approvals, w.Ended, w.Clear, w.Word, w.Doubt = c.Approvals, nil, false, nil, nil
	if tally.NoEffect() {
		w.Prior = c.prior
	}

	if w.Adopted, err = c.holdOnce(tx, w); err != nil {
		return err
	}
	switch {
	case w.Adopted != nil:
		c.send.Reply, c.send.RepliedAt = task.Reply{Class: task.ReplyVoid, Code: "adopted", Message: w.Adopted.Key.String()}, c.send.ClaimedAt
	case c.existing != nil:
		c.send.Reply, c.send.RepliedAt = task.Reply{Class: task.ReplyReplayed, Code: foundFirst, Ref: c.existing.Ref}, c.send.ClaimedAt
	default:
		if err := errors.Join(c.checkMoney(t, w), c.checkRoom(tx, w), c.checkCircuit(tx, w, tally)); err != nil {
			return err
		}
	}

	w.Sends = append(w.Sends, c.send)
	t.Spent.Time = max(t.Spent.Time, c.Elapsed)
	t.Spent.Attempts = max(t.Spent.Attempts, w.EarlierAttempts+tally.Attempts)
	if c.Role == wire.RoleUndo && t.Undoing == nil {
		t.Undoing = c.Failure
	}
	charge(t, w)
	return errors.Join(c.count(tx, w), tx.PutWrite(w), tx.PutTask(t))
}

// checkRoom refuses a write that is over one of the policy's limits.
func (c *claim) checkRoom(tx *ledger.Tx, w *ledger.Write) error {
	gates, err := c.checkLimits(tx, w)
	if len(gates) > 0 {
		return refuse(task.StatusBlocked, task.CodePolicy, "the write is over a limit of the worker's policy, and has no approval for that")
	}
	return err
}

// checkTurn refuses a send that is out of turn, called off, or no longer safe.
func (c *claim) checkTurn(t *ledger.Task, w *ledger.Write, tally task.Tally) error {
	switch {
	case tally.Claims != c.Send-1, w.Proof != nil, w.Retired:
		return errLapsed
	case tally.Sends > 0 && (w.Operation != c.Operation || w.Args != c.Args):
		return refuse(task.StatusFailed, task.CodeContractChanged, "key %s was claimed with other arguments", c.Key)
	case t.Halt != nil && t.Halt.Status == task.StatusCancelled && c.Role.Cancellable():
		return refusal{wire.Refusal{Stop: t.Halt}}
	case tally.NoEffect():
		return nil
	case c.Basis == task.BasisDedup && tally.Deduplicated(w.Traits, c.send.Deadline),
		c.Basis == task.BasisUnchanged && c.prior != "" && c.prior == w.Prior,
		c.Basis == task.BasisSearched && !w.Traits.Money:
		return nil
	default:
		return errLapsed
	}
}

// holdOnce takes each once key, or returns the write whose effect to share.
func (c *claim) holdOnce(tx *ledger.Tx, w *ledger.Write) (adopt *ledger.Write, err error) {
	var free []ledger.Once
	for _, once := range c.once {
		key, err := tx.Hold(w, once)
		if err != nil {
			return nil, err
		}
		if key == w.VendorKey() {
			continue
		}
		holder, err := tx.Write(key)
		if err != nil {
			return nil, err
		}
		if holder.Adopted != nil {
			if holder, err = tx.Write(holder.Adopted.VendorKey()); err != nil {
				return nil, err
			}
		}
		switch {
		case !holder.Stands(), holder.VendorKey() == w.VendorKey():
			free = append(free, once)
		case !c.isSameWrite(holder) || !w.Tally().NoEffect():
			return nil, refuse(task.StatusBlocked, task.CodeOnceHeld, "once %q is held by %s, which is a different write", once.Key, holder.Key)
		case inFlight(holder, c.send.ClaimedAt):
			// The longer the holder has taken, the less often it is worth asking.
			pause := min(max(c.send.ClaimedAt.Sub(holder.ClaimedAt())/2, task.Backoff(1)), time.Hour)
			return nil, refusal{wire.Refusal{RetryAfter: task.Duration(pause), Waiting: holder.Key.String() + ", which holds the same once"}}
		default:
			adopt = holder
		}
	}
	for i := 0; i < len(free) && err == nil && adopt == nil; i++ {
		err = tx.TakeOver(w, free[i])
	}
	return adopt, err
}

// inFlight reports whether a write's own task may still be working on it. A
// terminated task never says that it has stopped, hence the bound in time.
func inFlight(w *ledger.Write, now time.Time) bool {
	const grace = time.Minute
	last := w.Sends[len(w.Sends)-1]
	return w.Proof == nil && w.Ended == nil && now.Before(last.Deadline.Add(w.Settle.Std()+grace))
}

func (c *claim) checkMoney(t *ledger.Task, w *ledger.Write) error {
	if w.Charged || !spends(w) {
		return nil
	}
	if stop := overBudget(t, map[string]int64{w.Money.Currency: w.Money.Amount}); stop != nil {
		return refusal{wire.Refusal{Stop: stop}}
	}
	return nil
}

// overBudget says why a task cannot spend this much more, or is nil.
func overBudget(t *ledger.Task, more map[string]int64) *wire.Stop {
	if t.Budget.Money == nil {
		return nil
	}
	for _, currency := range task.SortedKeys(more) {
		spent, allowed := t.Spent.Money[currency], t.Budget.Money[currency]
		if more[currency] > allowed-spent {
			stop := wire.Stopf(task.StatusBudgetExhausted, task.CodeMoney, "%d %s is needed, and %d of the budget of %d is spent", more[currency], currency, spent, allowed)
			stop.Raise.Money = map[string]int64{currency: addMoney(spent, more[currency])}
			return stop
		}
	}
	return nil
}

// addMoney stops at the largest amount, where a sum would wrap round to a small one.
func addMoney(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// checkCircuit keeps new writes from a connection whose verifications keep
// failing. One in each cooldown goes through, as the probe.
func (c *claim) checkCircuit(tx *ledger.Tx, w *ledger.Write, tally task.Tally) error {
	if tally.Sends > 0 {
		return nil
	}
	circuit, err := tx.Circuit(w.Connection())
	switch {
	case err != nil || !circuit.Open:
		return err
	case c.send.ClaimedAt.Before(circuit.ProbeAt):
		return refuse(task.StatusBlocked, task.CodeCircuitOpen, "the last %d writes to %s failed their verification; one is let through after %s, or run `readback circuit close %[2]s`",
			circuit.Failures, circuit.Connection, circuit.ProbeAt.Format(time.RFC3339))
	default:
		return tx.OpenCircuit(circuit.Connection, c.send.ClaimedAt.Add(c.breaker.Cooldown))
	}
}
