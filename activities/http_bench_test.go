package activities_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/internal/testkit/sandbox/full"
	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

// fromYAML lets a test spell settings and arguments as a user would.
func fromYAML[T any](t *testing.T, source string) T {
	t.Helper()
	var tree any
	require.NoError(t, yaml.Unmarshal([]byte(source), &tree))
	var out T
	require.NoError(t, task.ValueOf(tree).Decode(&out))
	return out
}

// webBench drives a connection of the HTTP, Salesforce or MCP connector.
type webBench struct {
	*activities.Registry
	t          *testing.T
	connection *activities.Connection
}

func newWebBench(t *testing.T, connection *activities.Connection, err error) webBench {
	t.Helper()
	require.NoError(t, err)
	registry, err := activities.NewRegistry(connection)
	require.NoError(t, err)
	if connection.Close != nil {
		t.Cleanup(func() { require.NoError(t, connection.Close()) })
	}
	return webBench{Registry: registry, t: t, connection: connection}
}

func serveForTest(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server
}

func (b webBench) get(operation, args string) (verifiers.Object, error) {
	b.t.Helper()
	return b.Read(b.t.Context(), b.connection.Name+"."+operation, fromYAML[task.Value](b.t, args))
}

func (b webBench) mustGet(operation, args string) verifiers.Object {
	b.t.Helper()
	object, err := b.get(operation, args)
	require.NoError(b.t, err)
	return object
}

// failure gives a failed read as kind/code, or as passing if it may be tried again.
func (b webBench) failure(operation, args string) string {
	b.t.Helper()
	_, err := b.get(operation, args)
	require.Error(b.t, err)
	if known, ok := errors.AsType[*verifiers.Error](err); ok {
		return string(known.Kind) + "/" + known.Code
	}
	return "passing"
}

// webWrite is one write and what a worker would remember of its sends.
type webWrite struct {
	task.Reply
	bench  webBench
	lookup activities.Lookup
}

const webKey = "default/task-1/step/0"

func (b webBench) write(operation, args string) *webWrite {
	b.t.Helper()
	w := &webWrite{bench: b, lookup: activities.Lookup{
		Operation: b.connection.Name + "." + operation,
		Write:     verifiers.Write[task.Value]{Args: fromYAML[task.Value](b.t, args), Key: webKey, Since: time.Now()},
	}}
	return w.send()
}

func (w *webWrite) send() *webWrite {
	write := &w.lookup.Write
	w.Reply = w.bench.SendUnclaimed(w.bench.t.Context(), w.lookup.Operation, write.Args, write.Key)
	if write.Search = !w.Class.Success(); w.Ref != "" {
		write.Refs = append(write.Refs, w.Ref)
	}
	if !w.Receipt.IsZero() {
		write.Receipt = w.Receipt
	}
	return w
}

func (w *webWrite) classed(class task.ReplyClass, code string) *webWrite {
	w.bench.t.Helper()
	require.Equal(w.bench.t, string(class)+" "+code, string(w.Class)+" "+w.Code, "%+v", w.Reply)
	return w
}

func (w *webWrite) reads(want task.Verdict) task.Finding {
	w.bench.t.Helper()
	finding := w.bench.Observe(w.bench.t.Context(), w.lookup)
	require.Equal(w.bench.t, want, finding.Verdict, "reply %+v\nfinding %+v", w.Reply, finding)
	return finding
}

// settles waits while the write is pending, and then wants the verdict.
func (w *webWrite) settles(want task.Verdict) task.Finding {
	w.bench.t.Helper()
	testenv.Await(w.bench.t, "the job to end", func() error {
		if finding := w.bench.Observe(w.bench.t.Context(), w.lookup); finding.Verdict == task.VerdictPending {
			return fmt.Errorf("%+v", finding)
		}
		return nil
	})
	return w.reads(want)
}

// canned answers with a status, a body, and headers as name and value.
func canned(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func startFullSandbox(t *testing.T) *full.Sandbox {
	t.Helper()
	t.Parallel()
	box, err := full.Start(0, t.TempDir())
	require.NoError(t, err)
	t.Cleanup(box.Close)
	return box
}
