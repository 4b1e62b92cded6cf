package fault

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const maxBodyBytes = 16 << 20

// Endpoint is one operation of a stand-in.
type Endpoint struct {
	// Op is the name that faults aim at, as "<service>.<operation>".
	Op string
	// Handle does the real work. A write must honour the effect.
	Handle func(w http.ResponseWriter, r *http.Request, e Effect)
	// Refuse writes an error in the service's own format. The code may be
	// empty. If Refuse is nil, errors are plain text.
	Refuse func(w http.ResponseWriter, status int, code string)
}

// Effect is the part of a fault that only the stand-in can carry out.
// The zero value means a normal request.
type Effect struct {
	// Discard asks for the usual reply, with nothing stored.
	Discard bool
	// Alter maps fields to the values to store in place of those asked for.
	Alter map[string]string
	// Lag belongs with the stored object; reads skip it while it is hidden.
	Lag Lag
	// FailStatus, if not zero, is the status that the client gets in place of
	// the handler's reply. Only a service that caches failures needs it.
	FailStatus int
}

// Lag says whether reads can see a write yet. The zero value hides nothing.
type Lag struct {
	fault *Fault
	since time.Time
}

// Hidden reports whether reads must still miss the write.
func (l Lag) Hidden() bool {
	if l.fault == nil || l.fault.released.isOpen() {
		return false
	}
	return l.fault.spec.Delay == 0 || time.Since(l.since) < l.fault.spec.Delay
}

// Serve handles one request, with whatever faults hit it. It drops a
// connection by panicking with [http.ErrAbortHandler], so it needs a real server.
func (s *Set) Serve(w http.ResponseWriter, r *http.Request, ep Endpoint) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		ep.refuse(w, http.StatusRequestEntityTooLarge, "")
		return
	}
	// A real service finishes its work whether or not the client is still there.
	r = r.Clone(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(body))

	main, extras := s.take(request{op: ep.Op, text: searchText(r, body)})
	commit := func(w http.ResponseWriter, e Effect) {
		ep.Handle(w, r, e.with(extras))
		for _, f := range append(extras, main) {
			if f != nil {
				f.committed.open()
			}
		}
	}
	if main == nil {
		commit(w, Effect{})
		return
	}
	main.serve(w, ep, commit)
}

func (f *Fault) serve(w http.ResponseWriter, ep Endpoint, commit func(http.ResponseWriter, Effect)) {
	spec, unsent := f.spec, httptest.NewRecorder()
	switch spec.Kind {
	case LostRequest:
		panic(http.ErrAbortHandler)
	case LostReply:
		commit(unsent, Effect{})
		panic(http.ErrAbortHandler)
	case NoEffect:
		if spec.Status == 0 {
			commit(w, Effect{Discard: true})
			return
		}
		commit(unsent, Effect{Discard: true, FailStatus: spec.Status})
		ep.refuse(w, spec.Status, spec.Code)
	case ErrorAfterCommit:
		status := cmp.Or(spec.Status, http.StatusInternalServerError)
		commit(unsent, Effect{FailStatus: status})
		ep.refuse(w, status, spec.Code)
	case LateCommit:
		go func() {
			f.wait()
			commit(unsent, Effect{})
		}()
		if spec.Status == 0 {
			panic(http.ErrAbortHandler)
		}
		ep.refuse(w, spec.Status, spec.Code)
	case Throttle:
		seconds := (cmp.Or(spec.Delay, time.Second) + time.Second - 1) / time.Second
		w.Header().Set("Retry-After", strconv.Itoa(int(seconds)))
		ep.refuse(w, http.StatusTooManyRequests, spec.Code)
	case Status:
		ep.refuse(w, spec.Status, spec.Code)
	case Hold:
		f.wait()
		commit(w, Effect{})
	case HoldReply:
		commit(unsent, Effect{})
		f.arrived.open()
		f.wait()
		maps.Copy(w.Header(), unsent.Header())
		w.WriteHeader(unsent.Code)
		_, _ = unsent.Body.WriteTo(w)
	case ReadLag, AlterField: // these reach the handler through its Effect
	}
}

func (e Effect) with(extras []*Fault) Effect {
	for _, f := range extras {
		if f.spec.Kind == ReadLag {
			e.Lag = Lag{fault: f, since: time.Now()}
			continue
		}
		if e.Alter == nil {
			e.Alter = map[string]string{}
		}
		e.Alter[f.spec.Field] = f.spec.Value
	}
	return e
}

func (ep Endpoint) refuse(w http.ResponseWriter, status int, code string) {
	if ep.Refuse != nil {
		ep.Refuse(w, status, code)
		return
	}
	http.Error(w, cmp.Or(code, http.StatusText(status)), status)
}

// searchText is what [Spec.Contains] is looked for in.
func searchText(r *http.Request, body []byte) string {
	var text strings.Builder
	text.WriteString(r.Method + " " + r.URL.Path + "?" + unescape(r.URL.RawQuery) + "\n")
	_ = r.Header.Write(&text)
	if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		text.WriteString(unescape(string(body)))
	} else {
		text.Write(body)
	}
	return text.String()
}

func unescape(s string) string {
	if plain, err := url.QueryUnescape(s); err == nil {
		return plain
	}
	return s
}
