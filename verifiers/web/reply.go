// Package web is what the read sides of HTTP systems share: addresses, replies and clients.
package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

const (
	// MaxPages is the most pages that one read follows.
	MaxPages      = 100
	maxRedirects  = 5
	maxRetryAfter = 24 * time.Hour
)

// Reply is a response whose body has been read.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// URL is the address that answered, after any redirects.
	URL *url.URL
	// SeeOther means that the last redirect was a 303.
	SeeOther bool
}

// ReadReply reads a body of up to [task.MaxObservedSize] bytes, and closes
// it. Status and Header are set even when it fails.
func ReadReply(resp *http.Response) (Reply, error) {
	defer func() { _ = resp.Body.Close() }()
	reply := Reply{Status: resp.StatusCode, Header: resp.Header, URL: resp.Request.URL}
	reply.SeeOther = resp.Request.Response != nil && resp.Request.Response.StatusCode == http.StatusSeeOther
	body, err := io.ReadAll(io.LimitReader(resp.Body, task.MaxObservedSize+1))
	switch {
	case len(body) > task.MaxObservedSize:
		return reply, TooLarge(reply.URL)
	case err != nil:
		return reply, fmt.Errorf("the reply from %s broke off: %w", reply.URL.EscapedPath(), err)
	}
	reply.Body = body
	return reply, nil
}

// TooLarge refuses a reply that is over [task.MaxObservedSize].
func TooLarge(at *url.URL) error {
	return evidence.Errorf(evidence.Invalid, string(task.CodeTooLarge), "the reply from %s is over the limit of %d bytes", at.EscapedPath(), task.MaxObservedSize)
}

// JSON parses the body, whatever type it claims to have.
func (r Reply) JSON() (task.Value, error) {
	// The decoder would replace bytes that are not UTF-8, and so make different values equal.
	v, err := task.ParseValue(bytes.TrimPrefix(r.Body, []byte("\uFEFF")))
	if err != nil || !utf8.Valid(r.Body) {
		return task.Value{}, evidence.Errorf(evidence.Invalid, "not_json", "the reply from %s is not JSON in UTF-8: %s", r.URL.EscapedPath(), r)
	}
	return v, nil
}

// String gives the status and the start of the body, for messages.
func (r Reply) String() string {
	return fmt.Sprintf("HTTP %d %s", r.Status, bytes.ToValidUTF8([]byte(task.ClipText(string(bytes.TrimSpace(r.Body)), 300)), []byte("?")))
}

// RetryAfter is the wait that the server asked for, in seconds or as a date, up to a day.
func (r Reply) RetryAfter() time.Duration {
	value := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	// The server's own clock spares us any skew.
	now, err := http.ParseTime(r.Header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return min(max(until.Sub(now), 0), maxRetryAfter)
}

// Fetch makes one GET. Any status is a reply, not an error.
func Fetch(ctx context.Context, address *url.URL, header http.Header) (Reply, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return Reply{}, err
	}
	// What a cache remembers is no evidence.
	req.Header.Set("Cache-Control", "no-cache")
	for name, values := range header {
		req.Header[name] = values
	}
	resp, err := fetchClient.Do(req) //nolint:bodyclose // ReadReply closes it
	if known, ok := errors.AsType[*evidence.Error](err); ok {
		return Reply{}, known
	} else if err != nil {
		return Reply{}, err
	}
	return ReadReply(resp)
}

// NotSurelyMissing keeps a 404 that says nothing about the effect from being taken for its absence.
func NotSurelyMissing(err error) error {
	if known, ok := errors.AsType[*evidence.Error](err); ok && known.Kind == evidence.NotFound {
		return errors.New(known.Message)
	}
	return err
}
