package engine

import (
	"fmt"
	"slices"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// disagreement says why a task's own rows rule a completed record out, or is
// empty. It is a second opinion on [rules.Close], and takes nothing from the workflow.
func disagreement(tx *ledger.Tx, t *ledger.Task, in wire.SaveInput) (string, error) {
	switch {
	case len(in.Record.Remaining) > 0:
		return in.Record.Remaining[0] + " is not proven", nil
	case len(t.Dropped) > 0:
		return t.Dropped[0] + " was dropped", nil
	case t.Undoing != nil:
		return "its effects are being undone", nil //nolint:nilerr // A stop is an error only in workflow code.
	}
	unsettled, err := tx.Unsettled(t.Ref, in.ClosingStamp)
	if err != nil {
		return "", err
	}
	for _, w := range unsettled {
		switch change := changeOf(w); {
		case w.State == ledger.WriteRepaired:
		case w.Proof == nil:
			return w.Key.Step + " may have had an effect, and has never matched", nil
		case w.Stamp.Before(in.ClosingStamp):
			return w.Key.Step + " was left out of the last pass", nil
		case change == nil || !change.Allowed:
			return fmt.Sprintf("%s last read back as %s", w.Key.Step, w.Finding().Verdict), nil
		}
	}
	required, err := unconditionalWrites(tx, t.Ref)
	if err != nil || len(required) == 0 {
		return "", err
	}
	proven, err := tx.ProvenSteps(t.Ref)
	slices.Sort(proven)
	for _, name := range required {
		if _, ok := slices.BinarySearch(proven, name); !ok {
			return name + " has never matched", err
		}
	}
	return "", err
}

// unconditionalWrites names the writes of the contract that no if can skip.
func unconditionalWrites(tx *ledger.Tx, ref ledger.Ref) (names []string, err error) {
	contract, err := ledger.Contract.Get(tx, ref)
	if err != nil {
		return nil, err
	}
	for _, step := range contract.Steps {
		switch {
		case step.If != "":
		case step.Kind() == task.KindWrite:
			names = append(names, step.ID)
		case step.Kind() == task.KindLoop:
			list, err := ledger.Optional(ledger.ListOf(step.ID).Get(tx, ref))
			if list == nil {
				return append(names, step.ID), err
			}
			for _, inner := range step.Steps {
				for i := 0; i < len(list.Items) && inner.If == "" && inner.Kind() == task.KindWrite; i++ {
					names = append(names, list.Items[i].Name(step.ID)+"."+inner.ID)
				}
			}
		}
	}
	return names, nil
}
