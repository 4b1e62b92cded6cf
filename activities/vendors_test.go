package activities_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/internal/sandbox"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

// vendorArgs are the arguments of an operation, as a task would spell them.
type vendorArgs = map[string]any

// vendorBench drives one connection the way the activities do.
type vendorBench struct {
	*sandbox.Sandbox
	*activities.Registry
	t          *testing.T
	connection *activities.Connection
}

func newVendorBench(t *testing.T, connect func(*sandbox.Sandbox) *activities.Connection) vendorBench {
	t.Parallel()
	box, err := sandbox.Start(0)
	require.NoError(t, err)
	t.Cleanup(box.Close)
	b := vendorBench{Sandbox: box, t: t, connection: connect(box)}
	b.Registry, err = activities.NewRegistry(b.connection)
	require.NoError(t, err)
	return b
}

// sentWrite is a write that has been sent once.
type sentWrite struct {
	task.Reply
	bench  vendorBench
	lookup activities.Lookup
}

func (b vendorBench) send(operation, key string, args vendorArgs) sentWrite {
	write := verifiers.Write[task.Value]{Args: task.ValueOf(args), Key: key, Since: time.Now()}
	reply := b.SendUnclaimed(b.t.Context(), operation, write.Args, key)
	if write.Search = !reply.Class.Success(); reply.Ref != "" {
		write.Refs = []string{reply.Ref}
	}
	return sentWrite{Reply: reply, bench: b, lookup: activities.Lookup{Operation: operation, Write: write}}
}

func (w sentWrite) verify() task.Finding { return w.bench.Observe(w.bench.t.Context(), w.lookup) }

// verifyAt reads the write back as if somebody had placed it at ref.
func (w sentWrite) verifyAt(ref string) task.Finding {
	w.lookup.Write.Refs = []string{ref}
	return w.verify()
}

func (w sentWrite) requireVerdict(want task.Verdict) task.Finding {
	w.bench.t.Helper()
	finding := w.verify()
	require.Equal(w.bench.t, want, finding.Verdict, "reply %+v\nfinding %+v", w.Reply, finding)
	return finding
}

func (b vendorBench) read(operation string, args vendorArgs) task.Value {
	b.t.Helper()
	object, err := b.Read(b.t.Context(), operation, task.ValueOf(args))
	require.NoError(b.t, err)
	return object.State
}

func (b vendorBench) readError(operation string, args vendorArgs) *verifiers.Error {
	b.t.Helper()
	_, err := b.Read(b.t.Context(), operation, task.ValueOf(args))
	var known *verifiers.Error
	require.ErrorAs(b.t, err, &known)
	return known
}

func textField(v task.Value, name string) string {
	text, _ := v.Field(name).Text()
	return text
}

func differingPaths(f task.Finding) []string {
	var paths []string
	for _, d := range f.Diff {
		paths = append(paths, d.Path)
	}
	return paths
}
