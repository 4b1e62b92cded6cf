package activities_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

// system drives one connection, named s, with arguments written as JSON.
type system struct {
	*activities.Connection
	t        *testing.T
	ctx      context.Context //nolint:containedctx // A test gives its calls a deadline through it.
	registry *activities.Registry
}

func openSystem[C any](t *testing.T, connect func(string, C) (*activities.Connection, error), config C) system {
	t.Helper()
	c, err := connect("s", config)
	require.NoError(t, err)
	if c.Close != nil {
		t.Cleanup(func() { require.NoError(t, c.Close()) })
	}
	registry, err := activities.NewRegistry(c)
	require.NoError(t, err)
	return system{Connection: c, t: t, ctx: t.Context(), registry: registry}
}

func (s system) parse(args string) task.Value {
	s.t.Helper()
	value, err := task.ParseValue([]byte(args))
	require.NoError(s.t, err, args)
	return value
}

// send gives equal arguments the same key, so sending them again is a resend.
func (s system) send(operation, args string) task.Reply {
	return s.registry.SendUnclaimed(s.ctx, "s."+operation, s.parse(args), s.parse(args).Digest())
}

func (s system) sends(operation, args string, class task.ReplyClass, code string) task.Reply {
	s.t.Helper()
	reply := s.send(operation, args)
	require.Equal(s.t, []string{string(class), code}, []string{string(reply.Class), reply.Code}, "%s %s: %s", operation, args, reply.Message)
	return reply
}

// finds reads a write back as if its reply had been lost.
func (s system) finds(operation, args string, want task.Verdict) task.Finding {
	s.t.Helper()
	finding := s.registry.Observe(s.ctx, activities.Lookup{
		Operation: "s." + operation, Write: verifiers.Write[task.Value]{Args: s.parse(args), Search: true},
	})
	require.Equal(s.t, want, finding.Verdict, "%s %s: %+v", operation, args, finding)
	return finding
}

func (s system) reads(operation, args string) task.Value {
	s.t.Helper()
	object, err := s.registry.Read(s.ctx, "s."+operation, s.parse(args))
	require.NoError(s.t, err)
	return object.State
}

func (s system) refuses(operation, args, code string) {
	s.t.Helper()
	_, err := s.registry.Read(s.ctx, "s."+operation, s.parse(args))
	var known *verifiers.Error
	require.ErrorAs(s.t, err, &known, args)
	require.Equal(s.t, code, known.Code, "%s: %v", args, err)
}
