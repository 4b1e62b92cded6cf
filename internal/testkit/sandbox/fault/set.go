package fault

import (
	"slices"
	"strings"
	"sync"
)

// maxLogBytes bounds the request log, so that a sandbox can stay up for days.
const maxLogBytes = 128 << 20

// Set holds the faults of one or more stand-ins and logs the requests that
// they receive. The zero value is ready to use.
type Set struct {
	mu       sync.Mutex
	all      []*Fault
	active   []*Fault
	log      []request
	logBytes int
}

type request struct{ op, text string }

func (r request) matches(op, contains string) bool {
	return MatchOp(op, r.op) && strings.Contains(r.text, contains)
}

// Add injects a fault. It panics if the spec is not valid, which in a test is
// a mistake in the test; check other input with [Spec.Validate] first.
func (s *Set) Add(spec Spec) *Fault {
	if err := spec.Validate(); err != nil {
		panic("fault: " + err.Error())
	}
	if spec.Times == 0 {
		spec.Times = 1
	}
	f := &Fault{spec: spec, arrived: newLatch(), released: newLatch(), committed: newLatch()}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = append(s.all, f)
	s.active = append(s.active, f)
	return f
}

// All returns every fault ever added, oldest first.
func (s *Set) All() []*Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.all)
}

// Clear clears every fault. Call it before closing a server, which would
// otherwise wait for held requests.
func (s *Set) Clear() {
	for _, f := range s.All() {
		f.Clear()
	}
}

// Requests counts the requests received for op that hold the text, whatever
// became of them. Both arguments work as in [Spec]. The log keeps the newest
// 128 MiB of requests.
func (s *Set) Requests(op, contains string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := 0
	for _, r := range s.log {
		if r.matches(op, contains) {
			n++
		}
	}
	return n
}

// take logs a request and fires the faults that hit it.
func (s *Set) take(r request) (main *Fault, extras []*Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, r)
	for s.logBytes += len(r.text); s.logBytes > maxLogBytes; s.log = s.log[1:] {
		s.logBytes -= len(s.log[0].text)
	}

	s.active = slices.DeleteFunc(s.active, func(f *Fault) bool { return f.spent.Load() })
	for _, f := range s.active {
		if !r.matches(f.spec.Op, f.spec.Contains) {
			continue
		}
		f.seen++
		switch {
		case f.seen <= f.spec.Skip:
		case f.spec.Kind.combines():
			extras = append(extras, f)
		case main == nil:
			main = f
		}
	}
	if main != nil {
		main.fire()
		if !main.spec.Kind.commits() {
			return main, nil
		}
	}
	for _, f := range extras {
		f.fire()
	}
	return main, extras
}

func (f *Fault) fire() {
	if f.fired.Add(1) == int64(f.spec.Times) {
		f.spent.Store(true)
	}
	if f.spec.Kind != HoldReply {
		f.arrived.open()
	}
}
