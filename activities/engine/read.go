package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

func (a *Activities) read(ctx context.Context, c caller, in wire.ReadInput) (out wire.Reading, err error) {
	in, failed, err := a.resolveArgs(ctx, c.Ref, in)
	if err != nil {
		return out, err
	} else if failed != nil {
		return wire.Reading{Finding: *failed, Hopeless: true}, nil
	}
	question := task.ValueOf([]string{in.Operation, in.Args.Digest(), in.Expect}).Digest()
	if in.Keep {
		if kept, err := a.keptResult(ctx, c, in, question); err != nil {
			return out, err
		} else if kept != nil {
			out.Finding, out.Stored = a.forHistory(in.Operation, kept.Finding)
			return out, nil
		}
	}

	if out, err = a.inspect(ctx, c, in); err != nil || out.Busy > 0 {
		return out, err
	}
	if out.Finding.Verdict == task.VerdictMatched {
		err = a.update(ctx, c, func(tx *ledger.Tx, t *ledger.Task) error {
			return ledger.ResultOf(in.Step).Put(tx, c.Ref, ledger.Result{Finding: out.Finding, Question: question, Seq: t.Seq})
		})
	} else if in.Explain {
		out.Explanation = a.explain(in, out.Finding)
	}
	out.Finding, out.Stored = a.forHistory(in.Operation, out.Finding)
	return out, err
}

// resolveArgs turns a read's With, if it has one, into its Args. The finding says why it cannot.
func (a *Activities) resolveArgs(ctx context.Context, ref ledger.Ref, in wire.ReadInput) (_ wire.ReadInput, failed *task.Finding, err error) {
	if in.With.IsZero() {
		return in, nil, nil
	}
	if in.Scope, err = a.hydrate(ctx, ref, in.Scope); err != nil {
		return in, nil, err
	}
	var wrong error
	if in.Args, wrong = in.Scope.Resolve(in.With); wrong != nil {
		message := task.ClipText("with: "+wrong.Error(), wire.MaxShown)
		failed = &task.Finding{Verdict: task.VerdictUnreadable, Code: string(task.CodeExpression), Message: message, At: a.now()}
	}
	in.Scope = in.Scope.Only(task.UsesOfExpressions(in.Expect))
	return in, failed, nil
}

// inspect makes one read and holds it to its expectation. The finding is whole.
func (a *Activities) inspect(ctx context.Context, c caller, in wire.ReadInput) (out wire.Reading, err error) {
	op, err := a.registry.Find(in.Operation, task.KindRead)
	if err != nil {
		out.Finding = evidence.Unreadable(err)
		out.Finding.At = a.now()
		return out, nil
	}
	scope, err := a.hydrate(ctx, c.Ref, in.Scope)
	if err != nil {
		return out, err
	}
	call := Call{Phase: PhaseRead, Connection: op.Connection, Operation: in.Operation, Key: task.Key{Task: c.ID, Step: in.Step}}
	out.Finding, out.Busy = a.look(ctx, call, in.Timeout, func(ctx context.Context) task.Finding {
		finding, err := a.registry.Inspect(ctx, in.Operation, in.Args, in.Expect, scope)
		if known, ok := errors.AsType[*evidence.Error](err); ok {
			out.Hopeless = known.Kind == evidence.Invalid
			if known.Kind == evidence.NotFound {
				finding.Verdict = task.VerdictAbsent
			}
		}
		return finding
	})
	return out, nil
}

// keptResult returns a step's earlier result if a write that followed it may
// stand. Reading afresh could then set the rest of the task at odds with that write.
func (a *Activities) keptResult(ctx context.Context, c caller, in wire.ReadInput, question string) (kept *ledger.Result, err error) {
	err = a.ledger.View(ctx, func(tx *ledger.Tx) error {
		result, err := found(ledger.ResultOf(in.Step).Get(tx, c.Ref))
		if result == nil || result.Question != question {
			return err
		}
		used, err := tx.WrittenSince(c.Ref, wire.Item(in.Step), result.Seq, in.KeepForFinally)
		if err == nil && !used {
			used, err = anyBriefed(tx, c.Ref, in.KeepFor)
		}
		if used {
			kept = result
		}
		return err
	})
	return kept, err
}

func (a *Activities) evaluate(ctx context.Context, c caller, in wire.EvaluateInput) (out wire.Evaluated, err error) {
	if in.Scope, err = a.hydrate(ctx, c.Ref, in.Scope); err != nil {
		return out, err
	}
	if out = in.Evaluated(); in.Hold {
		err = hold(ctx, a, c, &out.Value, &out.Held)
	}
	return out, err
}

// hydrate fills in the results that the workflow left in the ledger. The scope
// comes from [task.Scope.Only], so all of them are in Steps.
func (a *Activities) hydrate(ctx context.Context, ref ledger.Ref, scope task.Scope) (task.Scope, error) {
	if len(scope.Steps) == 0 {
		return scope, nil
	}
	scope.Steps = maps.Clone(scope.Steps)
	err := a.ledger.View(ctx, func(tx *ledger.Tx) error {
		for id, result := range scope.Steps {
			if result.Stored == "" {
				continue
			}
			stored, err := storedResult(tx, ref, result.Stored)
			if err != nil {
				return err
			}
			scope.Steps[id] = task.Result{Observed: stored.Finding.Observed, Ref: stored.Finding.Ref, Version: stored.Finding.Version, Output: stored.Output}
		}
		return nil
	})
	return scope, err
}

// storedResult is empty for a step that left none, so that expressions over it fail by name.
func storedResult(tx *ledger.Tx, ref ledger.Ref, step string) (ledger.Result, error) {
	w, err := found(tx.LatestWrite(ref, step))
	if err != nil {
		return ledger.Result{}, err
	}
	if w != nil && w.Proof != nil {
		return ledger.Result{Finding: *cmp.Or(w.Seen, w.Proof)}, nil
	}
	result, err := found(ledger.ResultOf(step).Get(tx, ref))
	if result == nil {
		return ledger.Result{}, err
	}
	return *result, nil
}
