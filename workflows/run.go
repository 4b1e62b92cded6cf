package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/rules"
)

// run is one history of AgentTask. Each of its parts calls only those that are listed before it.
type run struct {
	control  *control
	results  *results
	report   *reporter
	writer   *writer
	rereader *rereader
	ground   *ground
	gates    *gates
	steps    *steps
	proof    *proof
	undo     *undo
	ending   *ending

	// phase is empty until the run has begun.
	phase phase
}

func newRun(c *control) *run {
	progress := &c.progress
	results := &results{control: c}
	report := &reporter{control: c, obligations: (*obligations)(&progress.Obligations)}
	writer := &writer{control: c, results: results, report: report}
	rereader := &rereader{control: c, results: results, report: report, writer: writer}
	reader := &reader{control: c, results: results, report: report}
	ground := &ground{control: c, writer: writer, rereader: rereader}
	gates := &gates{control: c, progress: progress, results: results, report: report, writer: writer}
	guard := &guard{control: c, report: report, rereader: rereader, reader: reader, ground: ground, gates: gates}
	steps := &steps{control: c, results: results, report: report, writer: writer, rereader: rereader, reader: reader, ground: ground, gates: gates, guard: guard}
	proof := &proof{control: c, results: results, report: report, writer: writer, rereader: rereader, reader: reader, steps: steps}
	undo := &undo{control: c, report: report, writer: writer, rereader: rereader, guard: guard, UndoPlace: &progress.Undo}
	ending := &ending{control: c, progress: progress, report: report, proof: proof}
	return &run{control: c, results: results, report: report, writer: writer, rereader: rereader, ground: ground, gates: gates, steps: steps, proof: proof, undo: undo, ending: ending}
}

// Record implements [inbox.Owner].
func (r *run) Record(ctx workflow.Context) task.Record { return r.report.record(ctx) }

// Expired implements [inbox.Owner].
func (r *run) Expired() []string { return r.gates.expired() }

// Answerable implements [inbox.Owner].
func (r *run) Answerable(request string) error {
	if r.phase == "" {
		return nil // Only the ledger knows yet, so the answer waits in the inbox.
	}
	_, err := r.gates.answerable(request, r.gates.expired())
	return err
}

// phase is how far a run has come.
type phase string

const (
	phaseSteps   phase = "steps"
	phaseConfirm phase = "confirm"
	// phaseSweep reads back what a stopped task has not taken to its end.
	phaseSweep   phase = "sweep"
	phaseUndo    phase = "undo"
	phaseFinally phase = "finally"
	// phaseLastProof follows finally, which may have made a check or a write untrue.
	phaseLastProof phase = "last_proof"
	phaseSave      phase = "save"
	phaseEnded     phase = "ended"
)

// carryOut takes the task through its phases, and ends the workflow.
func (r *run) carryOut(ctx workflow.Context) (task.Record, error) {
	for r.phase != phaseEnded {
		next, d := r.enter(ctx, r.phase)
		if d.leadsTo(toNewHistory) {
			return task.Record{}, r.handOver(ctx)
		}
		if d != nil && r.phase == phaseSave {
			return task.Record{}, d.stop
		}
		r.control.progress.Stop, r.phase = wire.Worse(r.control.progress.Stop, d.reason()), next
	}
	return r.close(ctx)
}

// enter runs one phase, and names the next. A phase that is left for a new
// history is entered again there.
func (r *run) enter(ctx workflow.Context, p phase) (phase, *detour) {
	stopped := r.control.progress.Stop != nil
	switch p {
	case phaseSteps:
		if stopped {
			return phaseSweep, nil
		}
		return phaseConfirm, r.work(ctx)
	case phaseConfirm:
		if stopped {
			return phaseSweep, nil
		}
		return phaseSweep, r.confirm(ctx)
	case phaseSweep:
		if r.ending.reason() == nil {
			return phaseFinally, r.recallFinally(ctx)
		}
		return phaseUndo, r.sweep(ctx)
	case phaseUndo:
		return phaseFinally, r.ending.needingPerson(r.undo.run(ctx, r.ending.outcome()))
	case phaseFinally:
		if d := r.ending.announce(ctx); d != nil {
			return phaseSave, d
		}
		return phaseLastProof, r.ending.needingPerson(r.steps.finally(ctx, r.control.progress.Announced.Outcome))
	case phaseLastProof:
		if stopped {
			if d := r.rereader.rereadOvertaken(ctx); d != nil {
				return phaseSave, d
			}
			return phaseSave, r.noteGround(ctx)
		}
		d := r.proof.prove(ctx, wire.RoleFinally)
		if d.leadsTo(toEnding) {
			return r.retract(d.stop), nil
		}
		return phaseSave, d
	default:
		return r.finish(ctx)
	}
}

func (r *run) work(ctx workflow.Context) *detour {
	if d := r.steps.walk(ctx, frame{role: wire.RoleStep}, r.control.contract().Steps, &r.control.progress.NextStep); d != nil {
		return d
	}
	return r.prove(ctx)
}

// prove leaves the proof to the last phase once finally has begun, as it may have before an upgrade.
func (r *run) prove(ctx workflow.Context) *detour {
	if r.control.progress.Announced != nil {
		return nil
	}
	return r.proof.prove(ctx, wire.RoleStep)
}

// recallFinally enters in the journal what an earlier history's finally has written, since this one's may stop before it.
func (r *run) recallFinally(ctx workflow.Context) *detour {
	if r.control.progress.Announced == nil {
		return nil
	}
	return r.rereader.readPages(ctx, wire.RereadInput{Select: wire.SelectLeftOver}, "read the writes of the earlier history", nil)
}

// confirmStep is the step of the request that the task's confirm makes.
const confirmStep = "confirm"

// confirm asks for the task's final agreement, and proves the result again after the wait.
func (r *run) confirm(ctx workflow.Context) *detour {
	if gate := r.control.contract().Confirm; gate != nil && !r.report.obligations.met(confirmStep) {
		shown := r.report.soFar()
		shown.Artifact = r.report.journal.lastMatch.Observed
		// What it agrees to is the task's result, which is proven again after the answer.
		asked := question{step: confirmStep, text: "Is this task done?", shown: shown, scope: r.results.scope(frame{})}
		if _, d := r.gates.approve(ctx, asked, ownNeed(*gate)); d != nil {
			return d
		}
		r.report.obligations.set(confirmStep, rules.StandingMet)
	}
	return r.prove(ctx)
}

// noteGround is for a task that stops and may go on later. A write that is
// unknown may still land, and would then be taken for somebody else's change.
func (r *run) noteGround(ctx workflow.Context) *detour {
	status := r.ending.outcome().Status
	if status == task.StatusUnknown || status == task.StatusAcceptedPartial || r.undo.Sent || r.control.begun.Undoing != nil {
		return nil
	}
	return r.ground.beforeEnding(ctx, r.results.scope(frame{}))
}

// retract takes back an ending that finally has announced. Nothing is undone,
// and finally runs again for the new status.
func (r *run) retract(why *wire.Stop) phase {
	r.control.progress.Stop, r.control.progress.Announced = why, why
	r.control.progress.NextFinally, r.writer.recalls = 0, true
	return phaseFinally
}

// finish saves the final record.
func (r *run) finish(ctx workflow.Context) (phase, *detour) {
	if left := r.control.progress.Requests; len(left) > 0 {
		r.gates.abandon(ctx, left...)
		if r.ending.reason() == nil {
			return phaseLastProof, nil // The last pass follows the change to their posts.
		}
	}
	r.drain(ctx)
	in := r.ending.conclude(ctx)
	r.report.final = &in.Record
	saved, d := r.report.save(ctx, in)
	if d == nil && saved.Disagreement == "" {
		return phaseEnded, nil
	}
	r.report.final = nil
	if d != nil {
		return phaseSave, d
	}
	return r.retract(wire.Stopf(task.StatusUnknown, task.CodeUnproven, "the ledger does not bear the completion out: %s", saved.Disagreement)), nil
}

// close ends the workflow. Only completed ends it as Completed, so that green
// in the web UI means proven.
func (r *run) close(ctx workflow.Context) (task.Record, error) {
	r.report.publish(ctx)
	r.drain(ctx)
	switch record := *r.report.final; record.Status {
	case task.StatusCompleted:
		return record, nil
	case task.StatusCancelled:
		return task.Record{}, temporal.NewCanceledError(record)
	default:
		return task.Record{}, temporal.NewNonRetryableApplicationError(failureMessage(record), string(record.Status), nil, record)
	}
}

// failureMessage is all that the Temporal CLI prints of a task that does not complete.
func failureMessage(record task.Record) string {
	message := string(record.Status)
	if record.Code != "" {
		message += " (" + string(record.Code) + ")"
	}
	message += ": " + record.Message
	if rows := rowsDone(record); rows != "" {
		message += "\n" + rows
	}
	if record.NextAction != "" {
		message += "\nNext: " + string(record.NextAction)
	}
	return message
}

func (r *run) idle(ctx workflow.Context) bool {
	return len(r.control.inbox.Queue) == 0 && len(r.control.progress.Notices) == 0 && r.report.saving == 0 && workflow.AllHandlersFinished(ctx)
}

// drain waits until nothing that was sent to this run would be lost by ending it.
func (r *run) drain(ctx workflow.Context) { await(ctx, func() bool { return r.idle(ctx) }) }
