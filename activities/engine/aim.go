package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// takeAim gives a claim what is known before the send of what its write changes.
func (a *Activities) takeAim(ctx context.Context, c *claim) error {
	if c.Effect == task.StepEffectSet {
		c.op = c.op.AsSet()
	}
	c.aim = rules.Aim{Target: c.plan.Target, Declared: !cmp.Or(c.TargetTemplate, c.op.Target).IsZero()}
	if c.TargetTemplate.IsZero() {
		return nil
	}
	c.aim.Target = nil
	if connector.KnownOnceVerified(c.TargetTemplate) {
		return nil
	}
	scope, err := a.LoadResults(ctx, c.Ref, c.Scope.Only(expr.UsesOf(c.TargetTemplate)))
	if err != nil {
		return err
	}
	scope.Args = c.args
	c.aim.Target, err = scope.Target(c.TargetTemplate)
	if err != nil {
		return refuse(task.StatusFailed, task.CodeExpression, "%s", a.registry.Scrub(err.Error()))
	}
	return nil
}

func (a *Activities) sameTarget(ctx context.Context, c Caller, in wire.WriteInput) (same bool, err error) {
	would, err := a.newClaim(ctx, c, in)
	if _, refused := errors.AsType[refusalError](err); refused {
		return false, nil
	} else if err != nil {
		return false, err
	}
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		made, err := tx.Write(ledger.VendorKey(c.Namespace, in.Key))
		same = err == nil && (would.aim.Target.Is(made.Aim.Target) || len(would.aim.Target) == 0 && task.SameArgs(would.Args, made.Args))
		return err
	})
	return same, err
}

// reachOf says where a write may supersede others. If what a read before the
// send observed does not give a whole target, all below its first segments is in reach.
func reachOf(op task.Operation, traits task.Traits, aim rules.Aim, scope expr.Scope) ledger.Reach {
	connection, _, _ := strings.Cut(op.Name, ".")
	reach := ledger.Reach{Connection: connection}
	switch {
	case traits.Deletes && len(aim.Target) > 0:
		reach.Below = append(reach.Below, aim.Target)
	case traits.Sets:
		reach.At = aim.Target
	}
	further, _ := op.Supersedes.Items()
	for _, template := range further {
		target, _ := scope.Target(template)
		reach.Below = append(reach.Below, target)
	}
	return reach
}

// completeAim adds the targets that take a read-back to know. One that cannot be worked
// out is left out: the write is verified all the same, and it then excuses nothing.
func (a *Activities) completeAim(tx *ledger.Tx, w *ledger.Write) error {
	op, _ := a.registry.Operation(w.Operation)
	template := cmp.Or(w.TargetTemplate, op.Target)
	further, _ := op.Supersedes.Items()
	late := connector.KnownOnceVerified(template)
	if len(w.Aim.Target) == 0 && !late && w.Proof.Target != "" {
		w.Aim.Target = task.Target{w.Proof.Target}
	}
	if !late && len(further) == 0 {
		return nil
	}
	scope, err := loadResults(tx, w.Ref(), w.Scope.Only(expr.UsesOf(template)))
	if err != nil {
		return err
	}
	scope.Args, scope.Key, scope.Observed = cmp.Or(w.Canonical, w.Args), w.VendorKey(), w.Proof.Observed
	if target, err := scope.Target(template); late && err == nil {
		w.Aim.Target = target
	}
	for _, each := range further {
		if target, err := scope.Target(each); err == nil {
			w.Aim.Supersedes = append(w.Aim.Supersedes, target)
		}
	}
	return nil
}

// AimAgain gives a write of an earlier release, in memory, the target that it would have today.
func (a *Activities) AimAgain(tx *ledger.Tx, w *ledger.Write) error {
	if !w.Unaimed {
		return nil
	}
	w.Unaimed = false
	if op, err := a.registry.Find(w.Operation, task.KindWrite); err == nil {
		plan, _ := op.Check(cmp.Or(w.Canonical, w.Args))
		w.Aim, w.Traits.Deletes = rules.Aim{Target: plan.Target, Declared: !op.Target.IsZero()}, op.Traits.Deletes
	}
	if len(w.Aim.Target) == 0 && w.FormerTarget != "" && !w.Traits.Generic {
		w.Aim.Target = task.Target{w.FormerTarget}
	}
	if w.Proof == nil {
		return nil
	}
	return a.completeAim(tx, w)
}

// AimEarlierReleases works out which of the writes that an earlier release made for a task supersede which. That
// release did not read a write again before the next, so it is taken to have held unless it was seen not to.
// The migration cannot do this, since targets come from the settings. The task must be locked.
func (a *Activities) AimEarlierReleases(tx *ledger.Tx, ref ledger.Ref) error {
	writes, err := tx.UnaimedWrites(ref)
	if err != nil {
		return err
	}
	// The writes of a loop can land in another order than that of their first claims.
	slices.SortStableFunc(writes, func(a, b *ledger.Write) int { return a.Tally().EndedAt.Compare(b.Tally().EndedAt) })
	for _, w := range writes {
		if err := a.AimAgain(tx, w); err != nil {
			return err
		}
		op, _ := a.registry.Operation(w.Operation)
		earlier, err := tx.OpenWrites(ref, reachOf(op, w.Traits, w.Aim, expr.Scope{Args: cmp.Or(w.Canonical, w.Args), Observed: w.Finding().Observed}))
		if err != nil {
			return err
		}
		for _, other := range earlier {
			repaired, err := repairs(tx, w.Key, other)
			if err != nil {
				return err
			}
			if other.Proof != nil && !other.Disturbed || repaired {
				w.Follows = append(w.Follows, other.VendorKey())
			}
		}
		if w.Proof != nil {
			err = supersede(tx, w)
		}
		if err := cmp.Or(err, tx.PutWrite(w)); err != nil {
			return err
		}
	}
	return nil
}
