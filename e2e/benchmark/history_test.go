package benchmark_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"google.golang.org/protobuf/proto"

	"github.com/readback/readback/internal/wire"
)

// verification times a read-back by the server's clock: from the write's
// completion to its own. An empty activity is timed in the same place.
func verification(t testing.TB, size size, another func() bool) figures {
	t.Helper()
	r := newRig(t, devServer(t, "--no-worker"))
	sides := warmedUp(t, size, r.readback(), r.baseline(), r.plain("empty", "writeThenNothing", usualWrites, 0))
	timed := map[string]string{"readback": wire.Verify.Name, "baseline": "Find", "empty": "Nothing"}
	reader := newPlainActivities(r.target)
	require.NoError(t, reader.Add(t.Context(), note{Reference: "known"}))

	seen := samples{}
	for another() {
		for range size.samples {
			for _, s := range sides.next() {
				id, _ := s.one(t)
				times := r.history(t, id).timesOf(timed[s.name])
				require.GreaterOrEqual(t, len(times), usualWrites)
				seen.add(s.name+"-ms", times...)
			}
			began := time.Now()
			_, err := reader.Find(t.Context(), "known")
			require.NoError(t, err)
			seen.add("read-ms", milliseconds(time.Since(began)))
		}
	}
	all := seen.medians()
	all["x-empty"] = (all["readback-ms"] - all["read-ms"]) / all["empty-ms"]
	return all
}

// historySize counts the events and bytes of a task, and what each further write adds.
func historySize(t testing.TB, _ size, another func() bool) figures {
	t.Helper()
	r := newRig(t, devServer(t, "--no-worker"))
	seen := samples{}
	for another() {
		for _, s := range []side{r.readback(), r.baseline(), r.unverified()} {
			id, _ := s.one(t)
			h := r.history(t, id)
			seen.add(s.name+"-events/task", float64(len(h)))
			seen.add(s.name+"-bytes/task", float64(proto.Size(&historypb.History{Events: h})))
			step := h.firstStep()
			seen.add(s.name+"-events/step", float64(len(step)))
			seen.add(s.name+"-bytes/step", float64(proto.Size(&historypb.History{Events: step})))
		}
	}
	return seen.medians()
}

type history []*historypb.HistoryEvent

func (r rig) history(t testing.TB, id string) (h history) {
	t.Helper()
	for events := r.temporal.GetWorkflowHistory(t.Context(), id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(t, err)
		h = append(h, event)
	}
	return h
}

// scheduled names the activity that an event schedules, if it does.
func scheduled(event *historypb.HistoryEvent) string {
	return event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
}

// timesOf gives, for each run of an activity, the milliseconds from the completion before it to its own.
func (h history) timesOf(activity string) (times []float64) {
	var previous time.Time
	for _, event := range h {
		if completed := event.GetActivityTaskCompletedEventAttributes(); completed != nil {
			at := event.GetEventTime().AsTime()
			if scheduled(h[completed.GetScheduledEventId()-1]) == activity {
				times = append(times, milliseconds(at.Sub(previous)))
			}
			previous = at
		}
	}
	return times
}

// firstStep is the events from the first write up to the second.
func (h history) firstStep() history {
	h = h[slices.IndexFunc(h, func(e *historypb.HistoryEvent) bool { return scheduled(e) != "" }):]
	return h[:1+slices.IndexFunc(h[1:], func(e *historypb.HistoryEvent) bool { return scheduled(e) == scheduled(h[0]) })]
}
