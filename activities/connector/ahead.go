package connector

import (
	"context"
	"maps"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// Question is a read with arguments that fit it.
type Question struct {
	op   *Operation
	args task.Value
}

// Operation is the read.
func (q Question) Operation() *Operation { return q.op }

// QuestionOf gives the first read that a check makes.
func (r *Registry) QuestionOf(check task.Check, scope task.Scope) (q Question, err error) {
	if q.op, err = r.Find(check.Read, task.KindRead); err != nil {
		return q, err
	}
	if q.args, err = scope.Resolve(q.op.escaped(check.With)); err == nil {
		_, err = q.op.Check(q.args)
	}
	return q, err
}

// QuestionFor gives the first read that [Registry.Observe] makes, if that is one which [Registry.ReadAhead] can make.
func (r *Registry) QuestionFor(l Lookup) (Question, bool) {
	op := r.operations[l.Operation]
	if op == nil || op.observe != nil || op.around != nil {
		return Question{}, false
	}
	for _, check := range []*task.Check{op.Verify, l.Verify} {
		if check != nil && r.ReadsInBulk(check.Read) {
			q, err := r.QuestionOf(*check, l.scope())
			return q, err == nil
		} else if check != nil {
			break
		}
	}
	return Question{}, false
}

// ReadsInBulk reports whether a read has a [Read.ReadMany], and no rate that a burst would break.
func (r *Registry) ReadsInBulk(read string) bool {
	op := r.operations[read]
	return op != nil && op.readMany != nil && op.Connection.Limits.Rate == 0 && op.Connection.Limits.ReadRate == 0
}

// Answers are the results of reads that were made ahead.
type Answers map[Question]evidence.Object

// ReadAhead makes reads in bulk. They must be of one operation, which [Registry.ReadsInBulk]. Any that fails has no answer.
func (r *Registry) ReadAhead(ctx context.Context, questions []Question) Answers {
	args := make([]task.Value, len(questions))
	for i, q := range questions {
		args[i] = q.args
	}
	answers := Answers{}
	for i, object := range questions[0].op.readMany(r.secrets().Context(ctx), args) {
		if object.State.Size() <= task.MaxObservedSize {
			answers[questions[i]] = object
		}
	}
	return answers
}

type answersKey struct{}

// Context returns a context in which [Registry.Read] gives these answers, and those of the parent, without reading again.
func (a Answers) Context(parent context.Context) context.Context {
	all := Answers{}
	maps.Copy(all, answersIn(parent))
	maps.Copy(all, a)
	return context.WithValue(parent, answersKey{}, all)
}

func answersIn(ctx context.Context) Answers {
	answers, _ := ctx.Value(answersKey{}).(Answers)
	return answers
}

func (op *Operation) escaped(template task.Value) task.Value {
	if op == nil || op.escape == nil {
		return template
	}
	return op.escape(template)
}

func untypedReadMany[A any](readMany func(context.Context, []A) map[int]evidence.Object) func(context.Context, []task.Value) map[int]evidence.Object {
	if readMany == nil {
		return nil
	}
	return func(ctx context.Context, raw []task.Value) map[int]evidence.Object {
		args := make([]A, len(raw))
		for i := range raw {
			var err error
			if args[i], err = decodeArgs[A](raw[i]); err != nil {
				return nil
			}
		}
		return readMany(ctx, args)
	}
}
