package engine

import (
	"context"
	"slices"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// This file serves the runs that engine 1 began; see workflows/internal/released.

// checkReleasedConsent holds the policy's gates to approvals that do not say what they cover.
func (c *claim) checkReleasedConsent(gates []task.Gate) error {
	for _, gate := range gates {
		if !gate.PassedBy(c.Approvals) {
			return refusal{wire.Refusal{Policy: c.activities.policyAsking(c.Spec, gates)}}
		}
	}
	return nil
}

// policyAsking returns the worker's policy with a rule added for each gate that
// [task.Policy.Apply] would not find for this write. It is for a workflow that
// learns of gates by applying a policy to the arguments as written.
func (a *Activities) policyAsking(spec wire.Spec, gates []task.Gate) task.Policy {
	policy, found := slices.Clone(a.options.Policy), spec.Ruling(a.options.Policy).Gates
	for _, gate := range gates {
		if !slices.ContainsFunc(found, func(g task.Gate) bool { return task.ValueOf(g) == task.ValueOf(gate) }) {
			// JSON is a CEL literal. One that is too long cannot be evaluated, and so applies too.
			policy = append(policy, task.Rule{Match: spec.Operation, If: "args == " + spec.Args.String(), Approve: &gate})
		}
	}
	return policy
}

// supersededForReleased reports whether engine 1 expects a write not to be read
// again. If that hides a change, its completion is refused, and the task starts over.
func supersededForReleased(tx *ledger.Tx, w *ledger.Write) (bool, error) {
	if w.Target == "" || w.Proof == nil && (w.Ended == nil || w.Ended.Status != task.StatusFailed) {
		return false, nil
	}
	if t, err := tx.Task(w.Ref()); err != nil || t.Engine > 0 {
		return false, err
	}
	return tx.Superseded(w)
}

func (a *Activities) listWrites(ctx context.Context, c caller, in wire.ListInput) (page []wire.Listed, err error) {
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		writes, err := tx.DueWrites(c.Ref, in, wire.ListPage)
		for _, w := range writes {
			page = append(page, listingOf(w))
		}
		return err
	})
	return page, err
}
