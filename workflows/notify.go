package workflows

import (
	"cmp"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// maxAnnounced bounds what a post is given to show. A connector shows less, and
// then offers no button to approve what it has left out.
const maxAnnounced = 64 << 10

// announce posts a request where its gate says, and returns what the later update needs.
func (g *gates) announce(ctx workflow.Context, q *question) (*task.AnsweredArgs, *detour) {
	if q.Gate.Notify == nil {
		return nil, nil
	}
	args := task.AskArgs{
		Channel: q.Gate.Notify.Channel, Task: g.control.id(), Request: q.ID, Question: q.Question,
		Shown: task.ValueOf(q.Shown).Clip(maxAnnounced), By: q.By, Deadline: q.Deadline,
	}
	posted, d := g.notify(ctx, q, task.OperationAsk, task.ValueOf(args))
	if d != nil {
		return nil, d
	}
	scope, notice := task.Scope{Steps: map[string]task.Result{"post": posted}}, &task.AnsweredArgs{AskArgs: args}
	if notice.Channel, d = g.results.render(ctx, scope, "notify", "${steps.post.observed.channel}"); d == nil {
		notice.TS, d = g.results.render(ctx, scope, "notify", "${steps.post.observed.ts}")
	}
	return notice, d
}

// conclude puts a request's outcome in the place of its buttons. The decision
// stands even if that fails.
func (g *gates) conclude(ctx workflow.Context, q *question, notice *task.AnsweredArgs, stop *wire.Stop) {
	if notice == nil {
		return
	}
	switch {
	case stop == nil:
		notice.Outcome = fmt.Sprintf("Approved by %s (%s).", q.Answer.By, q.Answer.Proof)
	case stop.Status == task.StatusRejected:
		notice.Outcome = fmt.Sprintf("Rejected by %s (%s).", q.Answer.By, q.Answer.Proof)
	case stop.Status == task.StatusConfirmationTimedOut:
		notice.Outcome = "Nobody answered in time."
	default:
		notice.Outcome = "Withdrawn: the task is " + string(stop.Status) + "."
	}
	if _, d := g.notify(ctx, q, task.OperationAnswered, task.ValueOf(notice)); d != nil {
		g.report.note(ctx, "the post of request %s does not show its outcome: %v", q.ID, cmp.Or(d.reason(), &wire.Stop{}).Message)
	}
}

func (g *gates) notify(ctx workflow.Context, q *question, operation string, args task.Value) (task.Result, *detour) {
	name := q.Step + "." + operation + q.ID[strings.LastIndex(q.ID, "-"):]
	step := task.Step{Action: q.Gate.Notify.Operation(operation)}
	g.report.Journal.open(name, step, wire.RoleNotify)
	achieved, d := g.writer.write(ctx, job{name: name, role: wire.RoleNotify, step: step, args: &args})
	return achieved.Result, g.report.Journal.markStopped(name, d)
}
