package model

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"

	"github.com/readback/readback/internal/secret"
	"github.com/readback/readback/task"
)

// Error is a request that gave no reply.
type Error struct {
	// Code is CodeModelUnavailable if the same request may fare better later.
	Code    task.Code
	Message string
	// Throttled marks a 429, which spends time and not attempts.
	Throttled  bool
	RetryAfter time.Duration
	// MaybeBilled means that the provider may have done the work.
	MaybeBilled bool
}

func (e *Error) Error() string { return e.Message }

// StatusError is a provider's refusal by HTTP status.
type StatusError struct {
	Response *http.Response
	// Detail is the body, or the part of it that the SDK kept.
	Detail string
}

func (e StatusError) Error() string {
	return fmt.Sprintf("the provider answered %d: %s", e.Response.StatusCode, e.Detail)
}

// Only OpenAI has a code for an overflow. The rest are the words of Anthropic,
// vLLM and llama.cpp.
var (
	overflow = regexp.MustCompile(`(?i)context_length_exceeded|prompt is too long|context (length|window|size|limit)`)
	noCredit = regexp.MustCompile(`(?i)insufficient_quota|credit balance`)
)

func classify(err error, secrets []string) *Error {
	if classed, ok := errors.AsType[*Error](err); ok {
		return classed
	}
	// The URL may hold a password.
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	e := &Error{Code: task.CodeModelUnavailable, Message: secret.NewSet(1, secrets...).Message(err.Error())}

	refused, ok := errors.AsType[StatusError](err)
	if !ok {
		failed, ok := errors.AsType[*net.OpError](err)
		e.MaybeBilled = !ok || failed.Op != "dial"
		return e
	}
	switch status := refused.Response.StatusCode; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusPaymentRequired, noCredit.MatchString(refused.Detail):
		e.Code = task.CodeModelDenied
	case status == http.StatusTooManyRequests:
		e.Throttled = true
	case status == http.StatusRequestEntityTooLarge, overflow.MatchString(refused.Detail):
		e.Code = task.CodeContextOverflow
	case status < 500 && status != http.StatusRequestTimeout && status != http.StatusConflict:
		e.Code = task.CodeModelRejected
	}
	if seconds, err := strconv.ParseUint(refused.Response.Header.Get("Retry-After"), 10, 16); err == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	}
	return e
}
