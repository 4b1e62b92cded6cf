package connector

import (
	"context"
	"slices"

	"github.com/readback/readback/task"
)

// Canonical gives the one spelling that all spellings of some arguments share,
// such as usd for USD. Policy, an agent's allow, once and [Write.Target] go by
// it, and the request is still sent as it was written. It may read from the
// target, and may change the maps and slices in args.
//
// What names nothing at the target stays as it is. An error means that the form
// cannot be told: for now, unless it is an evidence.Error of the kind Denied or Invalid.
type Canonical[A any] func(ctx context.Context, args A) (A, error)

// Equivalent names another write of the same connection that has the same effect.
type Equivalent[A any] struct {
	// Write is its name, without the connection's.
	Write string
	// Args gives the arguments with which it would have that effect.
	Args func(args A) task.Value
}

// IdentityOf makes a [Connection.Identity] from the kind of system and its
// credentials, which cannot be read back from it.
func IdentityOf(system string, credentials ...string) string {
	return task.ValueOf(append([]string{system}, credentials...)).Digest()
}

// HasCanonical reports whether the operation's arguments can be spelled in several ways.
func (op *Operation) HasCanonical() bool { return op.canonical != nil }

// Canonical returns arguments in their [Canonical] form. Those that the
// operation would refuse stay as they are.
func (op *Operation) Canonical(ctx context.Context, args task.Value) (task.Value, error) {
	if op.canonical == nil {
		return args, nil
	}
	return op.canonical(ctx, args)
}

// untyped replaces only the arguments that c has changed. A round trip through
// A could add or drop others, which a guard would see.
func (c Canonical[A]) untyped() func(context.Context, task.Value) (task.Value, error) {
	if c == nil {
		return nil
	}
	return func(ctx context.Context, raw task.Value) (task.Value, error) {
		args, refused := decodeArgs[A](raw)
		if refused != nil {
			return raw, nil //nolint:nilerr // Such arguments are never sent, so they need no other form.
		}
		before, _ := task.ValueOf(args).Fields()
		args, err := c(ctx, args)
		if err != nil {
			return raw, err
		}
		after, _ := task.ValueOf(args).Fields()
		fields, _ := orEmpty(raw).Fields()
		for name, value := range after {
			if value != before[name] {
				fields[name] = value
				raw = task.ValueOf(fields)
			}
		}
		return raw, nil
	}
}

// Names returns every name under which the same credentials offer an operation, its own among them.
func (r *Registry) Names(op *Operation) []string {
	names := []string{op.Name}
	for _, twin := range r.identities[op.Connection.Identity] {
		name := twin.Name + op.Name[len(op.Connection.Name):]
		if other := r.operations[name]; other != nil && other != op && other.Kind == op.Kind {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// DeniedAs returns the write whose deny also covers op, or nil. The function
// gives that write's arguments for valid ones of op.
func (r *Registry) DeniedAs(op *Operation) (*Operation, func(args task.Value) task.Value) {
	if op.deniedAs == nil {
		return nil, nil
	}
	return r.operations[op.Connection.Name+"."+op.deniedAs.Write], op.deniedAs.Args
}

func (e *Equivalent[A]) untyped() *Equivalent[task.Value] {
	if e == nil {
		return nil
	}
	return &Equivalent[task.Value]{Write: e.Write, Args: func(raw task.Value) task.Value {
		args, _ := decodeArgs[A](raw) // The caller has checked them.
		return e.Args(args)
	}}
}
