package workflows

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// listen sets up the status query and the confirm Update.
func (r *run) listen(ctx workflow.Context) error {
	err := workflow.SetQueryHandlerWithOptions(ctx, task.QueryStatus, func() (task.Record, error) { return r.record(ctx), nil },
		workflow.QueryHandlerOptions{Description: "The task's record so far."})
	if err != nil {
		return err
	}
	return workflow.SetUpdateHandlerWithOptions(ctx, task.SignalConfirm, r.update, workflow.UpdateHandlerOptions{
		Description: "Answers an open request, or says why the answer is refused.",
		// Whom a request admits is left to the handler, so that a refusal is noted in the record.
		Validator: func(raw task.Value) error {
			answer, err := parseAnswer(raw)
			if err == nil {
				_, err = r.openQuestion(answer.Request, r.expiredRequests())
			}
			return refused(err)
		},
	})
}

func (r *run) update(ctx workflow.Context, raw task.Value) (task.Approval, error) {
	answer, err := parseAnswer(raw)
	if err != nil {
		return task.Approval{}, refused(err)
	}
	m := &message{name: task.SignalConfirm, answer: &answer}
	r.inbox.add(m)
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	await(ctx, func() bool { return m.done })
	return m.approval, refused(m.refusal)
}

func refused(err error) error {
	if err == nil {
		return nil
	}
	return temporal.NewNonRetryableApplicationError(err.Error(), "refused", nil)
}

// serve deals with one message at a time, so the first valid answer wins even
// if its signature takes a while to check.
func (r *run) serve(ctx workflow.Context) {
	for {
		await(ctx, func() bool { return len(r.inbox.queue) > 0 })
		m := r.inbox.queue[0]
		if m.approval, m.refusal = r.take(ctx, m); m.refusal != nil {
			r.note(ctx, "ignored %q: %v", task.ClipText(m.name, 100), m.refusal)
		}
		m.done, r.inbox.queue = true, r.inbox.queue[1:]
	}
}

func (r *run) idle(ctx workflow.Context) bool {
	return len(r.inbox.queue) == 0 && r.saving == 0 && workflow.AllHandlersFinished(ctx)
}

// drain waits until nothing that was sent to this run would be lost by ending it.
func (r *run) drain(ctx workflow.Context) { await(ctx, func() bool { return r.idle(ctx) }) }

// take applies a message if it is a valid answer, and otherwise says why not.
func (r *run) take(ctx workflow.Context, m *message) (task.Approval, error) {
	answer, err := r.answerIn(ctx, m)
	if err != nil {
		return task.Approval{}, err
	}
	if _, err := r.openQuestion(answer.Request, m.late); err != nil {
		return task.Approval{}, err
	}
	proof := task.ProofAsserted
	if answer.Signature != "" || answer.Via != "" {
		proved, err := book(ctx, wire.Prove, wire.ProveInput{Pin: r.Pin, Answer: answer})
		if err != nil {
			return task.Approval{}, err
		} else if proved.Refusal != "" {
			return task.Approval{}, errors.New(proved.Refusal)
		}
		proof = task.ProofVerified
	}
	q, err := r.openQuestion(answer.Request, m.late) // It may have been withdrawn meanwhile.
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

// maxAnswer bounds the payload of an answer, in bytes.
const maxAnswer = 16 << 10

func (r *run) answerIn(ctx workflow.Context, m *message) (task.Answer, error) {
	if m.answer != nil {
		return *m.answer, nil
	}
	if m.name != task.SignalConfirm {
		return task.Answer{}, fmt.Errorf("answers go to the signal %q", task.SignalConfirm)
	}
	payloads := m.payloads.GetPayloads()
	if len(payloads) != 1 || len(payloads[0].GetData()) > maxAnswer {
		return task.Answer{}, fmt.Errorf("an answer is one JSON object of up to %d bytes", maxAnswer)
	}
	// Whether it decrypts depends on the worker's keys, so the outcome is recorded.
	var raw task.Value
	err := workflow.SideEffect(ctx, func(workflow.Context) any {
		var decoded task.Value
		defer func() { _ = recover() }() // The codec panics on a key that it lacks; a signal must not wedge the task.
		_ = r.inbox.converter.FromPayload(payloads[0], &decoded)
		return decoded
	}).Get(&raw)
	if err != nil {
		return task.Answer{}, err
	}
	return parseAnswer(raw)
}

func parseAnswer(raw task.Value) (task.Answer, error) {
	const maxName = 200
	var answer task.Answer
	fields, ok := raw.Fields()
	if !ok || raw.Size() > maxAnswer {
		return answer, errors.New(`an answer is a JSON object such as {"request": "…", "decision": "approve", "by": "oncall"}`)
	}
	// encoding/json would take Decision for decision, and the last of the two.
	for _, name := range task.SortedKeys(fields) {
		if name != strings.ToLower(name) || strings.ContainsFunc(name, func(c rune) bool { return c > unicode.MaxASCII }) {
			return answer, fmt.Errorf("unknown field %q", task.ClipText(name, 100))
		}
	}
	switch err := raw.Decode(&answer); {
	case err != nil:
		return answer, errors.New(task.ClipText(strings.TrimPrefix(err.Error(), "json: "), 200))
	case answer.Decision != task.DecisionApprove && answer.Decision != task.DecisionReject:
		return answer, fmt.Errorf("decision is %q, and must be approve or reject", task.ClipText(string(answer.Decision), 100))
	case strings.TrimSpace(answer.By) == "" || len(answer.By) > maxName || strings.ContainsFunc(answer.By, unicode.IsControl):
		return answer, fmt.Errorf("by must say who decides, in one line of up to %d bytes", maxName)
	case answer.Request == "":
		return answer, errors.New("request must name an open request, as the status query lists it")
	}
	return answer, nil
}
