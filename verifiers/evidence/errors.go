package evidence

import (
	"fmt"
	"time"
)

// Error is a failed read whose kind is known. Any other error is taken to be
// passing, and the read is tried again.
type Error struct {
	Kind ErrorKind
	// Code is the target's stable error code.
	Code    string
	Message string
	// RetryAfter is how long a throttled reader should wait.
	RetryAfter time.Duration
}

// ErrorKind says whether reading again can help.
type ErrorKind string

// The kinds of failed read.
const (
	// NotFound is for a [Reader] whose object surely does not exist. A
	// [Verifier] says so with an empty Found, and its errors are all unreadable.
	NotFound ErrorKind = "not_found"
	// Denied means that credentials or permission are lacking.
	Denied ErrorKind = "denied"
	// Invalid means that this read can never work: a bad query, a result over a limit.
	Invalid ErrorKind = "invalid"
	// Throttled means that the target asked for a pause.
	Throttled ErrorKind = "throttled"
)

// Errorf returns an [Error] with a formatted message.
func Errorf(kind ErrorKind, code, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Error implements the error interface.
func (e *Error) Error() string { return e.Message }
