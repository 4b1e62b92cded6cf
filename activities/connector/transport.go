package connector

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/web"
)

// NewWriteClient returns an HTTP client for writes: one call puts at most one
// request on the wire. It follows no redirect, and it defeats net/http's silent
// resend on a reused connection that died. Reading a reply fails at 32 MiB.
func NewWriteClient() *http.Client {
	pooled := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 64,
		// Shorter than most servers keep a connection, so that few writes meet
		// one that is closing and become unknown for nothing.
		IdleConnTimeout: 4 * time.Second,
	}
	fresh := pooled.Clone()
	fresh.DisableKeepAlives = true
	return &http.Client{
		Transport:     singleShot{pooled: pooled, fresh: fresh},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type singleShot struct{ pooled, fresh http.RoundTripper }

func (t singleShot) RoundTrip(req *http.Request) (*http.Response, error) {
	// A process that was frozen past its deadline gets here before the
	// context's timer has fired.
	if deadline, ok := req.Context().Deadline(); ok && time.Now().After(deadline) {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, context.DeadlineExceeded
	}
	// net/http resends only on a reused connection, and only if it can get the
	// body again. With no body it always can.
	if req.Body == nil || req.Body == http.NoBody {
		return web.Bounded(t.fresh.RoundTrip(req))
	}
	req = req.Clone(req.Context())
	req.GetBody = nil
	req.Body = struct{ io.ReadCloser }{req.Body}
	return web.Bounded(t.pooled.RoundTrip(req))
}

// NoReply classes a request that ended in a transport error. Only a connection
// that was never made surely had no effect.
func NoReply(err error) task.Reply {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return task.Reply{Class: task.ReplyThrottled, Code: string(task.CodeUnreachable), Message: err.Error()}
	}
	return task.Reply{Class: task.ReplyUnknown, Code: "no_reply", Message: err.Error()}
}

// ParseHeader checks the headers that a field of the settings gives. It does not
// quote a bad value, which may be a secret.
func ParseHeader(field string, values map[string]string) (http.Header, error) {
	header := http.Header{"User-Agent": {"readback"}}
	for name, value := range values {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("%s: %q is not a header's name, or its value holds a line break or a control character", field, name)
		}
		header.Set(name, value)
	}
	return header, nil
}
