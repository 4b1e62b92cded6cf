// Package engine holds the Temporal activities of the write protocol, which claim,
// send, verify, read and save. It reaches a system only through a [connector.Registry].
//
// The activities of agents, audits and previews are built on it, in packages of their own.
package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/people"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
)

// Options is what a worker's activities run with. Registry and Ledger are required.
type Options struct {
	Registry *connector.Registry
	Ledger   *ledger.Ledger
	Policy   task.Policy
	// Named are the tasks that can be started by name. NamedOnly refuses every other.
	Named     task.Named
	NamedOnly bool
	// People says who can prove the names in a gate's by. Nil means nobody.
	People *people.Directory
	// InboxURL is the origin of the inbox that requests link to, if there is one.
	InboxURL string
	Breaker  Breaker
	Limiter  Limiter
	Observer Observer
	// ParallelCalls bounds the calls that one activity makes at once. The default is [task.MaxConcurrency].
	ParallelCalls int
	// SearchAttributes says that the namespace has Readback's search attributes.
	SearchAttributes bool
	// Temporal has the histories that the ledger is compared with, and is told of dead letters.
	// It may be nil if no run is ever upgraded. Converter is that of its client.
	Temporal  client.Client
	Converter converter.DataConverter
}

// Breaker configures the circuit breaker of every connection.
type Breaker struct {
	// Failures is how many writes in a row must fail their verification. The default is 5.
	Failures int
	// Cooldown is how long an open circuit waits before each probe. The default is 5 minutes.
	Cooldown time.Duration
}

// Activities are the activities of one worker.
type Activities struct {
	options  Options
	registry *connector.Registry
	ledger   *ledger.Ledger
	surveys  surveys
	// guardedWrites are those that the policy may have a say in.
	guardedWrites []string
	// policyReadsTask means that the if of some rule uses the variable task.
	policyReadsTask bool
}

// New checks the options.
func New(options Options) (*Activities, error) {
	if options.Registry == nil || options.Ledger == nil {
		return nil, errors.New("activities need a registry and a ledger")
	}
	options.Breaker.Failures = cmp.Or(options.Breaker.Failures, 5)
	options.Breaker.Cooldown = cmp.Or(options.Breaker.Cooldown, 5*time.Minute)
	options.ParallelCalls = cmp.Or(options.ParallelCalls, task.MaxConcurrency)
	if options.Converter == nil {
		options.Converter = converter.GetDefaultDataConverter()
	}
	if options.Limiter == nil {
		options.Limiter = unlimited{}
	}
	if options.Observer == nil {
		options.Observer = unobserved{}
	}
	options.People = cmp.Or(options.People, new(people.Directory))
	a := &Activities{options: options, registry: options.Registry, ledger: options.Ledger}
	a.guardedWrites, a.surveys.byQueue = a.guarded(), map[queueRef]*survey{}
	a.policyReadsTask = slices.ContainsFunc(options.Policy, func(rule task.Rule) bool { return expr.UsesOfExpressions(rule.If).Has("task") })
	return a, nil
}

// Registry has the worker's connections.
func (a *Activities) Registry() *connector.Registry { return a.registry }

// Ledger is the worker's ledger.
func (a *Activities) Ledger() *ledger.Ledger { return a.ledger }

// Temporal is the worker's client, or nil.
func (a *Activities) Temporal() client.Client { return a.options.Temporal }

// Register adds the activities of this package to a worker.
func (a *Activities) Register(w worker.ActivityRegistry) {
	registerShareable(a, w, wire.Write, a.write)
	registerShareable(a, w, wire.Permit, a.permit)
	Register(a, w, wire.ReadAgain, a.readAgain)
	Register(a, w, wire.Verify, a.verify)
	Register(a, w, wire.Shared(wire.Verify), a.verifyMany)
	registerShareable(a, w, wire.Read, a.read)

	Register(a, w, wire.Begin, a.begin)
	Register(a, w, wire.FormerBegin, a.wakeUnbegun)
	Register(a, w, wire.Save, a.save)
	Register(a, w, wire.ReportDrift, a.reportDrift)
	Register(a, w, wire.NoteGround, a.noteGround)
	Register(a, w, wire.CheckGround, a.checkGround)
	Register(a, w, wire.Prove, a.prove)
	Register(a, w, wire.CallWebhook, a.callWebhook)
	registerShareable(a, w, wire.Recall, a.recallHolding)
	Register(a, w, wire.EndWrite, a.endWrite)
	Register(a, w, wire.RemoveCopies, a.removeCopies)
	Register(a, w, wire.SameTarget, a.sameTarget)
	Register(a, w, wire.NextUndo, a.nextUndo)
	registerShareable(a, w, wire.Evaluate, a.evaluate)
	Register(a, w, wire.PlanLoop, a.planLoop)
	Register(a, w, wire.ListItems, a.listItems)
	Register(a, w, wire.Operate, a.operate)
	Register(a, w, wire.Stash, a.stash)
	Register(a, w, wire.Fetch, a.fetch)
}

// Caller is the run on whose behalf an activity works.
type Caller struct {
	ledger.Ref
	run string
}

// Run is the ID of the caller's run.
func (c Caller) Run() string { return c.run }

// Input is what every activity takes.
type Input interface {
	RequiredLedger() string
	Packed() wire.Parcel
}

// Register adds an activity to a worker, with what all of them need: a check that this is the run's ledger and lacks nothing, a heartbeat, and parcels for what is large.
func Register[In Input, Out any](
	a *Activities, w worker.ActivityRegistry, as wire.Activity[In, Out], do func(context.Context, Caller, In) (Out, error),
) {
	w.RegisterActivityWithOptions(func(ctx context.Context, in In) (any, error) {
		info := activity.GetInfo(ctx)
		if info.HeartbeatTimeout > 0 {
			defer keepAlive(ctx, info.HeartbeatTimeout/8)()
		}
		if err := a.admitActivity(ctx, info, in.RequiredLedger()); err != nil {
			return nil, err
		}
		ref := ledger.Ref{Namespace: info.Namespace, ID: info.WorkflowExecution.ID}
		c := Caller{Ref: ref, run: info.WorkflowExecution.RunID}
		if err := a.unpack(ctx, c, in.Packed(), &in); err != nil {
			return nil, err
		}
		out, err := do(ctx, c, in)
		if errors.Is(err, ledger.ErrNotFound) && needsWholeLedger(info) {
			// A restored backup that lacks no claim goes unnoticed. The run then goes on from what that holds.
			return nil, errStale
		} else if err != nil {
			return nil, err
		}
		return a.deliver(ctx, c, out, info.IsLocalActivity)
	}, activity.RegisterOptions{Name: as.Name})
}

// keepAlive lets Temporal notice a dead worker long before a slow request's timeout.
func keepAlive(ctx context.Context, every time.Duration) (stop func()) {
	done := make(chan struct{})
	// Most activities end before their first heartbeat, and so need no goroutine.
	first := time.AfterFunc(every, func() {
		for {
			activity.RecordHeartbeat(ctx)
			select {
			case <-done:
				return
			case <-time.After(every):
			}
		}
	})
	return func() {
		first.Stop()
		close(done)
	}
}

var errStale = temporal.NewNonRetryableApplicationError("the ledger knows another run of this task", wire.ErrorStale, nil)

// Current reads the caller's task, unless another run has taken it over.
func (c Caller) Current(tx *ledger.Tx) (*ledger.Task, error) {
	t, err := tx.Task(c.Ref)
	if errors.Is(err, ledger.ErrNotFound) || err == nil && t.Run != c.run {
		return nil, errStale
	}
	if err == nil && t.Engine != wire.Engine {
		return nil, errOlderEngine
	}
	return t, err
}

// Update changes the caller's task under its lock.
func (a *Activities) Update(ctx context.Context, c Caller, change func(*ledger.Tx, *ledger.Task) error) error {
	err := a.ledger.Update(ctx, func(tx *ledger.Tx) error {
		if a.surveys.outdated.Load() {
			return ledger.ErrSetBack
		}
		t, err := c.Current(tx)
		if err != nil {
			return err
		}
		return change(tx, t)
	})
	if errors.Is(err, ledger.ErrSetBack) {
		return temporal.NewApplicationError(err.Error(), errorSetBack)
	}
	return err
}

func (a *Activities) now() time.Time { return a.ledger.Now() }
