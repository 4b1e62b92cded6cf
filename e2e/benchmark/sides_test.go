package benchmark_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	sdk "go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

// usualWrites is the number of writes in a task, unless its length is what is measured.
const usualWrites = 3

// side is one way to get a task's writes made.
type side struct {
	name string
	// run starts a task and waits for its result.
	run func(ctx context.Context, id string) error
	// The target must see so many writes and reads for each task.
	target        *target
	writes, reads int
}

func readbackSide(temporal sdk.Client, api *target, shape shape, writes int) side {
	tasks, contract := client.New(temporal, client.Options{TaskQueue: task.DefaultQueue}), shape(texts(writes))
	return side{name: "readback", target: api, writes: writes, reads: writes, run: func(ctx context.Context, id string) error {
		named := contract
		named.ID = id
		record, err := tasks.Run(ctx, named)
		if err == nil && record.Status != task.StatusCompleted {
			err = fmt.Errorf("task %s is %s: %s", id, record.Status, record.Message)
		}
		return err
	}}
}

func (r rig) readback() side { return readbackSide(r.temporal, r.target, listed, usualWrites) }

func (r rig) baseline() side { return r.plain("baseline", "writeThenRead", usualWrites, usualWrites) }

func (r rig) unverified() side { return r.plain("unverified", "writeOnly", usualWrites, 0) }

func (r rig) plain(name, workflow string, writes, reads int) side {
	input := texts(writes)
	return side{name: name, target: r.target, writes: writes, reads: reads, run: func(ctx context.Context, id string) error {
		run, err := r.temporal.ExecuteWorkflow(ctx, sdk.StartWorkflowOptions{ID: id, TaskQueue: baselineQueue, EnableEagerStart: true}, workflow, input)
		if err != nil {
			return err
		}
		return run.Get(ctx, nil)
	}}
}

func (s side) named(name string) side {
	s.name = name
	return s
}

// one runs a task alone, and returns its ID and how long it took.
func (s side) one(t testing.TB) (id string, took time.Duration) {
	t.Helper()
	id = rand.Text()
	s.target.expect(t, s.writes, s.reads, func() {
		began := time.Now()
		require.NoError(t, s.run(t.Context(), id))
		took = time.Since(began)
	})
	return id, took
}

// many runs tasks, so many at a time, and returns how long they took together.
func (s side) many(t testing.TB, tasks, inFlight int) (took time.Duration) {
	t.Helper()
	s.target.expect(t, tasks*s.writes, tasks*s.reads, func() {
		group, ctx := errgroup.WithContext(t.Context())
		group.SetLimit(inFlight)
		began := time.Now()
		for range tasks {
			group.Go(func() error { return s.run(ctx, rand.Text()) })
		}
		require.NoError(t, group.Wait())
		took = time.Since(began)
	})
	return took
}

// turns gives each side a turn, and starts with the next side each time, so that none always follows the same one.
type turns []side

// warmedUp has each side fill its caches and open its connections.
func warmedUp(t testing.TB, size size, sides ...side) turns {
	t.Helper()
	for _, s := range sides {
		s.many(t, size.inFlight, size.inFlight)
	}
	return sides
}

func (sides turns) next() []side {
	order := slices.Clone(sides)
	copy(sides, order[1:])
	sides[len(sides)-1] = order[0]
	return order
}

func texts(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf("Called about renewal %d.", i)
	}
	return all
}

// shape makes a task that adds a note for each text.
type shape func(texts []string) task.Task

func addNote(id, text string) task.Step {
	return task.Step{ID: id, Action: "notes.add", With: task.ValueOf(map[string]string{"text": text})}
}

// listed has a step for each write.
func listed(texts []string) task.Task {
	contract := task.Task{Goal: "Add the notes."}
	for i, text := range texts {
		contract.Steps = append(contract.Steps, addNote(fmt.Sprint("note", i), text))
	}
	return contract
}

// looped has one loop, which takes an item at a time.
func looped(texts []string) task.Task {
	return task.Task{Goal: "Add the notes.", Steps: []task.Step{{
		ID: "notes", ForEach: task.ValueOf(texts), ItemKey: "${item}", Steps: []task.Step{addNote("note", "${item}")},
	}}}
}

const batchConcurrency = task.MaxConcurrency

// batched has one loop, which takes as many items at a time as a loop may.
func batched(texts []string) task.Task {
	contract := looped(texts)
	contract.Steps[0].Concurrency, contract.Steps[0].MaxItems = batchConcurrency, len(texts)
	return contract
}
