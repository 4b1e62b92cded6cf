package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

func (a *Activities) planLoop(ctx context.Context, c caller, in wire.PlanInput) (wire.Plan, error) {
	scope, err := a.hydrate(ctx, c.Ref, in.Scope)
	if err != nil {
		return wire.Plan{}, err
	}
	p := planner{Activities: a, loop: in.Loop, scope: scope}
	p.items, err = a.freeze(ctx, c, in.Loop, scope)
	if err == nil {
		err = a.ledger.View(ctx, func(tx *ledger.Tx) error { return p.plan(tx, c) })
	}
	if stop, ok := errors.AsType[*wire.Stop](err); ok {
		return wire.Plan{Stop: stop, Items: len(p.items)}, nil
	}
	return p.out, err
}

// freeze returns the list that the loop first had. Only a changed contract makes a new one.
func (a *Activities) freeze(ctx context.Context, c caller, loop task.Step, scope task.Scope) ([]wire.LoopItem, error) {
	templates := task.ValueOf([]task.Value{loop.ForEach, task.ValueOf(loop.ItemKey)})
	source := task.ValueOf([]task.Value{templates, task.ValueOf(scope.Only(task.UsesOf(templates)).Inputs)}).Digest()
	var list *ledger.List
	err := a.ledger.View(ctx, func(tx *ledger.Tx) (err error) {
		list, err = found(ledger.ListOf(loop.ID).Get(tx, c.Ref))
		return err
	})
	if err != nil {
		return nil, err
	}
	if list != nil && list.Source == source {
		return list.Items, nil
	}
	items, wrong := itemsOf(loop, scope)
	if wrong != nil {
		return nil, wire.Stopf(task.StatusFailed, task.CodeInvalidItems, "%v", wrong)
	}
	err = a.update(ctx, c, func(tx *ledger.Tx, _ *ledger.Task) error {
		// An attempt that timed out may have got here first.
		if list, err := found(ledger.ListOf(loop.ID).Get(tx, c.Ref)); err != nil {
			return err
		} else if list != nil && list.Source == source {
			items = list.Items
			return nil
		}
		return ledger.ListOf(loop.ID).Put(tx, c.Ref, ledger.List{Items: items, Source: source})
	})
	return items, err
}

func itemsOf(loop task.Step, scope task.Scope) ([]wire.LoopItem, error) {
	list, err := scope.Resolve(loop.ForEach)
	if err != nil {
		return nil, fmt.Errorf("for_each: %w", err)
	}
	values, ok := list.Items()
	if !ok {
		return nil, fmt.Errorf("for_each gave %s, which is not a list", list.Clip(100))
	}
	if limit := cmp.Or(loop.MaxItems, task.DefaultMaxItems); len(values) > limit {
		return nil, fmt.Errorf("for_each gave %d items, and max_items is %d", len(values), limit)
	}
	items, seen := make([]wire.LoopItem, len(values)), map[string]bool{}
	for i, value := range values {
		scope.Item = value
		key, err := scope.Render(loop.ItemKey)
		switch {
		case err != nil:
			return nil, fmt.Errorf("item_key of item %d: %w", i+1, err)
		case key == "" || len(key) > task.MaxItemKeySize || strings.ContainsFunc(key, unicode.IsControl):
			return nil, fmt.Errorf("item_key of item %d is %q, and must be one line of 1 to %d bytes", i+1, task.ClipText(key, 100), task.MaxItemKeySize)
		case seen[key]:
			return nil, fmt.Errorf("two items have the item_key %q", key)
		case value.Size() > task.MaxItemSize:
			return nil, fmt.Errorf("item %q takes %d bytes, and the limit is %d", key, value.Size(), task.MaxItemSize)
		}
		items[i], seen[key] = wire.LoopItem{Key: key, Value: value}, true
	}
	return items, nil
}

func (a *Activities) listItems(ctx context.Context, c caller, in wire.ItemsInput) (page []wire.LoopItem, err error) {
	const pageItems, pageBytes = 250, 128 << 10
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		if _, err := c.current(tx); err != nil {
			return err
		}
		list, err := ledger.ListOf(in.Loop).Get(tx, c.Ref)
		if err != nil {
			return err
		}
		for size, i := 0, in.From; i < len(list.Items) && len(page) < pageItems && size < pageBytes; i++ {
			page, size = append(page, list.Items[i]), size+list.Items[i].Value.Size()
		}
		return nil
	})
	return page, err
}

// planner works out a loop's writes before the first one is made.
type planner struct {
	*Activities
	loop  task.Step
	scope task.Scope
	items []wire.LoopItem

	// more is the money that is not counted as spent yet.
	more map[string]int64
	out  wire.Plan
}

func (p *planner) plan(tx *ledger.Tx, c caller) error {
	t, err := c.current(tx)
	if err != nil {
		return err
	}
	p.more, p.out = map[string]int64{}, wire.Plan{Items: len(p.items), Shown: task.Shown{Total: map[string]int64{}}}
	p.classify()
	for _, item := range p.items {
		for _, step := range p.loop.Steps {
			name := item.Name(p.loop.ID) + "." + step.ID
			if step.Kind() != task.KindWrite || wire.Within(name, t.Dropped) {
				continue
			}
			w, err := found(tx.LatestWrite(c.Ref, name))
			if err != nil {
				return err
			}
			if w != nil && w.Proof != nil && !w.Retired {
				continue
			}
			if err := p.add(item, step, w); err != nil {
				return err
			}
		}
	}
	if stop := overBudget(t, p.more); stop != nil {
		return stop
	}
	if size := task.ValueOf(p.out.Shown).Size(); size > task.MaxBatchSize {
		return wire.Stopf(task.StatusFailed, task.CodeTooLarge, "the rows to approve take %d bytes, and the limit is %d; split the list over several tasks", size, task.MaxBatchSize)
	}
	return nil
}

// classify finds the writes whose arguments are known before their item runs.
func (p *planner) classify() {
	for _, step := range p.loop.Steps {
		switch op, _ := p.registry.Operation(step.Action); {
		case step.Kind() != task.KindWrite:
		case !p.local(task.UsesOf(step.With)):
			p.out.Exact = append(p.out.Exact, step.ID)
		case op.Traits.Money:
			p.out.Apart = append(p.out.Apart, step.ID)
			p.unresolved("%s moves an amount that is not in the total, so each one is asked about when it is known", step.ID)
		default:
			p.unresolved("the arguments of %s depend on earlier steps of its item: %s", step.ID, step.With.Mask(op.Hide).Clip(wire.MaxShown))
		}
	}
}

// local reports whether expressions refer to a step of the item.
func (p *planner) local(uses task.Uses) bool {
	names, whole := uses.Members("steps")
	return whole || slices.ContainsFunc(p.loop.Steps, func(s task.Step) bool { return slices.Contains(names, s.ID) })
}

func (p *planner) unresolved(format string, args ...any) {
	const most = 50
	if shown := &p.out.Shown; p.loop.Approve != nil && len(shown.Unresolved) < most {
		shown.Unresolved = append(shown.Unresolved, fmt.Sprintf(format, args...))
	}
}

// add plans one write. An earlier claim on it, which may be nil, has fixed its arguments.
func (p *planner) add(item wire.LoopItem, step task.Step, claimed *ledger.Write) error {
	scope := p.scope
	scope.Item = item.Value
	pinned := claimed != nil && !claimed.Retired && !claimed.Tally().NoEffect()
	if !pinned && step.If != "" && !p.local(task.UsesOfExpressions(step.If)) {
		if wanted, err := scope.Test(step.If); err == nil && !wanted {
			return nil
		}
	}
	row := task.Row{Item: item.Key, Step: step.ID, Operation: step.Action}
	if slices.Contains(p.out.Exact, step.ID) {
		args, wrong := scope.Resolve(step.With)
		if pinned {
			if args != claimed.Args {
				// Under its next key, if it gets one, it would not be the write that is shown.
				p.out.Apart = append(p.out.Apart, claimed.Key.Step)
			}
			args, wrong = claimed.Args, nil
		}
		if wrong == nil {
			row.Args, wrong = p.price(step.Action, args, pinned && claimed.Charged)
		}
		// With an if that is yet to be decided, the write may never be wanted.
		if wrong != nil && p.loop.OnItemFailure != task.OnItemFailureContinue && step.If == "" {
			return wire.Stopf(task.StatusFailed, task.CodeInvalidArguments, "%s.%s: %v; no more items were started", item.Name(p.loop.ID), step.ID, wrong)
		} else if wrong != nil {
			p.unresolved("%s.%s cannot be sent: %v", item.Name(p.loop.ID), step.ID, wrong)
			return nil
		}
	}
	if p.loop.Approve != nil {
		p.out.Shown.Rows = append(p.out.Shown.Rows, row)
	}
	return nil
}

// price adds a write's money and its gates to the plan, and returns the arguments to show.
func (p *planner) price(operation string, args task.Value, charged bool) (task.Value, error) {
	op, err := p.registry.Find(operation, task.KindWrite)
	if err != nil {
		return args, err
	}
	planned, err := op.Check(args)
	if err != nil {
		return args, err
	}
	if money := planned.Money; op.Traits.Money {
		p.out.Shown.Total[money.Currency] = addMoney(p.out.Shown.Total[money.Currency], money.Amount)
		if !charged {
			p.more[money.Currency] = addMoney(p.more[money.Currency], money.Amount)
		}
	}
	// A missing once is for the write itself to report.
	for _, gate := range p.options.Policy.Apply(operation, args, "planned").Gates {
		// The gate's own question is about one write's args.
		gate.Question, gate.Show = "", task.Value{}
		if !slices.ContainsFunc(p.out.Gates, func(g task.Gate) bool { return task.ValueOf(g) == task.ValueOf(gate) }) {
			p.out.Gates = append(p.out.Gates, gate)
		}
	}
	return args.Mask(op.Hide), nil
}
