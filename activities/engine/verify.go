package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// verify reads a write back. It takes nothing but the key from the workflow:
// what to look for comes from the claim, and the answer from the target.
func (a *Activities) verify(ctx context.Context, c Caller, in wire.VerifyInput) (wire.State, error) {
	states, err := a.verifyMany(ctx, c, wire.Parts[wire.VerifyInput]{Parts: []wire.VerifyInput{in}})
	if err != nil {
		return wire.State{}, err
	}
	state := states[0]
	if in.Closing && state.Finding.Verdict == task.VerdictMatched {
		state.Closing = new(wire.Rereads)
		*state.Closing, err = a.readAgain(ctx, c, wire.RereadInput{Stamps: in.Stamps, Select: wire.SelectAll})
	}
	return state, err
}

// verifyMany reads writes back together, and stores all that it found at once.
func (a *Activities) verifyMany(ctx context.Context, c Caller, in wire.Parts[wire.VerifyInput]) ([]wire.State, error) {
	page := make([]*dueWrite, len(in.Parts))
	err := a.inParallel(len(page), parallelReads, func(i int) error {
		w, err := a.voidUnclaimed(ctx, c, in.Parts[i])
		page[i] = &dueWrite{write: w}
		return err
	})
	if err == nil {
		err = a.findEffects(ctx, page, len(page), func(bool) bool { return false })
	}
	if err != nil {
		return nil, err
	}
	states := make([]wire.State, len(page))
	return states, a.storePage(ctx, c, page, in.Parts[0].Stamps, func(k findingStore) error {
		for i, r := range page {
			states[i].Busy = r.busy
			if r.busy > 0 {
				continue
			}
			keeper := k
			keeper.stamps, keeper.refresh = in.Parts[i].Stamps, in.Parts[i].Refresh
			w, err := keeper.keep(r.write, r.finding)
			if err != nil {
				return err
			}
			states[i] = a.stateOf(k.task, w)
		}
		return nil
	})
}

// findEffect is [Activities.readBack] for a write that may have no effect to look for.
func (a *Activities) findEffect(ctx context.Context, w *ledger.Write) (task.Finding, task.Duration, error) {
	switch {
	case w.State == ledger.WriteUndone:
		return task.Finding{}, 0, nil
	case w.Tally().Sends == 0 && w.Adopted == nil:
		return task.Finding{Verdict: task.VerdictAbsent, Message: "no request has left", At: a.now()}, 0, nil
	default:
		return a.readBack(ctx, w, PhaseVerify)
	}
}

// voidUnclaimed reads a write, after voiding the workflow's last send if nobody
// has claimed it. A stalled worker can then never send it behind the read's back.
func (a *Activities) voidUnclaimed(ctx context.Context, c Caller, in wire.VerifyInput) (w *ledger.Write, err error) {
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		w, err = ledger.Optional(tx.Write(ledger.VendorKey(c.Namespace, in.Key)))
		return err
	})
	if err != nil || w != nil && len(w.Sends) >= in.Send {
		return w, err
	}
	err = a.Update(ctx, c, func(tx *ledger.Tx, t *ledger.Task) error {
		w, err = loadWrite(tx, t, in.Key)
		if err != nil {
			return err
		}
		for at := a.now(); len(w.Sends) < in.Send; {
			w.Sends = append(w.Sends, task.Send{Number: len(w.Sends) + 1, ClaimedAt: at, Deadline: at, RepliedAt: at, Reply: task.Reply{Class: task.ReplyVoid}})
		}
		return errors.Join(tx.PutWrite(w), tx.PutTask(t))
	})
	return w, err
}

// readBack looks for a claimed write at its target, or says how long to wait first.
func (a *Activities) readBack(ctx context.Context, w *ledger.Write, phase Phase) (finding task.Finding, busy task.Duration, err error) {
	op, err := a.registry.Find(w.Operation, task.KindWrite)
	if err != nil {
		finding = evidence.Unreadable(err)
		finding.At = a.now()
		return finding, 0, nil
	}
	lookup, err := a.Lookup(ctx, w)
	if err != nil {
		return finding, 0, err
	}
	tally := w.Tally()
	call := Call{
		Phase: phase, Connection: op.Connection, Operation: w.Operation, Key: w.Key, Send: tally.Claims,
		First: phase == PhaseVerify && tally.Attempts == 1 && !tally.NoEffect() && w.Finding().Verdict == "",
	}
	finding, busy = a.ReadWithinLimits(ctx, call, w.Timeout, func(ctx context.Context) task.Finding { return a.registry.Observe(ctx, lookup) })
	finding.Unchanged = (w.Traits.Sets || tally.ToolFailed()) && w.Prior != "" && finding.Verdict != task.VerdictMatched && Fingerprint(finding) == w.Prior
	if finding.Verdict == task.VerdictDuplicate || finding.Verdict == task.VerdictAbsent && tally.Unknown {
		finding.Removable = a.mayRemoveCopies(ctx, w)
	}
	if busy > 0 {
		return finding, busy, nil
	}
	return a.readOriginal(ctx, w, whilePayable(op, w, unlessUnprovable(w, finding)), phase)
}

// ReadWithinLimits makes one read within the connection's limits and a timeout, and reports it.
func (a *Activities) ReadWithinLimits(ctx context.Context, call Call, timeout task.Duration, read func(context.Context) task.Finding) (task.Finding, task.Duration) {
	release, retryAfter := a.options.Limiter.Enter(ctx, call)
	if retryAfter > 0 {
		return task.Finding{}, task.Duration(retryAfter)
	}
	defer release()
	bound := wire.ReadTimeout(timeout)
	if call.Phase == PhaseRead {
		bound = timeout.Std() // Only a search for a write gets more than its step allows.
	}
	ctx, cancel := context.WithTimeout(ctx, bound)
	defer cancel()
	ctx, done := a.options.Observer.Reading(ctx, call)
	began := a.readBegins(ctx)
	finding := read(ctx)
	finding.At = began
	done(finding)
	return finding, 0
}

func lookupOf(w *ledger.Write) connector.Lookup {
	return connector.Lookup{Operation: w.Operation, Write: traces(w), Verify: w.Verify, Expect: w.Expect, Before: cmp.Or(w.Adopted, w).Before}
}

// traces gathers all that says where a write's effect might be.
func traces(w *ledger.Write) evidence.Write[task.Value] {
	if w.Adopted != nil {
		return traces(w.Adopted)
	}
	seen := evidence.Write[task.Value]{Args: w.Args, Key: w.VendorKey(), Since: w.ClaimedAt()}
	note := func(ref string) {
		if ref != "" && !slices.Contains(seen.Refs, ref) {
			seen.Refs = append(seen.Refs, ref)
		}
	}
	if w.Proof != nil {
		note(w.Proof.Ref)
	}
	for _, send := range w.Sends {
		reply := send.Reply
		note(reply.Ref)
		if !reply.Receipt.IsZero() && (seen.Receipt.IsZero() || !reply.AlreadySo) {
			seen.Receipt = reply.Receipt
		}
		if reply.Code == task.FoundBeforeSend {
			seen.Since, seen.Search = time.Time{}, true
		}
		seen.Search = seen.Search || reply.Class == task.ReplyUnknown || reply.Class.Success() && reply.Ref == ""
	}
	if w.Resolution != nil {
		note(w.Resolution.Ref)
	}
	return seen
}
