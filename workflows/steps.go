package workflows

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// steps walks the lists of a contract.
type steps struct {
	control  *control
	results  *results
	report   *reporter
	writer   *writer
	rereader *rereader
	reader   *reader
	ground   *ground
	gates    *gates
	guard    *guard
}

// frame is where a list of steps runs: at the top, in a loop's item, or after the ending.
type frame struct {
	role wire.Role
	// A step's name is its ID between these.
	prefix, suffix string
	// check marks reads that must be true now, whatever they gave before.
	check bool
	// heldBefore marks checks that have passed once.
	heldBefore bool
	// ending is what a finally step sees.
	ending task.Outcome

	// local holds the results of a loop's item or of an agent's checks, whose
	// steps are not obligations by themselves. achieved is told of each.
	local    map[string]expr.Result
	achieved func(rules.Standing)
	item     task.Value
	// explained, if set, is told what each check that is false has read.
	explained func(check, why string)
	// loop is the consent that an item's writes inherit.
	loop *wire.Consent
	// unreached is as in [job].
	unreached bool
}

func (f frame) name(id string) string { return f.prefix + id + f.suffix }

// achievement is what a step has come to. The zero value proves nothing.
type achievement struct {
	expr.Result
	standing rules.Standing
}

func met(result expr.Result) achievement { return achievement{result, rules.StandingMet} }

func skipped() achievement { return achievement{expr.Result{Skipped: true}, rules.StandingSkipped} }

func finallyFrame(ending task.Outcome) frame {
	return frame{role: wire.RoleFinally, suffix: wire.EndingSuffix(ending.Status), ending: ending}
}

// finally runs the steps that are told how the task ends.
func (s *steps) finally(ctx workflow.Context, ending task.Outcome) *detour {
	return s.walk(ctx, finallyFrame(ending), s.control.contract().Finally, &s.control.progress.NextFinally)
}

// walk runs steps in order from *next, which it keeps up to date.
func (s *steps) walk(ctx workflow.Context, f frame, list []task.Step, next *int) *detour {
	for *next < len(list) {
		step := list[*next]
		switch d := s.run(ctx, f, step); {
		case d.leadsTo(toEarlierRead):
			*next = slices.IndexFunc(list, func(read task.Step) bool { return read.ID == d.read })
		case d != nil:
			return d
		default:
			*next++
		}
	}
	return nil
}

// run runs one step, and enters what became of it in the scope, the journal and the obligations.
func (s *steps) run(ctx workflow.Context, f frame, step task.Step) *detour {
	if d := s.control.mayStart(f.role); d != nil {
		return d
	}
	name, journal := f.name(step.ID), &s.report.journal
	journal.open(name, step, f.role)
	if f.local == nil {
		s.report.obligations.reopen(name)
	}
	achieved, d := s.perform(ctx, f, step)
	if d != nil {
		return journal.markStopped(name, d)
	}
	journal.change(name, func(e *entry) {
		switch {
		case s.control.dropped(name):
			e.State = task.StepDropped
		case achieved.Skipped:
			e.State = task.StepSkipped
		case e.State != task.StepChangedSince:
			e.State = task.StepDone
		}
	})
	if f.local == nil {
		s.report.obligations.set(name, achieved.standing)
	} else if f.achieved != nil {
		f.achieved(achieved.standing)
	}
	if achieved.standing == rules.StandingMet && f.role == wire.RoleStep && (step.Kind() == task.KindJudge || step.Kind() == task.KindRead && step.Expect != "") {
		s.report.obligations.substantiate(name)
	}
	s.results.remember(f, step.ID, achieved.Result)
	return nil
}

func (s *steps) perform(ctx workflow.Context, f frame, step task.Step) (achievement, *detour) {
	name, scope := f.name(step.ID), s.results.scope(f)
	if s.control.dropped(name) {
		return achievement{expr.Result{Skipped: true}, rules.StandingWaived}, nil
	}
	if step.Kind() == task.KindWrite {
		list := s.control.contract().Steps
		last := len(s.control.contract().Accept) == 0 && len(list) > 0 && name == list[len(list)-1].ID && !slices.ContainsFunc(list, hasChecks)
		// Its if counts only while it has no claim, which the writer finds out.
		achieved, d := s.writer.write(ctx, job{name: name, role: f.role, step: step, scope: scope, guard: s.guard, loop: f.loop, unreached: f.unreached, last: last})
		if f.loop != nil && !d.leadsTo(toNewHistory) {
			d = cmp.Or(d, s.ground.afterItemWrote(ctx, name, scope))
		}
		return achieved, d
	}
	if wanted, d := s.results.holds(ctx, scope, step.If); d != nil || !wanted {
		return skipped(), d
	}
	switch step.Kind() {
	case task.KindLoop:
		return s.loop(ctx, step, scope)
	case task.KindAgent:
		return s.agent(ctx, name, step, scope)
	default:
		return s.look(ctx, name, f, step, scope)
	}
}

// look runs a read or a judge. Either takes time, in which what was read before may have changed.
func (s *steps) look(ctx workflow.Context, name string, f frame, step task.Step, scope expr.Scope) (achieved achievement, d *detour) {
	if step.Kind() == task.KindJudge {
		achieved, d = s.judge(ctx, name, f.role, step, scope)
	} else {
		achieved, d = s.reader.read(ctx, name, f, step, scope)
	}
	if f.check {
		s.control.timeline.outdateWrites(workflow.Now(ctx))
	} else if f.role == wire.RoleStep {
		s.control.timeline.outdateAll(workflow.Now(ctx))
	}
	if f.heldBefore {
		d = changedSince(d, "the check")
	}
	return achieved, d
}
