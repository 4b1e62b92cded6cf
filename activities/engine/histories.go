package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/converter"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// runFacts is what every reader of a Temporal run's history needs to know.
type runFacts struct {
	run string
	// started is nil if Temporal no longer has the history.
	started *historypb.HistoryEvent
	// startedAt is later than that event for a run that comes from a reset.
	startedAt time.Time
	// parted means that the events have come to where a reset parts from its original.
	parted    bool
	input     task.Value
	cancelled bool
}

// readRun fills the facts in, and passes each event on once they include it.
func (a *Activities) readRun(ctx context.Context, id string, facts *runFacts, take func(*historypb.HistoryEvent)) error {
	for events := a.options.Temporal.GetWorkflowHistory(ctx, id, facts.run, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if _, expired := errors.AsType[*serviceerror.NotFound](err); expired {
			break
		} else if err != nil {
			return fmt.Errorf("reading the history of run %s of task %q: %w", facts.run, id, err)
		}
		switch {
		case event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
			facts.started, facts.startedAt = event, event.GetEventTime().AsTime()
			facts.input = soleValue(event.GetWorkflowExecutionStartedEventAttributes().GetInput(), a.options.Converter)
		case event.GetWorkflowTaskFailedEventAttributes().GetNewRunId() == facts.run:
			facts.startedAt, facts.parted = event.GetEventTime().AsTime(), true
		case event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED:
			facts.cancelled = true
		}
		take(event)
	}
	return nil
}

// history is what a Temporal run was sent, whether or not its workflow dealt with it.
type history struct {
	runFacts
	answers []wire.TimedAnswer
}

// histories are in the order of their runs.
type histories []history

func (a *Activities) readHistories(ctx context.Context, id string, runs []string) (histories, error) {
	all := make(histories, len(runs))
	for i, run := range runs {
		h := &all[i]
		h.run = run
		err := a.readRun(ctx, id, &h.runFacts, func(event *historypb.HistoryEvent) {
			if answer := soleValue(answerIn(event), a.options.Converter); !answer.IsZero() {
				h.answers = append(h.answers, wire.TimedAnswer{Answer: answer, At: event.GetEventTime().AsTime()})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// answerIn is nil unless the event brings an answer, by signal or by Update.
func answerIn(event *historypb.HistoryEvent) *commonpb.Payloads {
	if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal.GetSignalName() == task.SignalConfirm {
		return signal.GetInput()
	}
	if update := event.GetWorkflowExecutionUpdateAcceptedEventAttributes().GetAcceptedRequest().GetInput(); update.GetName() == task.SignalConfirm {
		return update.GetArgs()
	}
	return nil
}

// soleValue is zero unless there is one payload, and it decodes.
func soleValue(payloads *commonpb.Payloads, dc converter.DataConverter) (value task.Value) {
	if all := payloads.GetPayloads(); len(all) == 1 {
		decodes(dc, all[0], &value)
	}
	return value
}

func (hs histories) of(run string) history {
	if at := slices.IndexFunc(hs, func(h history) bool { return h.run == run }); at >= 0 {
		return hs[at]
	}
	return history{}
}

func (hs histories) cancelled() bool {
	return slices.ContainsFunc(hs, func(h history) bool { return h.cancelled })
}

// answersTo gives the answers that name one of the requests, if that has none yet.
func (hs histories) answersTo(requests []*wire.Request) (answers []wire.TimedAnswer) {
	for _, h := range hs {
		for _, timed := range h.answers {
			id, _ := timed.Answer.Field("request").Text()
			if slices.ContainsFunc(requests, func(q *wire.Request) bool { return q.ID == id && q.Answer == nil && !q.Closed }) {
				answers = append(answers, timed)
			}
		}
	}
	return answers
}
