package released

import (
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/workflows/internal/inbox"
)

// serve deals with one message at a time, so the first valid answer wins even
// if its signature takes a while to check.
func (r *run) serve(ctx workflow.Context) {
	for {
		await(ctx, func() bool { return len(r.inbox.Queue) > 0 })
		m := r.inbox.Queue[0]
		if m.Approval, m.Refusal = r.take(ctx, m); m.Refusal != nil {
			r.note(ctx, "ignored %q: %v", task.ClipText(m.Name, 100), m.Refusal)
		}
		m.Done, r.inbox.Queue = true, r.inbox.Queue[1:]
	}
}

func (r *run) idle(ctx workflow.Context) bool {
	return len(r.inbox.Queue) == 0 && r.saving == 0 && workflow.AllHandlersFinished(ctx)
}

// drain waits until nothing that was sent to this run would be lost by ending it.
func (r *run) drain(ctx workflow.Context) { await(ctx, func() bool { return r.idle(ctx) }) }

// take applies a message if it is a valid answer, and otherwise says why not.
func (r *run) take(ctx workflow.Context, m *inbox.Message) (task.Approval, error) {
	answer, err := r.inbox.AnswerIn(ctx, m)
	if err != nil {
		return task.Approval{}, err
	}
	if _, err := r.openQuestion(answer.Request, m.Late); err != nil {
		return task.Approval{}, err
	}
	proof := task.ProofAsserted
	if answer.Signature != "" || answer.Via != "" {
		proved, err := book(ctx, wire.Prove, wire.ProveInput{RunLedger: r.RunLedger, Answer: answer})
		if err != nil {
			return task.Approval{}, err
		} else if proved.Refusal != "" {
			return task.Approval{}, errors.New(proved.Refusal)
		}
		proof = task.ProofVerified
	}
	q, err := r.openQuestion(answer.Request, m.Late) // It may have been withdrawn meanwhile.
	if err != nil {
		return task.Approval{}, err
	}
	if why := q.Gate.Refuses(answer.By, proof); why != "" {
		return task.Approval{}, errors.New(why)
	}
	q.Answer = &task.Approval{
		Request: q.ID, Step: q.Step, Decision: answer.Decision, By: answer.By, Proof: proof,
		Reason: task.ClipText(answer.Reason, maxNote), At: workflow.Now(ctx).UTC(),
	}
	r.Journal.decided(*q.Answer)
	return *q.Answer, nil
}

func (r *run) openQuestion(request string, late []string) (*question, error) {
	at := slices.IndexFunc(r.Questions, func(q *question) bool { return q.ID == request })
	switch {
	case at < 0:
		return nil, fmt.Errorf("no request %q is open", task.ClipText(request, 100))
	case r.Questions[at].Answer != nil:
		return nil, fmt.Errorf("%s has answered request %s already", r.Questions[at].Answer.By, request)
	case slices.Contains(late, request):
		return nil, fmt.Errorf("the deadline of request %s had passed", request)
	case r.cancelled():
		return nil, errors.New("the task is cancelled")
	}
	return r.Questions[at], nil
}
