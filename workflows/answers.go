package workflows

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
func (g *gates) serve(ctx workflow.Context) {
	for {
		await(ctx, func() bool { return len(g.control.inbox.Queue) > 0 })
		m := g.control.inbox.Queue[0]
		if m.Approval, m.Refusal = g.take(ctx, m); m.Refusal != nil {
			g.report.note(ctx, "ignored %q: %v", task.ClipText(m.Name, 100), m.Refusal)
		}
		m.Done, g.control.inbox.Queue = true, g.control.inbox.Queue[1:]
	}
}

// take applies a message if it is a valid answer, and otherwise says why not.
func (g *gates) take(ctx workflow.Context, m *inbox.Message) (task.Approval, error) {
	answer, err := g.control.inbox.AnswerIn(ctx, m)
	if err != nil {
		return task.Approval{}, err
	}
	if _, err := g.answerable(answer.Request, m.Late); err != nil {
		return task.Approval{}, err
	}
	proof := task.ProofAsserted
	if answer.Signature != "" || answer.Via != "" {
		proved, err := executeLocally(ctx, wire.Prove, wire.ProveInput{RunLedger: g.control.RunLedger, Answer: answer})
		if err != nil {
			return task.Approval{}, err
		} else if proved.Refusal != "" {
			return task.Approval{}, errors.New(proved.Refusal)
		}
		proof = task.ProofVerified
	}
	q, err := g.answerable(answer.Request, m.Late) // It may have been withdrawn meanwhile.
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
	g.report.Journal.decided(*q.Answer)
	return *q.Answer, nil
}

func (g *gates) answerable(request string, late []string) (*question, error) {
	at := slices.IndexFunc(g.Questions, func(q *question) bool { return q.ID == request })
	switch {
	case at < 0:
		return nil, fmt.Errorf("no request %q is open", task.ClipText(request, 100))
	case g.Questions[at].Answer != nil:
		return nil, fmt.Errorf("%s has answered request %s already", g.Questions[at].Answer.By, request)
	case slices.Contains(late, request):
		return nil, fmt.Errorf("the deadline of request %s had passed", request)
	case g.control.cancelled():
		return nil, errors.New("the task is cancelled")
	}
	return g.Questions[at], nil
}
