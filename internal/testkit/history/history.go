// Package history reads a task's workflow history for tests. It links nothing that runs a task.
package history

import (
	"testing"

	"github.com/stretchr/testify/assert"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/readback/readback/internal/wire"
)

// Writes names the steps of each write activity, by the ID of the event that scheduled it. The items of a loop can share one.
func Writes(t testing.TB, events []*historypb.HistoryEvent) map[int64][]string {
	t.Helper()
	steps := map[int64][]string{}
	for _, event := range events {
		activity := event.GetActivityTaskScheduledEventAttributes()
		in := wire.Parts[wire.WriteInput]{Parts: make([]wire.WriteInput, 1)}
		var into any
		switch activity.GetActivityType().GetName() {
		case wire.Write.Name:
			into = &in.Parts[0]
		case wire.Shared(wire.Write).Name:
			into = &in
		default:
			continue
		}
		assert.NoError(t, converter.GetDefaultDataConverter().FromPayloads(activity.GetInput(), into))
		assert.Empty(t, in.Parcel, "the history does not hold this input")
		for _, part := range in.Parts {
			steps[event.GetEventId()] = append(steps[event.GetEventId()], part.Key.Step)
		}
	}
	return steps
}
