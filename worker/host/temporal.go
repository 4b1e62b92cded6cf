package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/readback/readback/internal/peers"
	"github.com/readback/readback/task"
)

const dialTimeout = 30 * time.Second

func (w *Worker) dial(ctx context.Context) (err error) {
	options := &w.options.Temporal
	options.Logger = log.NewStructuredLogger(w.log)
	options.MetricsHandler = w.telemetry.TemporalMetrics
	options.Identity = peers.Identity(options.Identity, w.ledger.ID())
	if options.ConnectionOptions.GrpcCompression == nil && onThisHost(options.HostPort) {
		options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{} // It would cost both ends time, and save no traffic.
	}
	relay := *options
	w.codec.Apply(&relay)
	w.codec.ForWorker().Apply(options)

	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if w.client, err = client.DialContext(ctx, *options); err != nil {
		return fmt.Errorf("cannot reach Temporal at %s: %w; start one with `readback dev --no-worker`, or check TEMPORAL_ADDRESS, TLS and the API key", options.HostPort, err)
	}
	w.closers = append(w.closers, w.client.Close)
	if w.relay, err = client.NewClientFromExistingWithContext(ctx, w.client, relay); err != nil {
		return err
	}
	w.closers = append(w.closers, w.relay.Close)
	return nil
}

func onThisHost(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// hasSearchAttributes asks by using them. Temporal Cloud does not let a worker list them.
func (w *Worker) hasSearchAttributes(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	namespace := w.options.Temporal.Namespace
	_, err := w.client.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Query: fmt.Sprintf("%s = 'none' AND %s = true", task.AttributeStatus, task.AttributeNeedsHuman),
	})
	if _, missing := errors.AsType[*serviceerror.NamespaceNotFound](err); missing {
		return false, fmt.Errorf("the Temporal server has no namespace %q; create it, or set TEMPORAL_NAMESPACE", namespace)
	}
	if err != nil {
		w.log.Warn("tasks will run, but cannot be filtered by status in Temporal's web UI", "error", err, "fix", fmt.Sprintf(
			"temporal operator search-attribute create --namespace %s --name %s --type Keyword --name %s --type Bool, then restart the workers",
			namespace, task.AttributeStatus, task.AttributeNeedsHuman))
	}
	return err == nil, nil
}

// warnOfStrangers only warns, since Temporal lists a worker for minutes after it has stopped.
func (w *Worker) warnOfStrangers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	seen, err := peers.List(ctx, w.client, w.options.TaskQueue)
	if err == nil {
		err = seen.Agree(w.ledger.ID())
	}
	if err != nil {
		w.log.Warn("cannot be sure that every worker has this ledger", "error", err)
	}
}
