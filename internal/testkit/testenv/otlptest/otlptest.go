// Package otlptest receives OpenTelemetry spans over OTLP, as a collector does.
package otlptest

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Receiver listens on loopback until its test ends.
type Receiver struct {
	// HTTP and GRPC are its endpoints, as URLs.
	HTTP, GRPC string

	collectorpb.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []Span
}

// Span is a span with the service that sent it.
type Span struct {
	*tracepb.Span
	Service string
}

// Attribute returns the value of a text attribute, or "".
func (s Span) Attribute(key string) string { return attribute(s.GetAttributes(), key) }

func attribute(attributes []*commonpb.KeyValue, key string) string {
	for _, a := range attributes {
		if a.GetKey() == key {
			return a.GetValue().GetStringValue()
		}
	}
	return ""
}

// Start starts a receiver.
func Start(t testing.TB) *Receiver {
	t.Helper()
	r := new(Receiver)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, req *http.Request) {
		var request collectorpb.ExportTraceServiceRequest
		if body, err := io.ReadAll(req.Body); err != nil || proto.Unmarshal(body, &request) != nil {
			http.Error(w, "not OTLP", http.StatusBadRequest)
			return
		}
		_, _ = r.Export(req.Context(), &request)
	})
	web := httptest.NewServer(mux)
	t.Cleanup(web.Close)

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	rpc := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(rpc, r)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)

	r.HTTP, r.GRPC = web.URL, "http://"+listener.Addr().String()
	return r
}

// Export implements the OTLP trace service.
func (r *Receiver) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				r.spans = append(r.spans, Span{span, attribute(resource.GetResource().GetAttributes(), "service.name")})
			}
		}
	}
	return new(collectorpb.ExportTraceServiceResponse), nil
}

// Named returns the spans with the given name, in the order in which they came.
func (r *Receiver) Named(name string) []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	var named []Span
	for _, span := range r.spans {
		if span.GetName() == name {
			named = append(named, span)
		}
	}
	return named
}
