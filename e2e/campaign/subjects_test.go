package campaign_test

import (
	"context"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

var (
	readback = subject{perform: performTask, audit: audit}
	// plain is the workflow in worker/plain.go. Nothing looks at its writes again.
	plain = subject{workerArgs: []string{"plain"}, perform: performPlain, audit: func(*run) []string { return nil }}
)

// document is the task file of a job.
func document(j job, args []object) object {
	var steps, items []object
	for i, w := range j.writes {
		step := object{"id": w.step, "action": w.action, "with": args[i], "timeout": timeout.String(), "settle": settle.String()}
		if w.verify != nil {
			step["verify"] = w.verify
		}
		if w.resendOnRequest && w.afterSettle {
			step["resend"] = "after_settle"
		}
		steps, items = append(steps, step), append(items, object{"id": fmt.Sprint("w", i), "args": args[i]})
	}
	if !j.loop {
		return object{"id": j.name, "steps": steps}
	}
	steps[0]["id"], steps[0]["with"] = "write", "${item.args}"
	if sql, ok := args[0]["sql"]; ok { // A statement may not come from an expression.
		steps[0]["with"] = object{"sql": sql, "params": "${item.args.params}"}
	}
	loop := object{"id": "each", "for_each": "${inputs.items}", "item_key": "${item.id}", "concurrency": len(items), "steps": steps[:1]}
	return object{"id": j.name, "inputs": object{"items": items}, "steps": []object{loop}}
}

func performTask(ctx context.Context, r *run, j job, args []object) (claim, error) {
	parsed, err := task.Parse([]byte(task.ValueOf(document(j, args)).String()))
	if err != nil {
		return claim{}, err
	}
	record, err := client.New(r.temporal.Client, client.Options{Namespace: r.temporal.Namespace, TaskQueue: task.DefaultQueue}).Run(ctx, parsed)
	if err != nil {
		return claim{}, err
	}
	c := claim{status: record.Status, reason: fmt.Sprintf("%s: %s", record.Code, record.Message)}
	for _, effect := range record.Effects {
		c.effects = append(c.effects, effect.Step)
	}
	for _, step := range record.Steps {
		if step.Verification == task.VerdictDuplicate {
			c.duplicates = append(c.duplicates, step.ID)
		}
	}
	c.cutOff, err = cutOff(ctx, r.temporal.Client, j.name)
	return c, err
}

// cutOff names the steps whose write activity never answered, by Temporal's own history.
func cutOff(ctx context.Context, temporal sdk.Client, id string) (steps []string, err error) {
	scheduled := map[int64]string{}
	for events := temporal.GetWorkflowHistory(ctx, id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return nil, err
		}
		if activity := event.GetActivityTaskScheduledEventAttributes(); activity.GetActivityType().GetName() == wire.Write.Name {
			var in wire.WriteInput
			if err := converter.GetDefaultDataConverter().FromPayloads(activity.GetInput(), &in); err != nil {
				return nil, err
			}
			scheduled[event.GetEventId()] = in.Key.Step
		}
		if step, ok := scheduled[event.GetActivityTaskTimedOutEventAttributes().GetScheduledEventId()]; ok {
			steps = append(steps, step)
		}
	}
	return steps, nil
}

func performPlain(ctx context.Context, r *run, j job, args []object) (claim, error) {
	var writes []object
	for i, w := range j.writes {
		writes = append(writes, object{"key": task.Key{Task: j.name, Step: fmt.Sprint("w", i)}, "action": w.action, "with": args[i]})
	}
	started, err := r.temporal.Client.ExecuteWorkflow(ctx, sdk.StartWorkflowOptions{ID: j.name, TaskQueue: task.DefaultQueue}, "Plain", writes, timeout)
	if err != nil {
		return claim{}, err
	}
	var done int
	if err := started.Get(ctx, &done); err != nil {
		return claim{}, err
	}
	c := claim{status: task.StatusCompleted}
	if done < len(writes) {
		c.status = task.StatusFailed
	}
	// It is given credit for the writes before the one that failed, which its history shows.
	for _, w := range j.writes[:done] {
		c.effects = append(c.effects, w.step)
	}
	return c, nil
}
