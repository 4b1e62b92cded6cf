package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// maxRemovals bounds the requests that remove second copies of one write.
const maxRemovals = 5

// mayRemoveCopies reports whether a second copy of the write's effect could be removed.
func (a *Activities) mayRemoveCopies(ctx context.Context, w *ledger.Write) bool {
	op, _ := a.removal(ctx, w, "")
	return op != nil && len(w.Removals) < maxRemovals
}

// removal gives the write that removes a copy, or nil. Nobody can be asked about it, so the policy must have no say in it.
func (a *Activities) removal(ctx context.Context, w *ledger.Write, ref string) (*connector.Operation, task.Value) {
	name, args := a.registry.RemovalOf(w.Operation, w.Args, ref)
	if name == "" || w.Adopted != nil || RefuseOutsideTask(ctx, a.registry, a.options.Policy, name, args) != nil {
		return nil, args
	}
	op, _ := a.registry.Find(name, task.KindWrite) // The policy's check has found it.
	return op, args
}

func (a *Activities) removeCopies(ctx context.Context, c Caller, in wire.RemovalInput) ([]string, error) {
	var w *ledger.Write
	err := a.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		if _, err := c.Current(tx); err != nil {
			return err
		}
		w, err = tx.Write(ledger.VendorKey(c.Namespace, in.Key))
		return err
	})
	if err != nil {
		return nil, err
	}
	if w.Finding().Payable {
		return nil, a.cancelDeclined(ctx, c, w)
	}
	return a.RemoveCopies(ctx, w, w.Finding().Copies)
}

// RemoveCopies asks the target to remove each of the copies but the one that the task cites, and names
// those for which it said yes. Only a read-back after it shows that they are gone.
func (a *Activities) RemoveCopies(ctx context.Context, w *ledger.Write, copies []string) (removed []string, err error) {
	for _, ref := range copies {
		op, args := a.removal(ctx, w, ref)
		claimed, err := a.claimRemoval(ctx, w, copies, ref)
		if err != nil {
			return removed, err
		}
		if claimed && op != nil && a.sendRemoval(ctx, w, op, args).Class.Success() {
			removed = append(removed, ref)
		}
	}
	return removed, nil
}

// claimRemoval stores which copy stays before any goes, so that two readers cannot each remove the other's.
func (a *Activities) claimRemoval(ctx context.Context, read *ledger.Write, copies []string, ref string) (claimed bool, err error) {
	err = a.ledger.Update(ctx, func(tx *ledger.Tx) error {
		if _, err := tx.Task(read.Ref()); err != nil {
			return err
		}
		w, err := tx.Write(read.VendorKey())
		if err != nil {
			return err
		}
		w.Kept = cmp.Or(w.Kept, citedAmong(w, copies))
		stays := w.Kept
		if !slices.Contains(copies, stays) && !w.WasRemoved() {
			stays = slices.Min(copies) // Somebody has removed the cited copy. Every reader spares the same one of the others.
		}
		claimed = ref != stays && len(w.Removals) < maxRemovals
		if !claimed {
			return nil
		}
		w.Removals = append(w.Removals, task.Send{Number: len(w.Removals) + 1, ClaimedAt: tx.Now(), Reply: task.Reply{Class: task.ReplyUnknown, Ref: ref}})
		return tx.PutWrite(w)
	})
	return claimed && err == nil, err
}

// citedAmong gives the copy that later steps have built on, or else the one that a person or a reply has named, or else the first.
func citedAmong(w *ledger.Write, copies []string) string {
	if w.Proof != nil {
		return w.Proof.Ref
	}
	for _, ref := range slices.Backward(traces(w).Refs) {
		if slices.Contains(copies, ref) {
			return ref
		}
	}
	return copies[0]
}

func (a *Activities) sendRemoval(ctx context.Context, w *ledger.Write, op *connector.Operation, args task.Value) task.Reply {
	plan, _ := op.Check(args) // The policy's check has made this one too.
	call := Call{Phase: PhaseSend, Connection: op.Connection, Operation: op.Name, Lane: plan.Lane, Key: w.Key}
	return a.sendToTidy(ctx, call, func(ctx context.Context) task.Reply {
		return a.registry.Send(ctx, op, args, "copy."+args.Digest()[:32])
	})
}

// sendToTidy makes a request that only clears up after a write.
func (a *Activities) sendToTidy(ctx context.Context, call Call, send func(context.Context) task.Reply) (reply task.Reply) {
	ctx, cancel := context.WithTimeout(ctx, wire.RemovalTime/maxRemovals)
	defer cancel()
	_, _ = Patiently(ctx, func() (task.Finding, task.Duration, error) { // A removal that finds no room has not been made, which its read-back shows.
		release, retryAfter := a.options.Limiter.Enter(ctx, call)
		if retryAfter > 0 {
			return task.Finding{}, task.Duration(retryAfter), nil
		}
		defer release()
		ctx, done := a.options.Observer.Sending(ctx, call)
		reply = send(ctx)
		done(reply)
		return task.Finding{}, 0, nil
	})
	return reply
}
