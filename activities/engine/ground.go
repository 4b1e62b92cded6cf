package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// grounding is one look at the reads that a write rests on.
type grounding struct {
	*Activities
	Caller   Caller
	task     *ledger.Task
	contract *task.Task
	// then has the results as they were before the wait, and now as they are.
	then, now expr.Scope
}

// groundRead is a read step with what the ledger holds about it.
type groundRead struct {
	task.Step
	name   string
	result *ledger.StepResult
	// written means that the task has written since. noted is then the reading that followed its last write, if there is one.
	written bool
	noted   *ledger.StepResult
}

func (a *Activities) newGrounding(ctx context.Context, c Caller, in wire.GroundInput) (*grounding, []groundRead, error) {
	g := &grounding{Activities: a, Caller: c}
	reads := make([]groundRead, len(in.Reads))
	err := a.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		g.task, err = c.Current(tx)
		if err == nil {
			g.contract, err = ledger.Contract.Get(tx, c.Ref)
		}
		for i := 0; i < len(reads) && err == nil; i++ {
			reads[i], err = g.load(tx, in.Reads[i])
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	g.then, err = a.LoadResults(ctx, c.Ref, in.Scope)
	g.now = g.then
	g.then.Steps, g.now.Steps = cloneResults(g.then.Steps), cloneResults(g.then.Steps)
	for i, r := range reads {
		result := cmp.Or(r.result, &ledger.StepResult{Finding: task.Finding{Verdict: task.VerdictMatched, At: g.task.RunStartedAt}})
		// The write is made from the run's own copy. After an upgrade, the ledger may have a later reading.
		if had, used := g.then.Steps[r.ID]; used {
			result.Finding.Observed, result.Finding.Ref, result.Finding.Version = had.Observed, had.Ref, had.Version
		}
		reads[i].result = result
	}
	return g, slices.DeleteFunc(reads, func(r groundRead) bool { return in.OnlyKept && !r.result.Finding.At.Before(g.task.RunStartedAt) }), err
}

func cloneResults(results map[string]expr.Result) map[string]expr.Result {
	return maps.Collect(maps.All(results))
}

// stepNamed finds a step of a contract, or of one of its loops, by its full name.
func stepNamed(contract *task.Task, name string) task.Step {
	root, _ := contract.Step(wire.Root(name))
	if at := slices.IndexFunc(root.Steps, func(s task.Step) bool { return wire.Item(name)+"."+s.ID == name }); at >= 0 {
		return root.Steps[at]
	}
	return root
}

func (g *grounding) load(tx *ledger.Tx, name string) (r groundRead, err error) {
	r.Step, r.name = stepNamed(g.contract, name), name
	r.result, err = ledger.Optional(ledger.ResultOf(name).Get(tx, g.Caller.Ref))
	if r.result == nil {
		return r, err
	}
	r.written, err = tx.WrittenSince(g.Caller.Ref, wire.Item(name), r.result.Seq, true)
	if !r.written {
		return r, err
	}
	noted, err := ledger.Optional(ledger.GroundOf(name).Get(tx, g.Caller.Ref))
	if noted == nil || noted.Question != r.result.Question {
		return r, err
	}
	outdated, err := tx.ChangedSince(g.Caller.Ref, wire.Item(name), noted.Seq)
	if !outdated {
		r.noted = noted
	}
	return r, err
}

// read makes a read as its step would now. Arguments that can no longer be worked out find nothing.
func (g *grounding) read(ctx context.Context, r groundRead) (task.Finding, error) {
	args, wrong := g.now.Resolve(r.With)
	if wrong != nil {
		return task.Finding{Verdict: task.VerdictAbsent, Message: "with: " + wrong.Error(), At: g.Activities.now()}, nil //nolint:nilerr // That is what it found.
	}
	in := wire.ReadInput{Step: r.name, Operation: r.Read, Args: args, Expect: r.Expect, Scope: g.now, Timeout: r.ReadTimeout(g.registry.ReadTimeouts())}
	return g.Peek(ctx, g.Caller, in)
}

func resultOf(f task.Finding) expr.Result {
	return expr.Result{Observed: f.Observed, Ref: f.Ref, Version: f.Version}
}

func (g *grounding) unread(r groundRead, f task.Finding) (wire.Ground, bool) {
	return wire.Ground{Read: r.name, Unread: new(g.shownFor(r.Read, f))}, f.Verdict == task.VerdictUnreadable
}

// noteGround keeps the first reading after the task's last write. A later one would hide what has changed in between.
func (a *Activities) noteGround(ctx context.Context, c Caller, in wire.GroundInput) (wire.Ground, error) {
	g, reads, err := a.newGrounding(ctx, c, in)
	if err != nil {
		return wire.Ground{}, err
	}
	noted := map[string]task.Finding{}
	for _, r := range reads {
		if r.noted != nil {
			g.now.Steps[r.ID] = resultOf(r.noted.Finding)
		}
		if r.noted != nil || !r.written {
			continue
		}
		f, err := g.read(ctx, r)
		if out, failed := g.unread(r, f); failed || err != nil {
			out.Noted = noted
			return out, err
		}
		g.now.Steps[r.ID] = resultOf(f)
		err = a.Update(ctx, c, func(tx *ledger.Tx, _ *ledger.Task) error {
			return ledger.GroundOf(r.name).Put(tx, c.Ref, ledger.StepResult{Finding: f, Question: r.result.Question, Seq: g.task.Seq})
		})
		if err != nil {
			return wire.Ground{}, err
		}
		if whole, cut := a.forHistory(r.Read, f); !cut {
			noted[r.name] = whole
		}
	}
	return wire.Ground{Noted: noted}, nil
}

func (a *Activities) checkGround(ctx context.Context, c Caller, in wire.GroundInput) (wire.Ground, error) {
	g, reads, err := a.newGrounding(ctx, c, in)
	if err != nil {
		return wire.Ground{}, err
	}
	var moved []groundRead
	for _, r := range reads {
		if r.written && r.noted == nil {
			continue // No reading tells the task's own changes from others: it was terminated, or has written since the wait.
		}
		was := cmp.Or(r.noted, r.result).Finding
		f, err := g.read(ctx, r)
		if out, failed := g.unread(r, f); failed || err != nil {
			return out, err
		}
		if was.Verdict == task.VerdictMatched && f.Verdict != task.VerdictMatched {
			why := rules.Unmet(g.shownFor(r.Read, f), "", false).Message
			return wire.Ground{Read: r.name, Changed: fmt.Sprintf("%s held before the wait, and no longer does: %s", r.name, why)}, nil
		}
		g.then.Steps[r.ID], g.now.Steps[r.ID] = resultOf(was), resultOf(f)
		if resultOf(was) != resultOf(f) {
			moved = append(moved, r)
		}
	}
	if len(moved) == 0 {
		return wire.Ground{}, nil
	}
	return g.compare(ctx, in.Step, moved)
}

// compare says whether the reads that have moved now give a write another if, or other arguments.
func (g *grounding) compare(ctx context.Context, name string, moved []groundRead) (wire.Ground, error) {
	step := stepNamed(g.contract, name)
	condition, arguments := g.differs(step)
	if step.Kind() == task.KindLoop {
		inCondition, inArguments, err := g.itemsDiffer(ctx, step)
		if err != nil {
			return wire.Ground{}, err
		}
		condition, arguments = condition || inCondition, inArguments
	}
	later := wire.StepsAfter(g.contract.Steps, name)
	arguments = arguments || slices.ContainsFunc(later, g.goesOtherwise)
	out := wire.Ground{Read: moved[0].name}
	switch {
	case condition:
		out.Changed = fmt.Sprintf("%s has changed during the wait, and the if now gives another answer", out.Read)
	case arguments:
		out.Changed = fmt.Sprintf("%s has changed during the wait, and now gives other arguments", out.Read)
		// A read that only moved is no reason to fail, if those that matter can be made again.
		for _, r := range moved {
			if r.written {
				g.now.Steps[r.ID] = g.then.Steps[r.ID]
			}
		}
		fresh := slices.DeleteFunc(moved, func(r groundRead) bool { return r.written || wire.Item(r.name) != wire.Item(name) })
		if _, stillDiffers := g.differs(step); len(fresh) > 0 && (stillDiffers || step.Kind() == task.KindLoop || slices.ContainsFunc(later, g.goesOtherwise)) {
			out.Read, out.GoBack = fresh[0].name, true
		}
	default:
		out.Read = ""
	}
	return out, nil
}

// differs works a step's if and arguments out before and after the wait, those of its undo too.
func (g *grounding) differs(step task.Step) (inCondition, inArguments bool) {
	if step.If != "" {
		was, _ := g.then.Test(step.If)
		is, _ := g.now.Test(step.If)
		inCondition = was != is
	}
	return inCondition, g.resolvesOtherwise(step.With) || step.Undo != nil && g.resolvesOtherwise(step.Undo.With)
}

// goesOtherwise reports whether anything differs in a step that the task has yet to reach.
// One with on_conflict leaves its arguments to the target, which refuses old ones.
func (g *grounding) goesOtherwise(step task.Step) bool {
	inCondition, inArguments := g.differs(step)
	return inCondition || inArguments && step.OnConflict == nil || g.resolvesOtherwise(step.ForEach) || slices.ContainsFunc(step.Steps, g.goesOtherwise)
}

// resolvesOtherwise compares a template part by part, since one that draws on a step to come fails both times.
func (g *grounding) resolvesOtherwise(template task.Value) bool {
	if fields, ok := template.Fields(); ok {
		return slices.ContainsFunc(slices.Collect(maps.Values(fields)), g.resolvesOtherwise)
	}
	if items, ok := template.Items(); ok {
		return slices.ContainsFunc(items, g.resolvesOtherwise)
	}
	then, now := g.then, g.now
	then.CheckAmounts, now.CheckAmounts = false, false // A part does not say whether it is an amount.
	was, _ := then.Resolve(template)
	is, _ := now.Resolve(template)
	return was != is
}

// itemsDiffer is differs for the writes that a loop has yet to make, and for its list until it has made one.
func (g *grounding) itemsDiffer(ctx context.Context, loop task.Step) (inCondition, inArguments bool, err error) {
	err = g.ledger.View(ctx, func(tx *ledger.Tx) error {
		list, err := ledger.ListOf(loop.ID).Get(tx, g.Caller.Ref)
		if err != nil {
			return err
		}
		begun := false
		for _, item := range list.Items {
			g.then.Item, g.now.Item = item.Value, item.Value
			for _, step := range loop.Steps {
				w, err := ledger.Optional(tx.LatestWrite(g.Caller.Ref, item.Name(loop.ID)+"."+step.ID))
				if err != nil {
					return err
				}
				if w != nil && (w.Proof != nil || w.Stands()) {
					begun = true
					continue
				}
				condition, arguments := g.differs(step)
				inCondition, inArguments = inCondition || condition, inArguments || arguments
			}
		}
		inArguments = inArguments || !begun && g.resolvesOtherwise(loop.ForEach)
		return nil
	})
	return inCondition, inArguments, err
}
