package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// chronicle is what a run's history says that the ledger has been told.
type chronicle struct {
	runFacts
	queue string
	// copied means that it comes from a reset, and that its Begin was another run's.
	copied bool
	open   bool
	// began means that a ledger made it the task's current run. begun is nil if that result is a parcel.
	began  bool
	begun  *wire.Begun
	engine int
	// ledger is the one that its activities asked for.
	ledger string
	// entries are in the order in which their activities were scheduled.
	entries []*entry
	// planned and conversed mean that it has reached a loop and an agent.
	planned, conversed bool
	record             *task.Record
}

func (c *chronicle) completed() bool {
	return c.record != nil && c.record.Status == task.StatusCompleted
}

// entry is a send, a read-back, a read, or the reads before a wait. Its result is nil if it has none, or if that is a parcel.
type entry struct {
	at, endedAt time.Time
	// turnedAway means that its activity did nothing.
	turnedAway bool

	write   *wire.WriteInput
	written *wire.Written
	verify  *wire.VerifyInput
	state   *wire.State
	read    *wire.ReadInput
	reading *wire.Reading
	noted   map[string]task.Finding
}

// claims gives how many sends of a key the ledger surely had after the entry.
func (e *entry) claims() (task.Key, int) {
	switch {
	case e.written != nil && e.written.Refusal == nil && e.written.Reply.Class != task.ReplyVoid && e.write.Operation != "":
		return e.write.Key, e.write.Send
	case e.state != nil && e.state.Tally.Sends > 0 && e.verify.Key.Step != "":
		return e.verify.Key, e.state.Tally.Claims
	default:
		return task.Key{}, 0
	}
}

// foundAResult reports whether the entry is a read that the ledger has stored for later steps.
func (e *entry) foundAResult() bool {
	return e.reading != nil && e.reading.Finding.Verdict == task.VerdictMatched && e.read.Step != ""
}

// chronicler turns events into a chronicle.
type chronicler struct {
	*chronicle
	converter converter.DataConverter
	// scheduled has the activities that have not ended, by the ID of their event.
	scheduled map[int64]scheduledActivity
}

type scheduledActivity struct {
	name    string
	entries []*entry
}

func (a *Activities) readChronicle(ctx context.Context, id, run string) (*chronicle, error) {
	c := chronicler{chronicle: &chronicle{runFacts: runFacts{run: run}}, converter: a.options.Converter, scheduled: map[int64]scheduledActivity{}}
	return c.chronicle, a.readRun(ctx, id, &c.runFacts, c.take)
}

func (c chronicler) take(event *historypb.HistoryEvent) {
	at := event.GetEventTime().AsTime()
	switch attributes := event.GetAttributes().(type) {
	case *historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes:
		c.copied = cmp.Or(attributes.WorkflowExecutionStartedEventAttributes.GetOriginalExecutionRunId(), c.run) != c.run
	case *historypb.HistoryEvent_MarkerRecordedEventAttributes:
		// This is how the SDK keeps a local activity. Its input is not kept.
		details := attributes.MarkerRecordedEventAttributes.GetDetails()
		if name, _ := soleValue(details["data"], c.converter).Field("ActivityType").Text(); details["result"] != nil {
			c.complete(scheduledActivity{name: name}, details["result"], at)
		}
	case *historypb.HistoryEvent_ActivityTaskScheduledEventAttributes:
		scheduled := attributes.ActivityTaskScheduledEventAttributes
		c.schedule(event.GetEventId(), scheduled.GetActivityType().GetName(), soleValue(scheduled.GetInput(), c.converter), at)
	case *historypb.HistoryEvent_ActivityTaskCompletedEventAttributes:
		completed := attributes.ActivityTaskCompletedEventAttributes
		c.complete(c.scheduled[completed.GetScheduledEventId()], completed.GetResult(), at)
	case *historypb.HistoryEvent_ActivityTaskFailedEventAttributes:
		failed := attributes.ActivityTaskFailedEventAttributes
		kind := failed.GetFailure().GetApplicationFailureInfo().GetType()
		entries := c.scheduled[failed.GetScheduledEventId()].entries
		for _, e := range entries {
			e.endedAt, e.turnedAway = at, kind == errorHeld || kind == errorSetBack && len(entries) == 1
		}
	case *historypb.HistoryEvent_ActivityTaskTimedOutEventAttributes:
		for _, e := range c.scheduled[attributes.ActivityTaskTimedOutEventAttributes.GetScheduledEventId()].entries {
			e.endedAt = at
		}
	case *historypb.HistoryEvent_WorkflowExecutionCompletedEventAttributes:
		c.end(attributes.WorkflowExecutionCompletedEventAttributes.GetResult())
	case *historypb.HistoryEvent_WorkflowExecutionFailedEventAttributes:
		c.end(attributes.WorkflowExecutionFailedEventAttributes.GetFailure().GetApplicationFailureInfo().GetDetails())
	case *historypb.HistoryEvent_WorkflowExecutionCanceledEventAttributes:
		c.end(attributes.WorkflowExecutionCanceledEventAttributes.GetDetails())
	}
}

func (c chronicler) end(payloads *commonpb.Payloads) {
	if record := decoded[task.Record](soleValue(payloads, c.converter)); record != nil && record.Status != "" {
		c.record = record
	}
}

func (c chronicler) schedule(id int64, name string, input task.Value, at time.Time) {
	if pinned, _ := input.Field("ledger").Text(); pinned != "" {
		c.ledger = pinned
	}
	parts := []task.Value{input}
	if shared := decoded[[]task.Value](input.Field("parts")); shared != nil {
		parts = *shared
	}
	scheduled := scheduledActivity{name: name}
	for _, part := range parts {
		e := &entry{at: at}
		switch name {
		case wire.Write.Name, wire.Shared(wire.Write).Name:
			e.write = cmp.Or(decoded[wire.WriteInput](part), new(wire.WriteInput))
		case wire.Verify.Name, wire.Shared(wire.Verify).Name:
			e.verify = cmp.Or(decoded[wire.VerifyInput](part), new(wire.VerifyInput))
		case wire.Read.Name, wire.Shared(wire.Read).Name:
			e.read = cmp.Or(decoded[wire.ReadInput](part), new(wire.ReadInput))
		default:
			continue
		}
		scheduled.entries = append(scheduled.entries, e)
	}
	c.scheduled[id], c.entries = scheduled, append(c.entries, scheduled.entries...)
}

func (c chronicler) complete(activity scheduledActivity, payloads *commonpb.Payloads, at time.Time) {
	result := soleValue(payloads, c.converter)
	if parcelled := decoded[wire.Parcelled](result); parcelled != nil && parcelled.Result != "" {
		result = task.Value{}
	}
	switch activity.name {
	case wire.Begin.Name, wire.FormerBegin.Name:
		c.begun, c.copied = decoded[wire.Begun](result), c.copied && !c.parted
		c.began = c.begun == nil || c.begun.Closed == nil
		if c.begun != nil {
			c.ledger = c.begun.Ledger
		}
		if activity.name == wire.Begin.Name {
			c.engine = wire.Engine
		}
	case wire.NoteGround.Name:
		if ground := decoded[wire.Ground](result); ground != nil {
			c.entries = append(c.entries, &entry{at: at, endedAt: at, noted: ground.Noted})
		}
	case wire.PlanLoop.Name:
		c.planned = true
	case wire.OpenAgent.Name:
		c.conversed = true
	}
	results := []task.Value{result}
	if shared := decoded[[]task.Value](result); shared != nil {
		results = *shared
	}
	for i, e := range activity.entries {
		e.endedAt = at
		switch {
		case len(results) != len(activity.entries):
		case e.write != nil:
			e.written = decoded[wire.Written](results[i])
		case e.verify != nil:
			e.state = decoded[wire.State](results[i])
		default:
			e.reading = decoded[wire.Reading](results[i])
		}
	}
}

// decoded is nil for a value that is no T. Fields that only an earlier release had are passed over.
func decoded[T any](value task.Value) *T {
	into := new(T)
	if value.IsZero() || json.Unmarshal([]byte(value.String()), into) != nil {
		return nil
	}
	return into
}

// decodes reports whether a payload could be decoded.
func decodes(dc converter.DataConverter, payload *commonpb.Payload, into any) (ok bool) {
	defer func() { _ = recover() }() // The codec panics on a key that it lacks.
	return dc.FromPayload(payload, into) == nil
}
