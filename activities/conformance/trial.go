package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// bench is what a rule works with.
type bench struct {
	t        *testing.T
	registry *connector.Registry
	op       task.Operation
	fixture  Fixture
	settle   time.Duration
	grace    time.Duration
}

// trial is one case, and what a worker would know about it.
type trial struct {
	bench
	Case
	write evidence.Write[task.Value]
}

func newKey() string { return "default/conformance-" + rand.Text() + "/step/0" }

func plainText() string { return "plain " + rand.Text()[:8] }

func (b bench) prepare(text string) (trial, error) {
	tr := trial{bench: b, Case: b.fixture(b.t, text)}
	if tr.Args == nil || tr.Other == nil || tr.Effects == nil {
		return tr, errors.New("the fixture must set Args, Other and Effects")
	}
	args, err := b.valid("Args", tr.Args)
	if err != nil {
		return tr, err
	}
	tr.write = evidence.Write[task.Value]{Args: args, Key: newKey(), Search: true, Since: time.Now()}
	return tr, tr.wantEffects("before the send", 0)
}

func (b bench) valid(field string, from any) (task.Value, error) {
	args, err := task.NewValue(from)
	if err == nil {
		err = b.registry.CheckArgs(b.op.Name, args)
	}
	if err != nil {
		return args, fmt.Errorf("the fixture's %s are not valid: %w", field, err)
	}
	return args, nil
}

// land prepares a case, sends it, and waits until it is matched.
func (b bench) land(text string) (trial, error) {
	tr, err := b.prepare(text)
	if err != nil {
		return tr, err
	}
	if reply := tr.send(b.t.Context()); !reply.Class.Success() {
		return tr, fmt.Errorf("the send was %s: %s %s", reply.Class, reply.Code, reply.Message)
	}
	if err := tr.await("after the send", task.VerdictMatched); err != nil {
		return tr, err
	}
	return tr, tr.wantEffects("after one send and its read-back", 1)
}

// send makes one request and keeps from the reply what a worker keeps.
func (tr *trial) send(ctx context.Context) task.Reply {
	ctx, cancel := context.WithTimeout(ctx, task.DefaultTimeout)
	defer cancel()
	reply := tr.registry.SendUnclaimed(ctx, tr.op.Name, tr.write.Args, tr.write.Key)
	if reply.Ref != "" && !slices.Contains(tr.write.Refs, reply.Ref) {
		tr.write.Refs = append(tr.write.Refs, reply.Ref)
	}
	if !reply.Receipt.IsZero() {
		tr.write.Receipt = reply.Receipt
	}
	tr.write.Search = !reply.Class.Success() || reply.Ref == ""
	return reply
}

// withoutReply is the trial as a worker knows it when the reply was lost.
func (tr trial) withoutReply() trial {
	tr.write.Refs, tr.write.Receipt, tr.write.Search = nil, task.Value{}, true
	return tr
}

func (tr trial) observe(ctx context.Context) task.Finding {
	ctx, cancel := context.WithTimeout(ctx, task.DefaultTimeout)
	defer cancel()
	return tr.registry.Observe(ctx, connector.Lookup{Operation: tr.op.Name, Write: tr.write, Verify: tr.Verify})
}

// await reads until the verdict is the one wanted, or the time to settle is up.
func (tr trial) await(when string, want task.Verdict) error {
	deadline := time.Now().Add(tr.settle)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		last := time.Now().After(deadline)
		finding := tr.observe(tr.t.Context())
		if finding.Verdict == want {
			return nil
		}
		if last {
			return fmt.Errorf("%s the verdict must be %s, but is %s", when, want, describe(finding))
		}
		time.Sleep(max(pause, finding.RetryAfter.Std()))
	}
}

// refuse reads once, and fails on any of the given verdicts.
func (tr trial) refuse(ctx context.Context, when string, verdicts ...task.Verdict) error {
	if finding := tr.observe(ctx); slices.Contains(verdicts, finding.Verdict) {
		return fmt.Errorf("%s the verdict must not be %s", when, describe(finding))
	}
	return nil
}

func (tr trial) wantEffects(when string, want int) error {
	if got := tr.Effects(); got != want {
		return fmt.Errorf("%s the target must hold the effect %d times, but holds it %d times", when, want, got)
	}
	return nil
}

func describe(f task.Finding) string {
	switch {
	case f.Message != "":
		return fmt.Sprintf("%s (%s)", f.Verdict, f.Message)
	case len(f.Diff) > 0:
		return fmt.Sprintf("%s (%s)", f.Verdict, f.Diff[0])
	default:
		return fmt.Sprintf("%s (observed %s)", f.Verdict, f.Observed.Clip(400))
	}
}
