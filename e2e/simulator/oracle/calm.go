package oracle

import (
	"slices"
	"time"

	"github.com/readback/readback/e2e/simulator/scenario"
	"github.com/readback/readback/e2e/simulator/world"
)

// calm holds a run to completing if nothing stands in its way, and a plain reading of its contract completes.
func (j *judge) calm(run *Run) {
	if run.Record.Status != completed && j.due(run) {
		rule := "a task that met no trouble did not complete"
		if run.Sequel.Kind != "" {
			rule = "a task whose trouble is over did not complete"
		}
		j.broke(rule, run, "%s (%s): %s", run.Record.Status, run.Record.Code, run.Record.Message)
	}
}

// Due counts the runs that have no excuse for any ending but completed.
func Due(h History) (count int) {
	j := newJudge(h)
	for _, run := range h.Runs {
		if j.due(run) {
			count++
		}
	}
	return count
}

func (j *judge) due(run *Run) bool {
	disturbed := run.Sequel.Kind != "" && !j.cleanSlate(run) ||
		slices.ContainsFunc(run.Mishaps, func(m Mishap) bool { return m.Kind == scenario.Cancel || m.Kind == scenario.Terminate }) ||
		slices.ContainsFunc(run.Requests, func(r *Request) bool { return r.Planned != scenario.Approve && r.Planned != scenario.ApproveByUpdate }) ||
		slices.ContainsFunc(j.sends, func(s send) bool { return s.Seq < run.End && (s.Task != run.Task || !j.harmless(s, run)) }) ||
		slices.ContainsFunc(j.Changes, func(c world.Change) bool { return c.Seq < run.End && c.Meddled })
	r := rehearsal{History: j.History, contract: run.Contract, start: j.born(run), cells: map[string]world.Object{}, seen: map[string]world.Object{}}
	return !disturbed && r.completes()
}

// harmless reports whether a request's fault is one that a run must get over by itself.
func (j *judge) harmless(s send, run *Run) bool {
	switch s.Fault.Kind {
	case "", world.Throttle:
		return true
	case world.LostReply, world.ErrorAfterCommit, world.DieAfter:
		return s.Op.Sets() || !j.wasSo(s)
	case world.LateCommit, world.ReadLag:
		return !s.Fault.Long && !j.wasSo(s)
	case world.Slow, world.Outage:
		return !s.Fault.Long
	case world.Refuse, world.Deny:
		// It stopped an earlier run, and an attempt is left.
		return s.run != run && s.Outcome.NoEffect() && run.Contract.Budget.Attempts == 0 && len(j.sendsOf(s.Task, s.Step, run.Start)) < defaultAttempts
	default:
		return false
	}
}

// cleanSlate reports whether a later run only has to finish what the earlier ones began.
func (j *judge) cleanSlate(run *Run) bool {
	runs := append(j.before(run), run)
	halted := false
	for _, other := range runs {
		resume := other.Resume
		if string(other.Contract.File()) != string(run.Contract.File()) || other.Sequel.Kind == scenario.Cron ||
			resume != nil && (resume.Drop != nil || resume.Resolve != nil || resume.AcceptPartial || resume.Stop || !j.mayResume(resume.By)) {
			return false
		}
		halted = halted && resume == nil || other != run && slices.Contains([]string{"", "cancelled", "rejected"}, other.Record.Status)
	}
	if j.leftUnexplained(run) {
		return false
	}
	// An undo and a finally step change the world, and an agent has been told of its refusals.
	return !halted && !run.Contract.Undo && len(run.Contract.Finally) == 0 && !slices.ContainsFunc(j.sends, func(s send) bool {
		return s.root.Agent != nil && s.Outcome.NoEffect() || s.root.Loop != nil && s.step.Write != nil && s.step.Write.Require != nil
	})
}

// leftUnexplained reports whether a terminated run set a value that its own untargeted write had
// set before. It could not note that change as its own, and a later run cannot tell it from a colleague's.
func (j *judge) leftUnexplained(run *Run) bool {
	return slices.ContainsFunc(j.sends, func(later send) bool {
		return later.Task == run.Task && later.Seq < run.Start && later.run.Record.Status == "" && later.Op.Sets() && !later.Op.Untargeted() &&
			slices.ContainsFunc(j.sends, func(s send) bool {
				return s.Task == run.Task && s.Seq < later.Seq && s.Op.Untargeted() && s.Cell() == later.Cell()
			})
	})
}

// rehearsal walks a contract through a world where nothing goes wrong. Each of
// its methods reports whether the task is still sure to complete.
type rehearsal struct {
	History
	contract scenario.Contract
	start    world.Seq
	// cells holds those that have been written, and seen what each step observed.
	cells, seen map[string]world.Object
	made        []world.Call
	onces       []string
}

func (r *rehearsal) completes() bool {
	if budget := r.contract.Budget; budget.Turns != 0 || budget.Time != 0 && budget.Time < time.Hour {
		return false
	}
	lasting := slices.DeleteFunc(slices.Clone(r.contract.Accept), func(check scenario.Step) bool { return check.Transient })
	return r.walk(r.contract.Steps, 0) && r.walk(r.contract.Accept, 0) && r.gate(r.contract.Confirm) && r.walk(r.contract.Finally, 0) && r.walk(lasting, 0)
}

func (r *rehearsal) cell(ref string) world.Object {
	if cell, written := r.cells[ref]; written {
		return cell
	}
	return r.At(r.start, ref)
}

func (r *rehearsal) walk(steps []scenario.Step, item int) bool {
	for _, step := range steps {
		if c := step.If; c != nil && (c.Read == "" || r.seen[c.Read].A == c.A) == c.Not {
			continue
		}
		if !r.gate(step.Approve) || !r.step(step, item) {
			return false
		}
	}
	return true
}

func (r *rehearsal) step(step scenario.Step, item int) bool {
	switch {
	case step.Read != nil:
		r.seen[step.ID] = r.cell(step.Read.Cell())
		return r.passes(step.Read)
	case step.Judge != nil:
		return !step.Judge.Fails
	case step.Agent != nil:
		return r.agent(*step.Agent)
	case step.Loop != nil:
		// Items that run at once could meet a read in any order.
		if step.Loop.Concurrency > 1 && slices.ContainsFunc(step.Loop.Steps, func(s scenario.Step) bool { return s.Read != nil || s.Write.Require != nil }) {
			return false
		}
		for item := 1; item <= step.Loop.Items; item++ {
			if !r.walk(step.Loop.Steps, item) {
				return false
			}
		}
		return true
	}
	w := step.Write.For(item)
	if w.AmountFrom != "" {
		w.Amount = scenario.AmountOf(r.seen[w.AmountFrom].B)
	}
	call := w.Canonical()
	sure := r.passes(w.Require) && r.write(call, w.Once)
	r.seen[step.ID] = r.cell(call.Cell())
	return sure
}

func (r *rehearsal) passes(read *scenario.Read) bool {
	return read == nil || !read.Expects || read.IsJob() || r.cell(read.Cell()).A == read.A
}

func (r *rehearsal) agent(agent scenario.Agent) bool {
	if agent.MaxCalls != 0 || agent.Hasty || !r.gate(agent.Approve) {
		return false
	}
	for i, call := range agent.Calls {
		repeats := slices.ContainsFunc(agent.Calls[:i], func(earlier world.Call) bool { return earlier.Canonical() == call.Canonical() })
		if call = call.Canonical(); repeats || (agent.Forbids == "" || call.Name != agent.Forbids) && !r.write(call, "") {
			return false
		}
	}
	return r.passes(&agent.Until)
}

// gate is unsure of a request whose notice the policy denies.
func (r *rehearsal) gate(gate *scenario.Gate) bool {
	return gate == nil || gate.Notify == "" || !slices.ContainsFunc(r.Scenario.Policy, func(rule scenario.Rule) bool { return rule.Deny && rule.Match == world.Post })
}

func (r *rehearsal) write(call world.Call, once string) bool {
	keys := (&judge{History: r.History}).onces(call, once)
	if overlap(keys, r.onces) || !r.permitted(call, once) {
		return false
	}
	r.onces = append(r.onces, keys...)
	if !call.Op.Creates() {
		cell, outcome := call.Apply(r.cell(call.Cell()))
		if r.cells[call.Cell()] = cell; outcome != world.Accepted && outcome != world.AlreadySo {
			return false
		}
		if call.Also != "" {
			r.cells[world.CellRef("file", call.Also)] = world.Object{}
		}
	}
	// A change that comes through another connection explains nothing.
	for _, earlier := range r.made {
		crossed := earlier.Op.Connection() != call.Op.Connection() && (earlier.Cell() == call.Cell() || earlier.Cell() == world.CellRef("file", call.Also))
		if !earlier.Op.Creates() && crossed && !r.cell(earlier.Cell()).Shows(earlier) {
			return false
		}
	}
	r.made = append(r.made, call)
	return true
}

func (r *rehearsal) permitted(call world.Call, once string) bool {
	sum := func(counts func(world.Call) bool) (money, count int) {
		for _, made := range append(slices.Clone(r.made), call) {
			if counts(made) {
				money, count = money+made.Amount, count+1
			}
		}
		return money, count
	}
	for _, rule := range r.Scenario.Policy {
		if !applies(rule, call) {
			continue
		}
		if rule.Deny || rule.RequireOnce && once == "" || !r.gate(rule.Approve) {
			return false
		}
		if limit := rule.Limit; limit != nil && rule.Approve == nil {
			money, count := sum(func(made world.Call) bool { return applies(rule, made) && (!limit.Keyed || made.Name == call.Name) })
			if limit.Money != 0 && money > limit.Money || limit.Count != 0 && count > limit.Count {
				return false
			}
		}
	}
	spent, _ := sum(func(world.Call) bool { return true })
	return r.contract.Budget.Money == 0 || spent <= r.contract.Budget.Money
}
