package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// question is an open request.
type question struct {
	task.Request
	Gate task.Gate `json:"gate"`
	// Digest tells the same question from another after continue-as-new.
	Digest string         `json:"digest"`
	Answer *task.Approval `json:"answer,omitempty"`
	// Size is that of Shown, in bytes.
	Size int `json:"size,omitempty"`

	deadline workflow.Future
	disarm   workflow.CancelFunc
}

// open makes a request, or finds the same one that an earlier history left open.
func (g *gates) open(ctx workflow.Context, a ask, needs []wire.Need) (*question, *detour) {
	defer g.endTurn(a.step)
	if d := g.takeTurn(ctx, a.step); d != nil {
		return nil, d
	}
	q, d := g.compose(ctx, a, needs)
	if d != nil {
		return nil, d
	}
	q.Size = task.ValueOf(q.Shown).Size()
	if at := slices.IndexFunc(g.Questions, func(open *question) bool { return open.Step == a.step }); at >= 0 {
		if earlier := g.Questions[at]; earlier.Digest == q.Digest {
			earlier.Shown = q.Shown
			return earlier, nil
		}
		g.withdraw(ctx, g.Questions[at])
	}
	if d := g.awaitRoom(ctx, q.Size); d != nil {
		return nil, d
	}
	// What changes from here on is somebody else's doing.
	if d := g.proof.noteOwnChanges(ctx, wire.Item(a.step) != ""); d != nil {
		return nil, d
	}
	// Nobody can know the ID in advance, so no answer can be sent before its question.
	g.Opened++
	nonce := fmt.Sprint(g.control.info.OriginalRunID, g.Opened, workflow.Now(ctx).UnixNano())
	q.ID = wire.Root(a.step) + "-" + task.ValueOf(q.Digest + nonce).Digest()[:8]
	q.Deadline = workflow.Now(ctx).Add(q.Gate.Patience()).UTC()
	q.arm(ctx)
	g.setQuestions(ctx, append(g.Questions, q))
	return q, nil
}

// maxShow bounds what a gate's show adds to a request, in bytes.
const maxShow = 256 << 10

// compose words one request for several gates. The first says who may answer,
// and it has the question and the show of each, and the earliest deadline.
func (g *gates) compose(ctx workflow.Context, a ask, needs []wire.Need) (*question, *detour) {
	gate := needs[0].Gate
	var texts []string
	var shows []task.Value
	// The policy's gates come last, and are put first, where no shortening reaches them.
	for _, need := range slices.Backward(needs) {
		text, d := g.results.render(ctx, a.scope, "question", need.Gate.Question)
		if d != nil {
			return nil, d
		}
		show, d := g.results.resolve(ctx, a.scope, "show", need.Gate.Show)
		if d != nil {
			return nil, d
		}
		if text != "" && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
		if show = show.Mask(g.control.hiddenByAny()).Clip(maxShow); !show.IsZero() && !slices.Contains(shows, show) {
			shows = append(shows, show)
		}
		if need.Gate.Patience() < gate.Patience() {
			gate.Within = task.Duration(need.Gate.Patience())
		}
		gate.Notify = cmp.Or(gate.Notify, need.Gate.Notify)
	}
	text := cmp.Or(strings.Join(texts, " "), a.question)
	if len(shows) == 1 {
		a.shown.More = shows[0]
	} else if len(shows) > 1 {
		a.shown.More = task.ValueOf(shows)
	}
	if notify := gate.Notify; notify != nil {
		channel, d := g.results.render(ctx, a.scope, "notify.channel", notify.Channel)
		if d != nil {
			return nil, d
		}
		gate.Notify = &task.Notify{Connection: notify.Connection, Channel: channel}
	}
	gate.Question, gate.Show, a.shown.Goal = "", task.Value{}, task.ClipText(g.control.contract().Goal, wire.MaxShown/4)
	return &question{
		Gate: gate, Digest: task.ValueOf([]task.Value{a.covers, a.shown.More, task.ValueOf(text), task.ValueOf(gate)}).Digest(),
		Request: task.Request{
			Step: a.step, Question: task.ClipText(text, wire.MaxShown*max(len(texts), 1)), Shown: a.shown,
			By: append([]string{}, gate.By...), Proof: cmp.Or(gate.Proof, task.ProofAsserted),
		},
	}, nil
}

// arm starts the one timer that a waiting task has.
func (q *question) arm(ctx workflow.Context) {
	ctx, q.disarm = workflow.WithCancel(ctx)
	q.deadline = workflow.NewTimerWithOptions(ctx, max(q.Deadline.Sub(workflow.Now(ctx)), 0), workflow.TimerOptions{Summary: summarise("waiting for " + whoMayAnswer(q.Request) + ": " + q.Question)})
}

func (q *question) expired() bool { return q.deadline != nil && q.deadline.IsReady() }

// expired names the open requests whose time is up.
func (g *gates) expired() []string {
	var ids []string
	for _, q := range g.Questions {
		// A request that is handed over has no timer until the run has begun.
		if q.expired() || q.deadline == nil && g.control.countedTo.After(q.Deadline) {
			ids = append(ids, q.ID)
		}
	}
	return ids
}

func (g *gates) pending() []task.Request {
	requests := []task.Request{}
	for _, q := range g.Questions {
		if q.Answer == nil {
			requests = append(requests, q.Request)
		}
	}
	return requests
}

// withdraw closes requests. Time has passed for a person, so all that was read is out of date.
func (g *gates) withdraw(ctx workflow.Context, questions ...*question) {
	for _, q := range slices.Clone(questions) {
		g.setQuestions(ctx, slices.DeleteFunc(g.Questions, func(open *question) bool { return open == q }))
		q.disarm()
		g.control.Timeline.waitedForPerson(workflow.Now(ctx))
		g.report.publish(ctx)
	}
}

// setQuestions keeps the time budget still while any request is open.
func (g *gates) setQuestions(ctx workflow.Context, open []*question) {
	g.control.countTime(ctx)
	g.Questions, g.control.openRequests = open, len(open)
}
