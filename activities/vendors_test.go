package activities_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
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

func (b vendorBench) send(operation, key string, args any) sentWrite {
	write := verifiers.Write[task.Value]{Args: task.ValueOf(args), Key: key, Since: time.Now()}
	reply := b.SendUnclaimed(b.t.Context(), operation, write.Args, key)
	write.Receipt = reply.Receipt
	if write.Search = reply.Class == task.ReplyUnknown; reply.Ref != "" {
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

// inject adds a fault that must have fired by the end of the test.
func (b vendorBench) inject(spec fault.Spec) *fault.Fault {
	f := b.Faults.Add(spec)
	b.t.Cleanup(func() { assert.Positive(b.t, f.Fired(), "the fault %+v never fired", spec) })
	return f
}

// writeFaults is what each fault on a write's request must come to, for either vendor.
var writeFaults = []struct {
	name    string
	spec    fault.Spec
	reply   task.ReplyClass
	verdict task.Verdict
	effects int
}{
	{"lost reply", fault.Spec{Kind: fault.LostReply}, task.ReplyUnknown, task.VerdictMatched, 1},
	{"lost request", fault.Spec{Kind: fault.LostRequest}, task.ReplyUnknown, task.VerdictAbsent, 0},
	{"200 with no effect", fault.Spec{Kind: fault.NoEffect}, task.ReplyAccepted, task.VerdictAbsent, 0},
	{"500 after the commit", fault.Spec{Kind: fault.ErrorAfterCommit}, task.ReplyUnknown, task.VerdictMatched, 1},
	{"error in a 200 after the commit", fault.Spec{Kind: fault.ErrorAfterCommit, Status: 200}, task.ReplyUnknown, task.VerdictMatched, 1},
	{"503", fault.Spec{Kind: fault.Status, Status: 503}, task.ReplyUnknown, task.VerdictAbsent, 0},
	{"409", fault.Spec{Kind: fault.Status, Status: 409}, task.ReplyUnknown, task.VerdictAbsent, 0},
	{"429", fault.Spec{Kind: fault.Throttle, Delay: 7 * time.Second}, task.ReplyThrottled, task.VerdictAbsent, 0},
	{"429 with no Retry-After", fault.Spec{Kind: fault.Status, Status: 429}, task.ReplyThrottled, task.VerdictAbsent, 0},
	{"401", fault.Spec{Kind: fault.Status, Status: 401}, task.ReplyRejected, task.VerdictAbsent, 0},
	{"late commit", fault.Spec{Kind: fault.LateCommit}, task.ReplyUnknown, task.VerdictAbsent, 0},
	{"read lag", fault.Spec{Kind: fault.ReadLag}, task.ReplyAccepted, task.VerdictAbsent, 1},
}

// faultedWrite is a write to try every one of writeFaults on.
type faultedWrite struct {
	bench         func(*testing.T) vendorBench
	operation, op string
	args          any
	effects       func(vendorBench) int
}

func (fw faultedWrite) run(t *testing.T) {
	t.Parallel()
	for _, c := range writeFaults {
		t.Run(c.name, func(t *testing.T) {
			b := fw.bench(t)
			// An equal write under another key must not pass for this one. It also leaves
			// a connection open, on which net/http would silently send again.
			b.send(fw.operation, "earlier", fw.args).requireVerdict(task.VerdictMatched)
			c.spec.Op = fw.op
			f := b.inject(c.spec)

			w := b.send(fw.operation, "k", fw.args)
			assert.Equal(t, c.reply, w.Class, w.Message)
			assert.Equal(t, c.spec.Status == http.StatusUnauthorized, w.Denied)
			assert.Equal(t, c.spec.Delay, w.RetryAfter.Std())
			w.requireVerdict(c.verdict)
			assert.Equal(t, c.effects, fw.effects(b)-1)
			assert.Equal(t, 2, b.Faults.Requests(fw.op, ""), "one request for each send")

			if c.spec.Kind == fault.LateCommit || c.spec.Kind == fault.ReadLag {
				f.Release()
				<-f.Committed()
				w.requireVerdict(task.VerdictMatched)
			}
		})
	}
}

// garbled returns the address of a stand-in that answers one path with 200 and a fixed body.
func garbled(t *testing.T, serviceURL, path, body string) string {
	target, err := url.Parse(serviceURL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path {
			proxy.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func countWhere[T any](all []T, holds func(T) bool) int {
	return len(slices.DeleteFunc(all, func(each T) bool { return !holds(each) }))
}
