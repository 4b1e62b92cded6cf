package oracle

import (
	"slices"

	"github.com/readback/readback/e2e/simulator/world"
)

// closed holds the ith write of a claim to the table of the closing read.
func (c *claim) closed(i int) {
	w := c.writes[i]
	if w.finale || len(w.sends) == 0 {
		return
	}
	holds, first := c.holds(w), w.sends[0].Seq
	// What changes after this, no read is bound to see.
	horizon := max(lastGate(c.Run, c.End), lastWake(c.Run, c.End), c.lastWrite(c.Run, c.End, stepRole, finallyRole))
	if w.State == changedSince {
		c.withdrawn(w)
	}
	lost := c.lostAt(holds, first)
	if lost == 0 || c.Ever(horizon, c.End, holds) {
		return
	}
	afterGate := lost < lastGate(c.Run, c.End)
	gone := !c.Ever(lost, c.End, func(at world.Seq) bool { return c.present(w, at) })
	switch {
	case w.call.Op.Money():
		c.untrue("its money has failed", "%s, at %d", w.ID, lost)
	case w.call.Op != world.Add && w.call.Op.Creates() && !c.Ever(horizon, c.End, func(at world.Seq) bool { return len(c.copies(w.sends, at)) < 2 }):
		c.untrue("a write has a second copy", "%s, at %d", w.ID, lost)
	case w.State != changedSince:
		c.untrue("it stands by a write that has changed", "%s, at %d", w.ID, lost)
	case c.explained(i, lost):
	case afterGate:
		c.untrue("a write changed before a wait for a person ended", "%s, at %d", w.ID, lost)
	case gone && len(c.Contract.Accept) == 0:
		c.untrue("a write is gone, and it has no accept", "%s, at %d", w.ID, lost)
	}
}

// withdrawn holds a write that is changed_since to having changed, and to being no evidence.
func (c *claim) withdrawn(w claimed) {
	holds, held := c.holds(w), false
	changed := false
	for at := w.sends[0].Seq; at <= c.End && !changed; at++ {
		now := holds(at)
		changed, held = held && !now, held || now
	}
	if held && !changed {
		c.untrue("it shows a write as changed that never did", "%s", w.ID)
	}
	if w.Ref != "" && slices.Contains(c.Record.Evidence, w.Ref) && !slices.ContainsFunc(c.Record.Steps, func(e Entry) bool { return e.Ref == w.Ref && e.State == done }) {
		c.untrue("a write that has changed is its evidence", "%s", w.ID)
	}
}

// lostAt is the last change that made something false, or zero.
func (c *claim) lostAt(holds func(world.Seq) bool, from world.Seq) (lost world.Seq) {
	for _, change := range c.Changes {
		if change.Seq > from && change.Seq <= c.End && holds(change.Seq-1) && !holds(change.Seq) {
			lost = change.Seq
		}
	}
	return lost
}

// present reports whether a read-back finds anything. A false expectation of a generic write is another value.
func (c *claim) present(w claimed, at world.Seq) bool {
	switch op := w.call.Op; {
	case op == world.Add:
		return false
	case op.Creates():
		return len(c.copies(w.sends, at)) > 0
	default:
		return op.Removes() || op.Keyless() || c.At(at, w.call.Cell()).Exists
	}
}

// callsAfter gives what the task sent after a write, and the last of that on its connection which names no target.
func (c *claim) callsAfter(i int) (later []world.Call, lastUntargeted world.Seq) {
	w := c.writes[i]
	for _, other := range c.writes[i+1:] {
		later = append(later, other.call)
	}
	for _, s := range c.sends {
		if s.Task == c.Task && s.Step != w.ID && s.Seq > w.sends[0].Seq && s.Seq < c.End && s.role != noticeRole && (!s.Outcome.NoEffect() || s.Outcome == world.AlreadySo) {
			if later = append(later, s.Call); s.Op.Untargeted() && s.Op.Connection() == w.call.Op.Connection() {
				lastUntargeted = s.Seq
			}
		}
	}
	return later, lastUntargeted
}

// explained reports whether the task's own later writes account for a change.
func (c *claim) explained(i int, lost world.Seq) bool {
	w := c.writes[i]
	later, lastUntargeted := c.callsAfter(i)
	duringGate := slices.ContainsFunc(c.Requests, func(r *Request) bool {
		// What was made and removed again during the wait is as the task left it.
		cell := w.call.Cell()
		stillGone := !w.call.Op.Creates() && !c.At(r.Opened, cell).Exists && !c.At(r.Closed, cell).Exists
		return r.Opened < lost && lost < r.Closed && lastUntargeted < lost && !stillGone
	})
	if !duringGate && c.passesForTyped(w, lost) {
		return true
	}
	left, overwritten := w.call, false
	for _, call := range later {
		switch {
		case call.Op.Connection() != w.call.Op.Connection():
		case call.Op.Untargeted():
			if !duringGate {
				return true
			}
		case !call.Op.Creates() && call.Cell() == w.call.Cell():
			if overwritten = true; call.Op.Removes() || w.call.Op.Removes() || w.call.Op.Untargeted() {
				return true
			}
			if call.A != 0 {
				left.A = 0
			}
			if call.B != 0 {
				left.B = 0
			}
		}
	}
	// A row that is gone is for the write that came last to answer for.
	return w.transient || overwritten && c.Ever(lost, c.End, func(at world.Seq) bool {
		cell := c.At(at, left.Cell())
		return !cell.Exists || cell.Shows(left)
	})
}

// passesForTyped reports whether a change to a generic write, which does not say what it
// touches, came between the same two gates as a later typed write. No read can tell whose it was.
func (c *claim) passesForTyped(w claimed, lost world.Seq) bool {
	return w.call.Op.Untargeted() && slices.ContainsFunc(c.sends, func(s send) bool {
		return s.Task == c.Task && s.Seq > w.sends[0].Seq && s.Op.Sets() && s.Op.Connection() == w.call.Op.Connection() && !s.Outcome.NoEffect() &&
			lost < s.run.End && lastGate(s.run, max(s.Seq, lost)) < min(s.Seq, lost)
	})
}
