package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// The bounds on one page of [wire.ReadAgain].
const (
	rereadPage     = 100
	parallelReads  = 8
	rereadPageTime = 20 * time.Second
)

// dueWrite is one write of a page.
type dueWrite struct {
	write   *ledger.Write
	finding task.Finding
	// current means that it needs no new read, and read that it was read now.
	current, read bool
	// busy is how long to wait, if the connection had no room for the read.
	busy task.Duration
}

// readAgain reads a task's writes back, a page at a time. While all of them hold
// and the target is quick, the next page does not wait for another activity.
func (a *Activities) readAgain(ctx context.Context, c Caller, in wire.RereadInput) (wire.Rereads, error) {
	const mostPages, quick = 10, time.Second
	out, began := wire.Rereads{At: a.now(), Next: in.After}, time.Now()
	for range mostPages {
		if err := a.readNextPage(ctx, c, in, &out); err != nil {
			return out, err
		}
		if !out.More || out.Busy > 0 || len(out.Others) > 0 || time.Since(began) > quick {
			break
		}
		in.After = out.Next
	}
	return out, nil
}

// readNextPage adds the page that follows in.After to out.
func (a *Activities) readNextPage(ctx context.Context, c Caller, in wire.RereadInput, out *wire.Rereads) error {
	var page []*dueWrite
	var atOnce int
	err := a.ledger.View(ctx, func(tx *ledger.Tx) error {
		// A run that comes from a reset has old stamps, by which no write would be due.
		t, err := c.Current(tx)
		if err != nil {
			return err
		}
		atOnce = max(t.Concurrency, parallelReads)
		writes, err := tx.SelectWrites(c.Ref, in, rereadPage)
		out.More = len(writes) == rereadPage
		for _, w := range writes {
			out.Next = w.Seq
			if in.Select == wire.SelectOvertaken && len(w.Successors) == 0 && (w.Adopted == nil || t.Undoing == nil) {
				continue
			}
			current := !w.Stamp.Before(in.Stamp) || in.Select == wire.SelectLeftOver && !w.Stamp.Before(in.Began) && w.Doubt == nil && w.Proof != nil
			page = append(page, &dueWrite{write: w, current: current})
		}
		return err
	})
	if err != nil || len(page) == 0 {
		return err
	}
	out.Busy, err = a.readPage(ctx, page, atOnce)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(page, func(r *dueWrite) bool { return !r.current && !r.read }); at >= 0 {
		out.More, out.Next = true, page[at].write.Seq-1
	}
	return a.storePage(ctx, c, page, in.Stamps, func(k findingStore) error { return k.keepPage(page, out) })
}

// readPage leaves the rest unread once the page has had its time, or a
// connection has no room. It then says how long to wait.
func (a *Activities) readPage(ctx context.Context, page []*dueWrite, atOnce int) (longest task.Duration, err error) {
	began := time.Now()
	err = a.findEffects(ctx, page, atOnce, func(turnedAway bool) bool { return turnedAway || time.Since(began) > rereadPageTime })
	for _, r := range page {
		longest = max(longest, r.busy)
	}
	return longest, err
}

// findEffects reads the writes that are not current, so many at once, until it has had enough.
func (a *Activities) findEffects(ctx context.Context, page []*dueWrite, atOnce int, enough func(turnedAway bool) bool) error {
	if len(page) > 1 {
		ctx = a.ReadAhead(ctx, PhaseVerify, a.questionsFor(page))
	}
	var turnedAway atomic.Bool
	return a.inParallel(len(page), atOnce, func(i int) (err error) {
		if r := page[i]; !r.current && !enough(turnedAway.Load()) {
			r.finding, r.busy, err = a.findEffect(ctx, r.write)
			r.read = r.busy == 0
			turnedAway.CompareAndSwap(false, r.busy > 0)
		}
		return err
	})
}

func (k *findingStore) keepPage(page []*dueWrite, out *wire.Rereads) (err error) {
	for _, r := range page {
		was, w := r.write, r.write
		if r.read {
			w, err = k.keep(was, r.finding)
			if err != nil {
				return err
			}
		} else if !r.current {
			continue
		}
		if w.Proof != nil && w.Doubt == nil && w.State != ledger.WriteUndone && was.Proof != nil && was.Doubt == nil && w.Seq > k.stamps.EarlierSeq {
			out.Held = append(out.Held, w.Key.Step)
			continue
		}
		state := k.stateOf(k.task, w)
		op, _ := k.registry.Operation(w.Operation)
		state.Finding = wire.Shown(state.Finding, op.Hide) // No expression needs it whole.
		out.Others = append(out.Others, wire.Reread{Listed: listingOf(was), State: state})
	}
	return nil
}

func listingOf(w *ledger.Write) wire.Listed {
	return wire.Listed{Seq: w.Seq, Key: w.Key, Role: w.Role, Operation: w.Operation, Timeout: w.Timeout, Settle: w.Settle, Stamp: w.Stamp, Ended: w.Ended != nil}
}
