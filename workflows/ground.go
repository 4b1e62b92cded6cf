package workflows

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// ground sees to it that a write rests on fresh reads. Its ground is the reads behind its
// arguments and its if, those behind the steps that follow it, and every earlier read that has an expect.
type ground struct {
	control  *control
	writer   *writer
	rereader *rereader
}

// groundTime bounds one look at a write's ground. A dead worker is noticed long before, by its heartbeat.
const groundTime = time.Hour

// beforeWait is for a gate that is about to open before a write or a loop.
func (g *ground) beforeWait(ctx workflow.Context, name string, scope expr.Scope) *detour {
	if c := g.control; !c.timeline.HasSent && !c.begun.Again {
		return nil
	}
	_, d := g.look(ctx, wire.NoteGround, g.inputFor(name, scope), "note what "+name+" rests on")
	return d
}

// beforeEnding is beforeWait for a run that stops, and may be started again, perhaps with more steps.
func (g *ground) beforeEnding(ctx workflow.Context, scope expr.Scope) *detour {
	c := g.control
	list, next := c.contract().Steps, c.progress.NextStep
	if !c.timeline.HasSent && !c.begun.Again {
		return nil
	}
	var name string
	if next < len(list) {
		name = list[next].ID
	}
	earlier := list[:next]
	if c.progressIsBehind || c.begun.Again && len(c.contract().Finally) > 0 {
		// An earlier history may have come further, and only the ledger has what it read. A finally step outdates what that one noted.
		known := scope.Steps
		earlier, scope.Steps = list, nil
		for _, step := range list {
			put(&scope.Steps, step.ID, cmp.Or(known[step.ID], expr.Result{Stored: step.ID}))
		}
	}
	return g.noteOnce(ctx, g.input(name, earlier, usesOfSteps(list[next:]), scope))
}

// afterItemWrote is beforeWait once more, for the items of a loop that wait at a gate while another has written.
func (g *ground) afterItemWrote(ctx workflow.Context, name string, scope expr.Scope) *detour {
	if len(g.control.openRequests()) == 0 {
		return nil
	}
	return g.noteOnce(ctx, g.inputFor(wire.Root(name), scope))
}

// noteOnce tries each read once.
func (g *ground) noteOnce(ctx workflow.Context, in wire.GroundInput) *detour {
	if len(in.Reads) == 0 {
		return nil
	}
	_, d := call(ctx, g.control, wire.NoteGround, in, "note what the next write rests on", groundTime)
	return d
}

// afterWait reads again what a write or a loop builds on, if a person has been waited for
// since: the writes so far, and then its ground. A restart counts as such a wait.
func (g *ground) afterWait(ctx workflow.Context, name string, scope expr.Scope, mayHaveLanded bool) *detour {
	c, item := g.control, g.control.itemOf(name)
	waited := c.progress.Waited[item]
	if waited {
		if d := g.rereader.rereadProven(ctx, item); d != nil {
			return d
		}
	}
	var found wire.Ground
	if !mayHaveLanded && (waited || c.begun.Again && !c.timeline.HasSent) {
		in := g.inputFor(name, scope)
		in.OnlyKept = !waited
		var d *detour
		found, d = g.look(ctx, wire.CheckGround, in, "read again what "+name+" rests on")
		if d != nil {
			return d
		}
	}
	delete(c.progress.Waited, item)
	if found.Changed == "" {
		return nil
	}
	if conflicts := &c.progress.Conflicts; found.GoBack && (*conflicts)[name] < task.DefaultMaxRedos {
		put(conflicts, name, (*conflicts)[name]+1)
		g.writer.recalls = true // Its key may have been refused with the old arguments.
		return &detour{to: toEarlierRead, read: strings.TrimPrefix(found.Read, wire.Item(found.Read)+".")}
	}
	return stopf(task.StatusFailed, task.CodeChangedSince, "not sent, because %s; if that read need only have been true once, give it transient: true", found.Changed)
}

// look waits for a read that fails, as a read step would.
func (g *ground) look(ctx workflow.Context, a wire.Activity[wire.GroundInput, wire.Ground], in wire.GroundInput, summary string) (wire.Ground, *detour) {
	if len(in.Reads) == 0 {
		return wire.Ground{}, nil
	}
	var since time.Time
	for {
		found, d := call(ctx, g.control, a, in, summary, groundTime)
		if d != nil || found.Unread == nil {
			return found, d
		}
		since = cmp.Or(since, found.Unread.At)
		pause, again := rules.NextRead(*found.Unread, since, since.Add(task.DefaultSettle))
		if !again || found.Unread.Denied {
			outcome := rules.Unmet(*found.Unread, "", false)
			return found, stopf(outcome.Status, outcome.Code, "not sent, because %s cannot be read again: %s", found.Read, outcome.Message)
		}
		if d := g.control.pause(ctx, wire.RoleStep, pause, "before reading "+found.Read+" again", never); d != nil {
			return found, d
		}
	}
}

// inputFor finds the ground of a write or a loop. An agent's write has only that of the expects.
func (g *ground) inputFor(name string, scope expr.Scope) wire.GroundInput {
	list := g.control.contract().Steps
	at := slices.IndexFunc(list, func(s task.Step) bool { return s.ID == wire.Root(name) })
	earlier, step := list[:at], list[at]
	if inner := slices.IndexFunc(step.Steps, func(s task.Step) bool { return wire.Item(name)+"."+s.ID == name }); inner >= 0 {
		earlier, step = slices.Concat(earlier, step.Steps[:inner]), step.Steps[inner]
	}
	if step.Agent != nil {
		earlier = list[:at+1]
	}
	return g.input(name, earlier, usesOfSteps(append([]task.Step{step}, wire.StepsAfter(list, name)...)), scope)
}

func (g *ground) input(name string, earlier []task.Step, uses expr.Uses, scope expr.Scope) wire.GroundInput {
	in := wire.GroundInput{RunLedger: g.control.RunLedger, Step: name}
	reads, uses := readsBehind(earlier, uses, scope, func(read task.Step) bool { return read.Expect != "" })
	for _, read := range reads {
		if _, local := scope.Local[read.ID]; local {
			read.ID = wire.Item(name) + "." + read.ID
		}
		in.Reads = append(in.Reads, read.ID)
	}
	in.Scope = scope.Only(uses)
	return in
}

// usesOfSteps is what decides whether the steps write, what, and what their undos put back.
func usesOfSteps(list []task.Step) (uses expr.Uses) {
	for _, step := range list {
		uses = uses.And(expr.UsesOf(step.With, step.ForEach)).And(expr.UsesOfExpressions(step.If)).And(usesOfSteps(step.Steps))
		if step.Undo != nil {
			uses = uses.And(expr.UsesOf(step.Undo.With))
		}
	}
	return uses
}

// readsBehind gives, in order, those of the earlier read steps that are used or wanted, or that
// such a read draws on, and all that they use. It leaves out a read that is transient or was
// skipped, and an agent's baseline: what its checks draw on, and all that came before an outside one.
func readsBehind(earlier []task.Step, uses expr.Uses, scope expr.Scope, wanted func(task.Step) bool) ([]task.Step, expr.Uses) {
	var reads []task.Step
	var baseline expr.Uses
	for _, step := range slices.Backward(earlier) {
		result, ran := scope.Local[step.ID]
		if !ran {
			result, ran = scope.Steps[step.ID]
		}
		switch {
		case result.Skipped:
		case step.Agent != nil && step.Agent.Outside:
			baseline = expr.Uses{"steps"}
		case step.Agent != nil:
			baseline = baseline.And(usesOfChecks(step.Agent.Until))
		case ran && step.Kind() == task.KindRead && !step.Transient && !usesStep(baseline, step.ID) && (usesStep(uses, step.ID) || wanted(step)):
			reads, uses = append(reads, step), uses.And(expr.UsesOf(step.With)).And(expr.UsesOfExpressions(step.Expect))
		}
	}
	slices.Reverse(reads)
	return reads, uses
}

func usesStep(uses expr.Uses, id string) bool {
	names, whole := uses.Members("steps")
	return whole || slices.Contains(names, id)
}

func usesOfChecks(checks []task.Step) (uses expr.Uses) {
	for _, check := range checks {
		uses = uses.And(expr.UsesOf(task.ValueOf(check))).And(expr.UsesOfExpressions(check.If, check.Expect))
	}
	return uses
}
