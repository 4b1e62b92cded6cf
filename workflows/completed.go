package workflows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/rules"
)

// proveAgain is the whole run of a task that has completed before: the last pass, and nothing else.
// It sends nothing and saves no record, so the stored completion stays whatever it finds.
func (r *run) proveAgain(ctx workflow.Context) (task.Record, error) {
	c := r.control
	record := *c.begun.Earlier
	record.Replayed, record.CompletedAt = true, record.EndedAt
	r.standByFinally(record)
	switch d := r.proof.prove(ctx, wire.RoleFinally); {
	case d.leadsTo(toNewHistory):
		return task.Record{}, r.handOver(ctx)
	case d != nil:
		return r.contradict(ctx, record, d.stop)
	default:
		r.bringUpToDate(&record)
		r.report.final = &record // Until now a query has had to say that the task is running.
		return r.close(ctx)
	}
}

// bringUpToDate enters in a copy of a completion the writes that now read back otherwise, as a transient one may.
func (r *run) bringUpToDate(completion *task.Record) {
	completion.Steps, completion.Effects = slices.Clone(completion.Steps), slices.Clone(completion.Effects)
	now := make(map[string]*entry, len(r.report.journal.entries))
	for _, e := range r.report.journal.entries {
		now[e.ID] = e
	}
	// proves says of each ref whether any step still has it as its evidence.
	proves := map[string]bool{}
	for i, was := range completion.Steps {
		if e := now[was.ID]; e != nil && was.Kind == task.KindWrite && e.Verification != "" && e.Verification != was.Verification {
			completion.Steps[i] = e.StepRecord
			if was.IdempotencyKey == string(completion.IdempotencyKey) {
				headWith(completion, e.StepRecord)
			}
		}
		proves[was.ResultRef] = proves[was.ResultRef] || completion.Steps[i].Verification == task.VerdictMatched
	}
	for i, effect := range completion.Effects {
		if e := now[effect.Step]; e != nil && e.Verification != "" {
			completion.Effects[i].Verification = e.Verification
		}
	}
	completion.Evidence = slices.DeleteFunc(slices.Clone(completion.Evidence), func(ref string) bool {
		still, known := proves[ref]
		return known && !still
	})
}

// standByFinally has the last pass answer for the finally steps of a completion. Where a step
// has no entry for that ending, the money that it moved for an earlier one stood in.
func (r *run) standByFinally(completion task.Record) {
	for _, step := range r.control.contract().Finally {
		name := finallyFrame(completion.Outcome).name(step.ID)
		_, own := completion.Step(name)
		for _, entry := range completion.Steps {
			if entry.ID == name || !own && wire.Root(entry.ID) == step.ID && entry.State == task.StepDone {
				r.report.obligations.set(entry.ID, rules.StandingMet)
			}
		}
	}
}

// contradict ends a run that could not prove the task's completion again.
func (r *run) contradict(ctx workflow.Context, completion task.Record, stop *wire.Stop) (task.Record, error) {
	record := r.report.record(ctx)
	r.bringUpToDate(&completion)
	record.Outcome, record.CompletedAt, record.EndedAt = stop.Outcome, completion.CompletedAt, workflow.Now(ctx).UTC()
	record.Message = fmt.Sprintf("the task completed at %s, and nothing was sent now; %s", completion.CompletedAt.Format(time.RFC3339), stop.Message)
	record.Effects = slices.DeleteFunc(completion.Effects, func(effect task.Effect) bool { return effect.Step == stop.Step })
	if step := r.report.journal.find(stop.Step); step != nil && step.IdempotencyKey != "" {
		headWith(&record, step.StepRecord)
		if step.Stands {
			record.Effects = append(record.Effects, step.effect())
		}
	}
	record.NeedsHuman, record.NextAction = stop.Status.NeedsHuman(), task.Nullable(r.report.command("readback", "resume", r.control.id()))
	if stop.Status == task.StatusFailed && strings.HasPrefix(r.control.id(), task.CallPrefix) {
		// Its caller is told, and may have asked for the other value itself.
		record.Code, record.NeedsHuman, record.NextAction = task.CodeChangedSince, false, ""
	} else if stop.Status == task.StatusFailed {
		record.Code, record.NextAction = task.CodeChangedSince, task.Nullable(r.report.command("readback", "dlq", "close", r.control.id()))
		in := wire.DriftInput{RunLedger: r.control.RunLedger, Record: record, Culprit: stop.Step}
		if _, d := callLocally(ctx, r.control, wire.ReportDrift, in); d.leadsTo(toEnding) {
			return task.Record{}, d.stop
		}
	}
	r.report.final = &record
	return r.close(ctx)
}
