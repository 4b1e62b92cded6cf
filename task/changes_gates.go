package task

import (
	"fmt"
	"slices"
	"strings"
)

// plannedWrite is one place in a contract from which an operation can be sent.
type plannedWrite struct {
	// name is the same in every version of the contract.
	name, field string
	// operation is empty for a loop, which only has a gate.
	operation string
	with      Value
	gate      *Gate
	// step holds the write, and a loop around it may have a gate too.
	step placedStep
}

func (w plannedWrite) gates() []Gate {
	var gates []Gate
	if w.gate != nil {
		gates = append(gates, *w.gate)
	}
	// A loop's approval shows its writes, but not what would undo them.
	if loop := w.step.loop; loop != nil && loop.Approve != nil && w.field == w.step.field {
		gates = append(gates, *loop.Approve)
	}
	return gates
}

func (x stepIndex) writes() (all []plannedWrite, byName map[string]plannedWrite) {
	byName = map[string]plannedWrite{}
	for _, s := range x.all {
		var own []plannedWrite
		if s.Agent != nil {
			own = agentWrites(s)
		} else if s.Kind() == KindWrite || s.Kind() == KindLoop {
			own = []plannedWrite{{name: s.ID, field: s.field, operation: s.Action, with: s.With, gate: s.Approve}}
		}
		if u := s.Undo; u != nil {
			own = append(own, plannedWrite{name: s.ID + "'s undo", field: s.field + ".undo", operation: u.Action, with: u.With, gate: u.Approve})
		}
		for _, w := range own {
			w.step = s
			all, byName[w.name] = append(all, w), w
		}
	}
	return all, byName
}

// approvals checks that each approve still stands, and that no write goes around one.
func (c *contractChange) approvals() {
	oldWrites, old := c.old.writes()
	newWrites, now := c.now.writes()
	guarded := map[string][]plannedWrite{}
	for _, was := range oldWrites {
		if was.operation != "" && len(was.gates()) > 0 {
			guarded[was.operation] = append(guarded[was.operation], was)
		}
		if is, ok := now[was.name]; ok && was.gate != nil {
			c.keepsApproval(was, is)
		} else if was.gate != nil {
			c.report(was.step.list, was.name+" is gone, and its approve with it", dropAdvice)
		}
	}
	for _, is := range newWrites {
		was := old[is.name]
		var bypassed []plannedWrite
		for _, other := range guarded[is.operation] {
			tookOver := was.with != is.with && was.gate == nil &&
				(is.with == other.with || now[other.name].with != other.with || now[other.name].operation != other.operation)
			if other.name == is.name {
				bypassed = []plannedWrite{other}
				break
			} else if was.operation != is.operation || tookOver {
				bypassed = append(bypassed, other)
			}
		}
		reported := slices.ContainsFunc(c.problems, func(p Problem) bool {
			return strings.HasPrefix(p.Field, is.field+".approve") || is.step.loop != nil && strings.HasPrefix(p.Field, c.now.all[c.now.byID[is.step.loop.ID]].field+".approve")
		})
		if len(bypassed) > 0 && !reported && !slices.ContainsFunc(bypassed, is.guardedLike) {
			c.report(is.field+".approve", fmt.Sprintf("%s needed approval in %s, and would go without it here", is.operation, bypassed[0].name), "give this the same approve")
		}
	}
}

// guardedLike reports whether w needs the consent of whoever had to approve other.
func (w plannedWrite) guardedLike(other plannedWrite) bool {
	for _, needed := range other.gates() {
		if !slices.ContainsFunc(w.gates(), func(g Gate) bool { return !g.admitsMoreThan(needed) && !g.provesLessThan(needed) }) {
			return false
		}
	}
	return true
}

func (g Gate) admitsMoreThan(other Gate) bool {
	return len(other.By) > 0 && (len(g.By) == 0 || slices.ContainsFunc(g.By, func(by string) bool { return !slices.Contains(other.By, by) }))
}

func (g Gate) provesLessThan(other Gate) bool {
	return other.Proof == ProofVerified && g.Proof != ProofVerified
}

func (c *contractChange) keepsApproval(was, is plannedWrite) {
	c.keepsGate(is.field+".approve", was.gate, is.gate)
	c.hold(usesOfAll(was.gate), "the approve of "+was.name+" uses it", nil)
	// A step that is skipped asks nobody, and the steps after it would still run.
	why := "it decides whether " + was.name + " is put up for approval"
	c.hold(UsesOfExpressions(was.step.If), why, &was.step)
	if is.step.If != "" {
		c.differences(is.step.field+".if", ValueOf(Nullable(was.step.If)), ValueOf(is.step.If), why, nil)
	}
	if is.step.list != was.step.list || is.step.loopID() != was.step.loopID() {
		c.report(is.step.field, fmt.Sprintf("%s has moved from %s, but it needs approval", was.step.ID, was.step.field), restoreAdvice)
	} else if loop := was.step.loop; loop != nil {
		c.hold(UsesOfExpressions(loop.If), why, &was.step)
		if now, _ := c.now.find(loop.ID); now.If != "" {
			c.differences(now.field+".if", ValueOf(Nullable(loop.If)), ValueOf(now.If), why, nil)
		}
	}
}

// keepsGate lets within and notify change: silence approves nothing, however long it lasts.
func (c *contractChange) keepsGate(field string, was, is *Gate) {
	const why = "an approval cannot be weakened"
	if was == nil {
		return
	}
	if is == nil {
		c.report(field, "is gone, but "+why, restoreAdvice)
		return
	}
	if is.admitsMoreThan(*was) {
		c.report(field+".by", fmt.Sprintf("now admits others than %s, but %s", strings.Join(was.By, ", "), why), restoreAdvice)
	}
	if is.provesLessThan(*was) {
		c.report(field+".proof", "is no longer verified, but "+why, restoreAdvice)
	}
	if was.Question != "" {
		c.differences(field+".question", ValueOf(was.Question), ValueOf(Nullable(is.Question)), why, nil)
	}
	if !was.Show.IsZero() {
		c.differences(field+".show", was.Show, is.Show, why, nil)
	}
}
