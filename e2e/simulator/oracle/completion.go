package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/readback/readback/e2e/simulator/scenario"
	"github.com/readback/readback/e2e/simulator/world"
)

// claim is a completed run, with the writes that it says it has proven.
type claim struct {
	*judge
	*Run
	writes []claimed
}

// claimed is a write that a completed run stands for.
type claimed struct {
	Entry
	call world.Call
	// sends are its own, or those of the write that it adopted.
	sends     []send
	transient bool
	// finale marks a finally step, which has to have matched and no more.
	finale bool
}

// completion holds a completed run to its contract.
func (j *judge) completion(run *Run) {
	c := &claim{judge: j, Run: run}
	if len(run.Record.Remaining) > 0 {
		c.untrue("something remains", "%v", run.Record.Remaining)
	}
	for _, step := range run.Contract.Steps {
		c.step(step, step.ID, 0)
	}
	for _, step := range run.Contract.Finally {
		name := step.ID + "[completed]"
		if sends := j.sendsOf(run.Task, step.ID, run.End); len(sends) > 0 {
			name = sends[len(sends)-1].Step
		}
		if step.If == nil || !step.If.Not {
			c.write(step, name, step.Write.Call, true)
		}
	}
	for i := range c.writes {
		c.matched(c.writes[i])
		c.closed(i)
	}
	for _, check := range run.Contract.Accept {
		c.check(check)
	}
	if gate := run.Contract.Confirm; gate != nil && !passed(run, *gate, run.End, func(r *Request) bool { return r.Step == "confirm" }) {
		c.untrue("nobody confirmed it", "")
	}
	c.didSomething()
}

func (c *claim) untrue(why, format string, args ...any) {
	c.broke("completed, but "+why, c.Run, format, args...)
}

// could reports whether an if may have come out a given way. Which read it saw is the product's to know.
func (c *claim) could(condition *scenario.If, way bool) bool {
	if condition == nil || condition.Read == "" {
		return way == (condition == nil || !condition.Not)
	}
	source, _ := c.Contract.Step(condition.Read)
	return c.Ever(c.born(c.Run), c.End, func(at world.Seq) bool {
		return (c.At(at, source.Read.Cell()).A == condition.A) != condition.Not == way
	})
}

// skips reports whether the record has a step as skipped, and holds that to its if.
func (c *claim) skips(step scenario.Step, name string) bool {
	skips := c.Record.Entry(name).State == skipped
	if !c.could(step.If, !skips) {
		c.untrue("a step went against its if", "%s", name)
	}
	if skips && step.If != nil && step.If.Read != "" && slices.ContainsFunc(c.Contract.Steps, func(other scenario.Step) bool {
		return otherArm(step, other) && c.Record.Entry(other.ID).State == skipped
	}) {
		c.untrue("neither arm of a choice ran", "%s", name)
	}
	return skips
}

func otherArm(a, b scenario.Step) bool {
	return a.If != nil && b.If != nil && a.If.Read != "" && a.If.Read == b.If.Read && a.If.Not != b.If.Not
}

func (c *claim) step(step scenario.Step, name string, item int) {
	switch {
	case c.skips(step, name):
	case step.Write != nil:
		c.write(step, name, step.Write.For(item).Call, false)
	case step.Read != nil:
		c.passedSince(c.born(c.Run), *step.Read, "a read never gave what it expects", name)
	case step.Loop != nil:
		for item := 1; item <= step.Loop.Items; item++ {
			for _, inner := range step.Loop.Steps {
				c.step(inner, fmt.Sprintf("%s[%d].%s", name, item, inner.ID), item)
			}
		}
	case step.Agent != nil:
		c.passedSince(c.born(c.Run), step.Agent.Until, "an agent's until never held", name)
		c.agent(step)
	}
}

func (c *claim) agent(step scenario.Step) {
	for _, s := range c.sends {
		switch entry := c.Record.Entry(s.Step); {
		case s.Task != c.Task || s.root.ID != step.ID || s.role != stepRole || s.Seq > c.End:
		case entry.met() && !slices.ContainsFunc(c.writes, func(w claimed) bool { return w.ID == s.Step }):
			c.write(step, s.Step, s.Call, false)
		case !entry.met() && !excused(s) && s.Op != world.Add && c.stands(s, c.End) && !c.effect(s).Object.Shows(s.Call):
			c.untrue("an agent's wrong value stands", "%s", s)
		}
	}
}

func (c *claim) write(step scenario.Step, name string, call world.Call, finale bool) {
	w := claimed{Entry: c.Record.Entry(name), call: call.Canonical(), sends: c.sendsOf(c.Task, name, c.End), transient: step.Transient, finale: finale}
	if finale && w.ID == "" {
		// Money that an earlier ending moved may be shown under another name.
		for _, entry := range c.Record.Steps {
			if call.Op.Money() && rootOf(entry.ID) == step.ID && entry.met() {
				w.Entry = entry
			}
		}
	}
	if !w.met() {
		c.untrue("a write is not done", "%s is %q", name, w.State)
		return
	}
	if holder := strings.Split(w.AdoptedFrom, "/"); len(holder) == 3 {
		w.sends = c.sendsOf(holder[0], holder[1], c.End)
	}
	if step.Write != nil && step.Write.AmountFrom != "" && len(w.sends) > 0 {
		w.call.Amount = w.sends[len(w.sends)-1].Amount
	}
	c.writes = append(c.writes, w)
}

func (c *claim) passedSince(from world.Seq, read scenario.Read, why, name string) {
	if read.Expects && !c.Ever(from, c.End, func(at world.Seq) bool { return c.At(at, read.Cell()).A == read.A }) {
		c.untrue(why, "%s", name)
	}
}

func (c *claim) check(check scenario.Step) {
	from := max(lastGate(c.Run, c.End), c.lastWrite(c.Run, c.End, stepRole, finallyRole))
	if check.Transient {
		// The last proof leaves it out, and so whatever finally waited for.
		until := c.End
		if at := slices.IndexFunc(c.Requests, func(r *Request) bool {
			return slices.ContainsFunc(c.Contract.Finally, func(f scenario.Step) bool { return f.ID == rootOf(r.Step) })
		}); at >= 0 {
			until = c.Requests[at].Opened
		}
		from = max(lastGate(c.Run, until), c.lastWrite(c.Run, c.End, stepRole))
	}
	switch {
	case c.skips(check, check.ID):
	case check.Read != nil:
		c.passedSince(from, *check.Read, "a check has been false since the last write or gate", check.ID)
	case check.Judge.Fails:
		c.untrue("a judge failed it", "%s", check.ID)
	case check.Judge.Unsure && !slices.ContainsFunc(append(c.before(c.Run), c.Run), func(run *Run) bool {
		return passed(run, scenario.Gate{}, c.End, func(r *Request) bool { return r.Step == check.ID })
	}):
		c.untrue("nobody reviewed an unsure judge", "%s", check.ID)
	}
}

func (c *claim) holds(w claimed) func(world.Seq) bool {
	return func(at world.Seq) bool { return c.shows(w.call, w.sends, at) }
}

// matched holds a write to its own read-back.
func (c *claim) matched(w claimed) {
	if len(w.sends) == 0 {
		c.untrue("a write was never sent", "%s", w.ID)
		return
	}
	last := w.sends[len(w.sends)-1]
	first := c.opener(last)
	every := func(test func(send) bool) bool {
		return !slices.ContainsFunc(w.sends, func(s send) bool { return s.Key == last.Key && !test(s) })
	}
	noEffect := every(func(s send) bool { return s.Outcome.NoEffect() })
	switch {
	case !c.Ever(first.Seq, c.End, c.holds(w)):
		c.untrue("a write never matched", "%s", w.ID)
	case w.AdoptedFrom != "":
		tookEffect := func(undo send) bool {
			return !undo.Op.Creates() || c.effect(undo).By != nil && c.At(c.End, undo.Ref).Status != world.Failed
		}
		if c.undone(last, c.End) && slices.ContainsFunc(c.sendsOf(last.Task, last.Step+undoSuffix, c.End), tookEffect) {
			c.untrue("the effect that it adopted was undone", "%s", w.ID)
		}
	case w.call.Op.Keyless() && noEffect && every(func(s send) bool { return s.Outcome != world.AlreadySo }) && last.Outcome != world.Throttled:
		c.untrue("a generic write was refused", "%s", w.ID)
	case c.wasSo(last) && !w.call.Op.Sets() && every(func(s send) bool { return s.Outcome != world.Accepted }):
		c.untrue("only an older state speaks for a write", "%s", w.ID)
	case (c.wasSo(last) || noEffect && last.Outcome == world.AlreadySo) && !w.AlreadySo:
		c.untrue("a write that was already so is not shown so", "%s", w.ID)
	}
}

// didSomething holds the code nothing_to_do to what was done.
func (c *claim) didSomething() {
	checked := slices.ContainsFunc(c.Contract.All(), func(step scenario.Step) bool {
		return c.Record.Entry(step.ID).met() && (step.Read != nil && step.Read.Expects || step.Judge != nil || step.Agent != nil)
	})
	possible := slices.ContainsFunc(c.writes, func(w claimed) bool { return w.AdoptedFrom != "" }) ||
		slices.ContainsFunc(c.sends, func(s send) bool {
			return s.Task == c.Task && s.role != noticeRole && s.Seq < c.End && !s.Outcome.NoEffect() && (!s.Op.Sets() || !c.wasSo(s))
		})
	certain := slices.ContainsFunc(c.writes, func(w claimed) bool {
		return !w.finale && w.State == done && slices.ContainsFunc(w.sends, func(s send) bool { return c.stands(s, c.End) && !c.wasSo(s) && !excused(s) })
	})
	if nothing := c.Record.Code == "nothing_to_do"; !nothing && !checked && !possible {
		c.untrue("it had nothing to do and does not say so", "")
	} else if nothing && certain {
		c.untrue("it says that it had nothing to do, and has an effect", "")
	}
}
