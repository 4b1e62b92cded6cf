// Package embedded adds Readback to a Temporal worker that a program already has.
//
// It links no connector and no model provider: the program imports those that it
// wants. Package host runs a worker of Readback's own, with all of them, and with
// the HTTP endpoints, metrics and encryption that are left to the program here.
package embedded

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/activities/engine"
	"github.com/readback/readback/internal/peers"
	"github.com/readback/readback/internal/polling"
	"github.com/readback/readback/worker/internal/assembly"
	"github.com/readback/readback/worker/settings"
	"github.com/readback/readback/workflows"
)

// Options say what the engine runs with.
type Options struct {
	// Settings come from [settings.Load]. The program may then change their
	// fields, such as Ledger and Policy.
	Settings settings.Config
	// Temporal holds the options that the worker's client was dialled with. The
	// engine needs their Namespace, DataConverter and Identity.
	Temporal client.Options
	// Connections join those of the settings. The caller closes them.
	Connections []*connector.Connection
	// Observer is told of each send and read, for the program's logs and metrics.
	Observer engine.Observer
}

// Engine is Readback's workflows and activities, with their ledger and connections.
type Engine struct {
	parts      *assembly.Parts
	activities *engine.Activities
	converter  converter.DataConverter
	identity   string
}

// Open builds the connections and opens the ledger. The context bounds only that.
func Open(ctx context.Context, temporal client.Client, options Options) (*Engine, error) {
	parts, err := assembly.Open(ctx, options.Settings, options.Connections)
	if err != nil {
		return nil, err
	}
	e := &Engine{parts: parts, converter: options.Temporal.DataConverter, identity: options.Temporal.Identity}
	indexed, err := assembly.HasSearchAttributes(ctx, temporal, cmp.Or(options.Temporal.Namespace, client.DefaultNamespace), slog.Default())
	if err == nil {
		e.activities, err = parts.Activities(temporal, options.Observer, indexed)
	}
	if err != nil {
		return nil, errors.Join(err, parts.Close())
	}
	return e, nil
}

// WorkerOptions adds what Readback needs to a worker's options:
//
//   - its interceptor, without which no task runs, and which leaves other workflows alone
//   - the ledger's ID in the identity, by which readback doctor finds a worker with another ledger
//   - where they are not set, a longer DeadlockDetectionTimeout, since expressions run
//     in workflow code, and a shorter MaxHeartbeatThrottleInterval, so that a cancel arrives soon
func (e *Engine) WorkerOptions(options worker.Options) worker.Options {
	own := polling.Options(0)
	options.Interceptors = slices.Concat(options.Interceptors, []interceptor.WorkerInterceptor{workflows.Interceptor(e.converter)})
	options.Identity = peers.Identity(cmp.Or(options.Identity, e.identity), e.parts.Ledger.ID())
	options.DeadlockDetectionTimeout = cmp.Or(options.DeadlockDetectionTimeout, own.DeadlockDetectionTimeout)
	options.MaxHeartbeatThrottleInterval = cmp.Or(options.MaxHeartbeatThrottleInterval, own.MaxHeartbeatThrottleInterval)
	return options
}

// Register adds the workflows and activities to a worker that was made with [Engine.WorkerOptions].
func (e *Engine) Register(w worker.Registry) {
	workflows.Register(w)
	e.activities.Register(w)
}

// Close closes the ledger and the connections. Stop the worker first.
func (e *Engine) Close() error { return e.parts.Close() }
