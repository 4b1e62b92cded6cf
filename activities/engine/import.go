package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// firstEngineWithProgress is the first that keeps a [wire.Progress] in the ledger.
const firstEngineWithProgress = 3

// importProgress works out, once, what an open run of an earlier engine kept only in its workflow.
// The run's steps are then walked from the top, on its stored reads and writes.
func importProgress(tx *ledger.Tx, t *ledger.Task, contract task.Task, record *task.Record, h history) error {
	t.FirstRun, t.RunStartedAt = t.Run, t.StartedAt
	if h.started != nil {
		t.RunStartedAt = h.startedAt
		if t.ResumeRun == h.started.GetWorkflowExecutionStartedEventAttributes().GetFirstExecutionRunId() {
			t.ResumeRun = t.Run
		}
	}
	began, handedOver := firstStampIn(h.input)
	if handedOver {
		t.RunStartedAt = began
	}
	progress := wire.Progress{Grants: map[string][]wire.Grant{}}
	if record != nil && (t.Saves > 0 || handedOver) { // Otherwise it is an earlier run's.
		for _, request := range record.Pending {
			request.Shown = task.Shown{}
			progress.Requests = append(progress.Requests, &wire.Request{Request: request, Imported: true, Gate: task.Gate{By: request.By, Proof: request.Proof}})
		}
		if err := importGrants(tx, t, contract, *record, &progress); err != nil {
			return err
		}
	}
	if err := importAnnouncement(tx, t, &progress); err != nil {
		return err
	}
	return ledger.Progress.Put(tx, t.Ref, progress)
}

// firstStampIn finds when a run began in the state that engine 1 or 2 handed to its next history.
func firstStampIn(input task.Value) (began time.Time, ok bool) {
	state := input.Field("continued")
	stamp := cmp.Or(state.Field("began"), state.Field("control").Field("timeline").Field("began"))
	return began, stamp.Decode(&began) == nil && !began.IsZero()
}

// importGrants turns the run's approvals into grants. The record does not say what one covers.
// Where the ledger does not either, nothing has happened since, and it covers what its step asks first.
func importGrants(tx *ledger.Tx, t *ledger.Task, contract task.Task, record task.Record, progress *wire.Progress) error {
	for _, approval := range record.Approvals {
		step, _ := contract.Step(approval.Step)
		if approval.Decision != task.DecisionApprove || approval.At.Before(t.RunStartedAt) || step.Agent != nil {
			continue
		}
		grant := wire.Grant{Approval: approval, Imported: true}
		if entry, _ := record.Step(approval.Step); entry.Judgement != nil {
			grant.Covers = task.ValueOf(entry.Judgement).Digest()
		}
		w, err := ledger.Optional(tx.LatestWrite(t.Ref, approval.Step))
		if err != nil {
			return err
		}
		if w != nil && w.Tally().Sends > 0 && !w.Sends[len(w.Sends)-1].ClaimedAt.Before(approval.At) {
			if !slices.ContainsFunc(w.Approvals, func(used task.Approval) bool { return used.Request == approval.Request }) {
				continue
			}
			grant.Covers = w.Covered().Digest()
		}
		progress.Grants[approval.Step] = append(progress.Grants[approval.Step], grant)
		progress.Approver = &task.Authority{Kind: task.AuthorityHuman, By: approval.By, Proof: approval.Proof}
	}
	return nil
}

// importAnnouncement holds the run to the ending that its finally steps have told of.
func importAnnouncement(tx *ledger.Tx, t *ledger.Task, progress *wire.Progress) error {
	writes, err := tx.FinallyWrites(t.Ref)
	if err != nil || len(writes) == 0 {
		return err
	}
	last := writes[len(writes)-1]
	if last.ClaimedAt().Before(t.RunStartedAt) {
		return nil
	}
	progress.Announced = &wire.Stop{Outcome: task.Outcome{Status: wire.EndingOf(last.Key.Step), Code: last.Scope.Task.Code}}
	if progress.Announced.Status == task.StatusCompleted {
		progress.Announced.By = cmp.Or(progress.Approver, &task.Authority{Kind: task.AuthorityVerifier})
		return nil
	}
	progress.Announced.Message = "the task had come to this ending before an upgrade; its steps say why"
	for _, known := range []*wire.Stop{t.Undoing, t.Halt} {
		if known != nil && known.Status == progress.Announced.Status {
			progress.Announced = known
		}
	}
	progress.Stop = progress.Announced
	return nil
}
