package conformance

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/readback/readback/task"
)

// floodSize is far more than a connector may take of one reply.
const floodSize = 16 * task.MaxObservedSize

// Proxy stands in front of an HTTP target. Give the connection the address that
// it returns, and the suite the faults.
func Proxy(t *testing.T, target string) (address string, faults map[string]Fault) {
	t.Helper()
	to, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: to.Scheme, Host: to.Host})
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	forward.ModifyResponse = func(resp *http.Response) error {
		if rest, ok := strings.CutPrefix(resp.Header.Get("Location"), to.Scheme+"://"+to.Host+"/"); ok {
			resp.Header.Set("Location", "/"+rest)
		}
		return nil
	}
	var current atomic.Pointer[http.HandlerFunc]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if misbehave := current.Load(); misbehave != nil {
			_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice a client that leaves.
			(*misbehave)(w, r)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	faults = map[string]Fault{}
	for name, reply := range badReplies {
		hangs := strings.HasSuffix(name, "hangs")
		faults[name] = Fault{Hangs: hangs, Start: func(_ *testing.T, say string) func() error {
			var met atomic.Bool
			var failed atomic.Pointer[error]
			current.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				met.Store(true)
				first, _, _ := strings.Cut(say, " ")
				for _, header := range []string{"ETag", "Request-Id", "X-Request-Id"} {
					w.Header().Set(header, first)
				}
				w.Header().Set("Content-Type", "application/json")
				if err := reply(w, r, task.ValueOf(say)); err != nil {
					failed.Store(&err)
				}
			})))
			return func() error {
				current.Store(nil)
				if err := failed.Load(); err != nil {
					return *err
				} else if !met.Load() && !hangs {
					return errors.New("no request came to the proxy: give the connection its address")
				}
				return nil
			}
		}}
	}
	return server.URL + to.EscapedPath(), faults
}

type badReply func(w http.ResponseWriter, r *http.Request, say task.Value) error

var badReplies = map[string]badReply{
	"a server error":    canned(http.StatusInternalServerError, `{"error": {"message": SAY}, "message": SAY}`),
	"a refusal":         canned(http.StatusBadRequest, `{"error": {"message": SAY}, "message": SAY}`),
	"an error in a 200": canned(http.StatusOK, `{"ok": false, "error": SAY, "errors": [{"message": SAY}]}`),
	"a web page":        canned(http.StatusOK, `<html>SAY</html>`),
	"an empty page of a longer list": canned(http.StatusOK,
		`{"ok": true, "has_more": true, "done": false, "items": [], "data": [], "messages": [], "records": [], SAY: SAY}`),
	"a reply that breaks off": func(w http.ResponseWriter, _ *http.Request, _ task.Value) error {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "[]")
		return nil
	},
	"a reply that hangs": func(w http.ResponseWriter, r *http.Request, _ task.Value) error {
		_, _ = io.WriteString(w, "[")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		return nil
	},
	"a reply without end": func(w http.ResponseWriter, _ *http.Request, _ task.Value) error {
		chunk, sent := []byte(strings.Repeat(" ", 1<<16)), 0
		for open := true; open && sent < floodSize; {
			n, err := w.Write(chunk)
			sent, open = sent+n, err == nil
		}
		if sent < floodSize {
			return nil
		}
		return fmt.Errorf("the connector took %d MiB of one reply, and would have taken any amount", floodSize>>20)
	},
}

func canned(status int, body string) badReply {
	return func(w http.ResponseWriter, _ *http.Request, say task.Value) error {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "SAY", say.String()))
		return nil
	}
}
