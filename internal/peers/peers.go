// Package peers tells which ledger each worker of a task queue holds.
//
// A run pins the ledger of the worker that begins it, so no run can notice that
// it began on the wrong one. Workers therefore name their ledger in their identity.
package peers

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
)

const marker = "@ledger-"

// Identity adds a ledger's ID to a worker's name, which defaults to pid@host.
func Identity(name, ledger string) string {
	if name == "" {
		host, _ := os.Hostname() // It is only a label.
		name = fmt.Sprintf("%d@%s", os.Getpid(), host)
	}
	return name + marker + ledger
}

// Peers are the identities of workers.
type Peers []string

// List returns the workers that have polled a task queue in the last five minutes or so.
func List(ctx context.Context, temporal client.Client, queue string) (Peers, error) {
	described, err := temporal.DescribeTaskQueue(ctx, queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	var seen Peers
	for _, poller := range described.GetPollers() {
		seen = append(seen, poller.GetIdentity())
	}
	slices.Sort(seen)
	return seen, err
}

// Agree fails unless all hold the given ledger or, if that is empty, the same one.
func (p Peers) Agree(ledger string) error {
	for _, identity := range p {
		name, held, known := strings.Cut(identity, marker)
		if ledger == "" {
			ledger = held
		}
		if known && held != ledger {
			return fmt.Errorf("workers of this task queue hold different ledgers: %s has polled lately with %s, not %s; if both are still running, a task can be done twice", name, held, ledger)
		}
	}
	return nil
}
