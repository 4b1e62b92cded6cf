// Package polling holds how a worker takes work from Temporal. It stands apart
// from the worker so that the benchmark's baseline runs with the same options.
package polling

import (
	"time"

	"go.temporal.io/sdk/worker"
)

// pollers is the number of long polls for each kind of task.
const pollers = 4

// Options are those of a worker that runs so many activities at once.
func Options(concurrency int) worker.Options {
	return worker.Options{
		MaxConcurrentActivityExecutionSize:     concurrency,
		MaxConcurrentWorkflowTaskExecutionSize: concurrency,
		MaxConcurrentActivityTaskPollers:       pollers,
		MaxConcurrentWorkflowTaskPollers:       pollers,
		// Expressions run in workflow code, and a starved host must not fail them.
		DeadlockDetectionTimeout: 30 * time.Second,
		// A cancel reaches an activity with the answer to its heartbeat.
		MaxHeartbeatThrottleInterval: 3 * time.Second,
	}
}
