package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// Reconcile gives the ledger what Temporal's histories have and it lacks, and then lets workers
// send again. It sends nothing. Workers may be running, and if it is cut short it can be run again.
func (a *Activities) Reconcile(ctx context.Context, namespace, queue string) (task.Reconciled, error) {
	report, began := task.Reconciled{Lost: []task.Loss{}}, a.now()
	tasks, queues, err := a.listRecent(ctx, queueRef{namespace, queue})
	if err != nil {
		return report, err
	}
	// An adoption needs the write whose effect it shares, so these tasks come last, and together.
	var adopters []comparison
	for _, listed := range tasks {
		found, err := a.compare(ctx, namespace, listed)
		switch {
		case err != nil:
		case slices.ContainsFunc(found.runs, (*chronicle).adopts):
			adopters = append(adopters, found)
		default:
			err = a.bringBack(ctx, &report, found)
		}
		if err != nil {
			return report, err
		}
	}
	if err := a.bringBack(ctx, &report, adopters...); err != nil {
		return report, err
	}
	return report, a.ledger.Update(ctx, func(tx *ledger.Tx) error {
		return errors.Join(tx.ForgetLack(namespace), noteWhole(tx, namespace, queues, began))
	})
}

// recovery brings one task back.
type recovery struct {
	*Activities
	comparison
	report *task.Reconciled
	// claims are those that the ledger lacks.
	claims map[*entry]*claim

	tx       *ledger.Tx
	task     *ledger.Task
	contract task.Task
	// fatal is a loss after which the task could repeat a write.
	fatal string
	// restart means that the ledger lacks something that an open run relies on, and can work out again.
	restart bool
	// postponed are the entries of adoptions whose holder has yet to be brought back.
	postponed []*entry
}

// bringBack recovers tasks in one transaction.
func (a *Activities) bringBack(ctx context.Context, report *task.Reconciled, tasks ...comparison) error {
	var due []*recovery
	for _, found := range tasks {
		r := &recovery{Activities: a, comparison: found, report: report}
		if err := r.prepareClaims(ctx); err != nil {
			return fmt.Errorf("task %q: %w", r.ID, err)
		}
		if r.lack != "" || len(r.claims) > 0 {
			due = append(due, r)
		}
	}
	if len(due) == 0 {
		return nil
	}
	report.Tasks += len(due)
	each := func(do func(*recovery) error) error {
		for _, r := range due {
			if err := do(r); err != nil {
				return fmt.Errorf("task %q: %w", r.ID, err)
			}
		}
		return nil
	}
	err := a.ledger.Update(ctx, func(tx *ledger.Tx) error {
		if err := each(func(r *recovery) error { return r.applyRuns(tx) }); err != nil {
			return err
		}
		return each((*recovery).finish)
	})
	if err != nil {
		return err
	}
	return each(func(r *recovery) error { return a.syncInboxOn(ctx, r.Ref, r.runs[len(r.runs)-1].queue) })
}

func (r *recovery) lose(format string, args ...any) {
	loss := task.Loss{TaskID: r.ID, What: fmt.Sprintf(format, args...)}
	if !slices.Contains(r.report.Lost, loss) {
		r.report.Lost = append(r.report.Lost, loss)
	}
}

func (r *recovery) applyRuns(tx *ledger.Tx) (err error) {
	r.tx = tx
	r.task, err = ledger.Optional(tx.Task(r.Ref))
	if err != nil || r.task != nil && r.task.Erased {
		return err
	}
	if r.task != nil {
		contract, err := ledger.Contract.Get(tx, r.Ref)
		if err != nil {
			return err
		}
		r.contract = *contract
	}
	for _, c := range r.runs {
		if err := r.applyRun(c); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) finish() error {
	t, last := r.task, r.runs[len(r.runs)-1]
	if t == nil || t.Erased {
		return nil
	}
	if err := r.applyPostponed(); err != nil {
		return err
	}
	if r.fatal != "" && !t.Pruned {
		if err := r.closeForGood(); err != nil {
			return err
		}
	}
	if last.open && last.run == t.Run && (r.restart || t.Pruned) {
		// Its next activity finds it stale, so it starts over from what the ledger holds.
		t.Run, t.Reconciled = "", t.Run
	}
	return errors.Join(ledger.Contract.Put(r.tx, r.Ref, r.contract), r.tx.PutTask(t))
}

func (r *recovery) applyRun(c *chronicle) error {
	if r.task == nil && (c.began || c.completed()) || c.began && !c.copied && c.run != knownRun(r.task) {
		if err := r.begin(c); err != nil {
			return err
		}
	}
	t := r.task
	if t == nil {
		return nil
	}
	if c.ledger != "" && c.ledger != r.ledger.ID() {
		if err := r.tx.Succeed(c.ledger); err != nil {
			return err
		}
	}
	if err := r.applyEntries(c); err != nil {
		return err
	}
	if c.run != knownRun(t) || !t.Status.Open() {
		return nil
	}
	if c.cancelled && !c.completed() {
		t.Halt = wire.Worse(t.Halt, wire.Cancellation())
		r.report.Cancels++
	}
	r.restart = r.restart || c.conversed || c.planned || c.begun == nil
	if c.record == nil {
		return nil
	}
	r.report.Records++
	return r.end(*c.record)
}

// begin does for a run what its Begin once did.
func (r *recovery) begin(c *chronicle) error {
	begun := cmp.Or(c.begun, new(wire.Begun))
	document, _ := task.Decode([]byte(c.input.String()))
	if r.task == nil {
		r.task = &ledger.Task{Ref: r.Ref, Status: task.StatusRunning, StartedAt: cmp.Or(begun.StartedAt, c.startedAt), Use: document.Use}
		if begun.Again || begun.Closed != nil || !c.input.Field("continued").IsZero() {
			r.fatal = "its earlier runs, which Temporal no longer has"
		}
		if err := r.tx.AddTask(r.task); err != nil {
			return err
		}
	}
	t := r.task
	switch {
	case c.begun != nil:
		r.contract, t.Budget = begun.Contract, begun.Contract.Budget
		t.Halt, t.Undoing, t.Dropped, t.Resumer = begun.Halt, begun.Undoing, begun.Dropped, begun.Resumer
	case document.Use != "":
		r.contract, _ = r.options.Named.Resolve(document)
		t.Budget = r.contract.Budget
	case len(document.Steps)+len(document.Accept) > 0:
		r.contract, t.Budget = document, document.Budget
	}
	r.contract.ID, r.contract.DerivedFrom, r.contract.Resume = "", "", nil
	r.contract.RequestedBy, r.contract.RequesterSignature = "", ""
	t.Requester = cmp.Or(begun.Requester, t.Requester)
	if begun.Systems != nil {
		t.Systems = begun.Systems
	}
	if document.DerivedFrom != "" {
		if err := r.tx.NoteDerived(t, document.DerivedFrom); err != nil {
			return err
		}
	}
	t.SendsForbidden, t.Concurrency = begun.SendsForbidden, highestConcurrency(r.contract)
	t.Run, t.Engine, t.Saves, t.LastSave, r.restart = c.run, c.engine, 0, wire.SaveOrder{}, false
	if begun.Completed && t.Status.Open() {
		return r.end(*begun.Earlier)
	}
	if begun.Completed || begun.Continued {
		return nil
	}
	if t.Status == task.StatusCompleted {
		t.CompletedSeq = t.Seq
	}
	t.FirstRun, t.RunStartedAt, t.Status = c.run, c.startedAt, task.StatusRunning
	if resume := document.Resume; resume != nil {
		t.Resume, t.ResumeRun, t.Resumes = begun.Resume, c.run, append(t.Resumes, c.run, signedDigest(r.Ref, *resume))
		t.Resume = cmp.Or(t.Resume, resume)
		t.Resumer = cmp.Or(t.Resumer, &task.Authority{Kind: task.AuthorityHuman, By: resume.By, Proof: task.ProofAsserted})
	}
	return ledger.Progress.Delete(r.tx, r.Ref)
}

// end stores a final record, with its dead letter.
func (r *recovery) end(record task.Record) error {
	in := wire.SaveInput{Record: record, Undone: len(record.Effects) == 0}
	for _, step := range record.Steps {
		if step.State == task.StepStopped && in.Culprit == "" {
			in.Culprit = step.ID
		}
	}
	r.task.Spent.ModelSpend = record.Spent.ModelSpend
	if record.Status == task.StatusRejected {
		r.task.Halt = wire.Worse(r.task.Halt, &wire.Stop{Outcome: record.Outcome, Step: in.Culprit, By: &record.Authority})
	}
	return r.saveRecord(r.tx, Caller{Ref: r.Ref, run: knownRun(r.task)}, r.task, in)
}

// closeForGood treats the task as one whose writes were pruned: its ID never runs again.
func (r *recovery) closeForGood() error {
	r.task.Pruned = true
	r.report.Lost = append(r.report.Lost, task.Loss{TaskID: r.ID, What: r.fatal, Closed: true})
	if !r.task.Status.Open() {
		return nil
	}
	record := task.NewRecord(r.ID)
	record.Goal, record.StartedAt, record.EndedAt = task.ClipText(r.contract.Goal, wire.MaxShown), r.task.StartedAt, r.now()
	record.Outcome = wire.Stopf(task.StatusBlocked, task.CodeLedgerLost,
		"the ledger has lost %s, so the task cannot go on; look at its targets, and do what is left under a new ID", r.fatal).Outcome
	record.NeedsHuman, record.NextAction = true, task.Nullable("readback dlq close "+ledger.LetterID(r.Ref, knownRun(r.task)))
	steps, err := r.tx.ClaimedSteps(r.Ref)
	for _, step := range steps {
		w, err := r.tx.LatestWrite(r.Ref, step)
		if err != nil {
			return err
		}
		if found := w.Finding(); w.Stands() && w.Role != wire.RoleNotify {
			record.Effects = append(record.Effects, task.Effect{Step: step, Operation: w.Operation, Ref: found.Ref, Verification: found.Verdict})
		}
	}
	return cmp.Or(err, r.end(record))
}
