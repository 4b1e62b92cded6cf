package engine

import (
	"errors"
	"math"
	"time"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/rules"
)

// claim is one send on its way to the ledger.
type claim struct {
	wire.WriteInput
	Caller
	ruling
	activities *Activities
	groundwork
	aim          rules.Aim
	predecessors predecessors

	// earlier is what the earlier writes of a [Rehearsal] would have taken. It is empty for a real claim.
	earlier rehearsed

	// needs are the gates that no grant has passed.
	needs []wire.Need
	// send is the result. If it has its reply already, no request may leave.
	send task.Send
	// stored is the write as the claim left it.
	stored *ledger.Write
}

// adopted is the code of the reply that stands in for a request when a write shares another's effect.
const adopted = "adopted"

// take is the compare-and-set that allows one request. All of its checks and the
// claim commit together, or none does. People are asked before any other refusal is given.
func (c *claim) take(tx *ledger.Tx, t *ledger.Task) error {
	if err := retireEarlier(tx, t, c.Key); err != nil {
		return err
	}
	err := c.admit(tx, t)
	if len(c.needs) > 0 {
		return refusalError{wire.Refusal{Needs: c.needs, Describe: c.op.Describe}}
	}
	return err
}

// admit decides whether a write may go once the gates in c.needs are passed, and stores its claim.
// Nothing else decides that: a permit, a loop's plan and a preview all call it, and roll it back.
func (c *claim) admit(tx *ledger.Tx, t *ledger.Task) error {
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
	if err := c.checkSystem(t); err != nil {
		return err
	}
	original, err := c.checkRole(tx, t, tally)
	if err != nil {
		return err
	}
	if err := c.checkStruck(tx, t); err != nil {
		return err
	}
	if err := c.noteNeeds(tx, t, append(c.ownNeeds(), c.activities.policyNeeds(c.gates, t.Requester)...)); err != nil {
		return err
	}
	c.takeUp(t, w, tally)
	if tally.NoEffect() {
		w.Prior, w.Before = Fingerprint(c.prior), c.before
		w.Follows, err = c.follows(tx)
		if err != nil {
			return err
		}
	}

	w.Adopted, err = c.holdOnce(tx, w)
	if err != nil {
		return err
	}
	switch {
	case w.Adopted != nil:
		c.send.Reply, c.send.RepliedAt = task.Reply{Class: task.ReplyVoid, Code: adopted, Message: w.Adopted.Key.String()}, c.send.ClaimedAt
	case c.existing != nil:
		c.send.Reply, c.send.RepliedAt = task.Reply{Class: task.ReplyReplayed, Code: task.FoundBeforeSend, Ref: c.existing.Ref}, c.send.ClaimedAt
	default:
		if tally.NoEffect() {
			if err := c.layGround(tx, w); err != nil {
				return err
			}
		}
		// The budget comes first, so that nobody is asked to pass a limit in vain.
		if err := c.checkMoney(t, w); err != nil {
			return err
		}
		if err := errors.Join(c.checkLimits(tx, t, w), c.checkCircuit(tx, w, tally)); err != nil {
			return err
		}
	}

	w.Sends = append(w.Sends, c.send)
	t.Spent.Time = max(t.Spent.Time, c.Elapsed)
	t.Spent.Attempts = max(t.Spent.Attempts, w.EarlierAttempts+tally.Attempts)
	if c.Role == wire.RoleUndo && t.Undoing == nil {
		t.Undoing = c.Failure
	}
	if original != nil {
		original.UndoKey = w.VendorKey()
		if err := tx.PutWrite(original); err != nil {
			return err
		}
	}
	charge(t, w)
	c.stored = w
	return errors.Join(c.count(tx, w), tx.PutWrite(w), tx.PutTask(t), noteForWatch(tx, w))
}

// takeUp readies a write for this send. The first request of a key pins what it is.
func (c *claim) takeUp(t *ledger.Task, w *ledger.Write, tally rules.Tally) {
	if tally.Sends == 0 {
		w.Spec = c.Spec
	}
	if tally.Sends == 0 && c.op != nil {
		w.Traits, w.Aim, w.Money = c.op.Traits, c.aim, c.plan.Money
		w.Canonical, w.Hide, w.Describe = c.respelled(), c.op.Hide, c.op.Describe
	}
	w.Become(ledger.WriteUnproven)
	w.Approvals, w.Ended, w.Resolution, w.Doubt, w.Adopted = c.approvals(), nil, nil, nil, nil
	w.Searched = w.Searched || c.Basis == rules.BasisSearched
	if tally.NoEffect() && tally.Claims > 0 {
		// It takes its place among the task's writes now, after the reads that led to this send.
		t.Seq++
		w.Seq = t.Seq
	}
}

// checkRole refuses an undo of what is not the task's to undo, and money that
// finally has moved before. For an undo it returns the original.
func (c *claim) checkRole(tx *ledger.Tx, t *ledger.Task, tally rules.Tally) (original *ledger.Write, err error) {
	switch {
	case c.Undoes != nil && (tally.NoEffect() || tally.OnlyOrdered()): // A mere order may never have passed this check.
		original, err = undoable(tx, t, *c.Undoes)
	case !tally.NoEffect():
	case c.Role == wire.RoleFinally && c.op.Traits.Money:
		var moved *ledger.Write
		moved, err = movedInFinally(tx, t.Ref, c.Key.Step)
		if moved != nil {
			err = errStale // A run that starts from the ledger finds that write.
		}
	}
	return original, err
}

// checkTurn refuses a send that is out of turn, called off, or no longer safe.
func (c *claim) checkTurn(t *ledger.Task, w *ledger.Write, tally rules.Tally) error {
	switch {
	case tally.Claims != c.Send-1, w.Proof != nil, w.State == ledger.WriteRetired:
		return errLapsed
	case tally.Sends > 0 && (w.Operation != c.Operation || !task.SameArgs(w.Args, c.Args)):
		return refuse(task.StatusFailed, task.CodeContractChanged, "key %s was claimed with other arguments", c.Key)
	case t.Halt != nil && t.Halt.Status == task.StatusCancelled && c.Role.Cancellable():
		return refusalError{wire.Refusal{Stop: t.Halt}}
	case t.SendsForbidden:
		return refusalError{wire.Refusal{Stop: wire.SendsForbidden()}}
	case tally.NoEffect() && c.Basis == rules.BasisNoEffect:
		return nil
	case tally.NoEffect():
		return errLapsed // A late reply has made this a first send, which needs its reads.
	case c.Basis == rules.BasisDedup && tally.Deduplicated(w.Traits, c.send.Deadline),
		c.Basis == rules.BasisUnchanged && w.Prior != "" && Fingerprint(c.prior) == w.Prior,
		c.Basis == rules.BasisSearched && !w.Traits.Money:
		return nil
	default:
		return errLapsed
	}
}

func (c *claim) checkMoney(t *ledger.Task, w *ledger.Write) error {
	if !spends(w) {
		return nil
	}
	more := w.Money.Amount
	if w.Charged {
		more = 0 // As with a limit, what is spent must still fit.
	}
	if stop := overBudget(t, map[string]int64{w.Money.Currency: more}); stop != nil {
		return refusalError{wire.Refusal{Stop: stop}}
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
func (c *claim) checkCircuit(tx *ledger.Tx, w *ledger.Write, tally rules.Tally) error {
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
		return tx.OpenCircuit(circuit.Connection, c.send.ClaimedAt.Add(c.activities.options.Breaker.Cooldown))
	}
}
