// Package fault injects failures into the stand-ins of the sandbox.
//
// A test adds a [Spec] to a [Set] and keeps the [Fault] to prove that it fired.
// A stand-in passes each request through [Set.Serve], which does everything
// that is the same for all services and leaves the rest to an [Effect].
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Kind says what goes wrong.
type Kind string

// At most one of these fires on a request: the oldest that matches. Adding
// several therefore scripts a sequence, such as a lost reply and then a 401.
const (
	// LostReply commits the request and drops the connection.
	LostReply Kind = "lost_reply"
	// LostRequest drops the connection, and the service never sees the request.
	LostRequest Kind = "lost_request"
	// NoEffect answers as usual and stores nothing. With Status, the service
	// starts the work and then fails, which matters where failures are cached.
	NoEffect Kind = "no_effect"
	// ErrorAfterCommit commits the request and answers Status (default 500).
	ErrorAfterCommit Kind = "error_after_commit"
	// LateCommit drops the connection, or answers Status if that is set. The
	// service gets the request after Delay, or on release.
	LateCommit Kind = "late_commit"
	// Throttle answers 429 with Delay (default 1s) as Retry-After.
	Throttle Kind = "throttle"
	// Status refuses the request with Status and Code.
	Status Kind = "status"
	// Hold blocks the request before it commits, for Delay or until release.
	// It then commits even if the client has gone.
	Hold Kind = "hold"
	// HoldReply commits the request and blocks its reply, for Delay or until release.
	HoldReply Kind = "hold_reply"
)

// These are aimed at a write, and combine with each other and with any kind
// above that lets the write commit.
const (
	// ReadLag hides what was written from reads, for Delay or until release.
	ReadLag Kind = "read_lag"
	// AlterField stores Value in Field instead of what was asked for.
	AlterField Kind = "alter_field"
)

// Kinds lists every kind.
func Kinds() []Kind {
	return []Kind{
		LostReply, LostRequest, NoEffect, ErrorAfterCommit, LateCommit,
		Throttle, Status, Hold, HoldReply, ReadLag, AlterField,
	}
}

func (k Kind) combines() bool { return k == ReadLag || k == AlterField }

func (k Kind) commits() bool {
	return k != LostRequest && k != NoEffect && k != Throttle && k != Status
}

// Forever is the [Spec.Times] that keeps a fault firing until it is cleared.
const Forever = -1

// Spec describes a fault and the requests that it hits.
type Spec struct {
	Kind Kind
	// Op is an operation of a stand-in, such as "slack.chat.postMessage".
	// A trailing * matches any rest.
	Op string
	// Contains, if set, limits the fault to requests with this text in their
	// URL, headers or body, after URL decoding.
	Contains string
	// Skip lets this many matching requests pass first.
	Skip int
	// Times is how often the fault fires. Zero means once.
	Times int
	// Delay ends a hold, a late commit or a read lag. Zero waits for [Fault.Release].
	Delay time.Duration
	// Status and Code are the HTTP status and the service's own error code.
	Status int
	Code   string
	// Field and Value are for AlterField.
	Field string
	Value string
}

// Validate reports why the spec could never work.
func (s Spec) Validate() error {
	switch {
	case !slices.Contains(Kinds(), s.Kind):
		return fmt.Errorf("kind %q is not one of %v", s.Kind, Kinds())
	case s.Op == "":
		return errors.New("op is required")
	case s.Times < Forever || s.Skip < 0 || s.Delay < 0:
		return errors.New("skip and delay cannot be negative, nor times below -1 (for ever)")
	case (s.Kind == Status || s.Status != 0) && (s.Status < 200 || s.Status > 599):
		return errors.New("status must be from 200 to 599")
	case s.Kind == AlterField && s.Field == "":
		return errors.New("alter_field needs a field")
	}
	return nil
}

// MatchOp reports whether op is the one that pattern names, as in [Spec.Op].
func MatchOp(pattern, op string) bool {
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		return strings.HasPrefix(op, prefix)
	}
	return pattern == op
}

// Fault is an injected fault. Its methods are safe for concurrent use.
type Fault struct {
	spec  Spec
	seen  int // matching requests, guarded by the set's lock
	fired atomic.Int64
	spent atomic.Bool

	arrived, released, committed latch
}

// Spec returns what the fault was made from.
func (f *Fault) Spec() Spec { return f.spec }

// Fired counts the requests that the fault has hit.
func (f *Fault) Fired() int { return int(f.fired.Load()) }

// Arrived is closed when the first request hits the fault. For HoldReply that
// is after the commit.
func (f *Fault) Arrived() <-chan struct{} { return f.arrived.ch }

// Committed is closed when the service has handled the first request that hit
// the fault. Wait for it after releasing a Hold or a LateCommit.
func (f *Fault) Committed() <-chan struct{} { return f.committed.ch }

// Release ends every present and future hold, late commit and read lag of this fault.
func (f *Fault) Release() { f.released.open() }

// Clear releases the fault and stops it from firing again.
func (f *Fault) Clear() {
	f.spent.Store(true)
	f.Release()
}

// wait blocks for the fault's delay or until its release.
func (f *Fault) wait() {
	var timeout <-chan time.Time
	if f.spec.Delay > 0 {
		timeout = time.After(f.spec.Delay)
	}
	select {
	case <-timeout:
	case <-f.released.ch:
	}
}

// latch is a channel that may be closed more than once.
type latch struct {
	ch   chan struct{}
	open func()
}

func newLatch() latch {
	ch := make(chan struct{})
	return latch{ch: ch, open: sync.OnceFunc(func() { close(ch) })}
}

func (l latch) isOpen() bool {
	select {
	case <-l.ch:
		return true
	default:
		return false
	}
}
