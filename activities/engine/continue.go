package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// continues reports whether a history goes on with the task's current run.
func (o *opening) continues(t *ledger.Task) bool {
	if t.Run == o.run {
		return t.FirstRun != o.run && o.in.Handover != nil // Begin is being repeated.
	}
	return o.in.Handover != nil && slices.Contains(o.in.Handover.Runs, t.Run)
}

// readHandover finds out whether the run goes on, and reads the histories that may hold something unseen.
func (o *opening) readHandover(ctx context.Context) error {
	handover := o.in.Handover
	if handover == nil {
		return nil
	}
	o.derivedFrom, o.out.DerivedFrom = handover.DerivedFrom, handover.DerivedFrom
	var runs []string
	if handover.IsUpgrade() {
		runs = handover.Runs
	}
	err := o.ledger.View(ctx, func(tx *ledger.Tx) error {
		t, err := ledger.Optional(tx.Task(o.Ref))
		if t == nil || !o.continues(t) {
			return err
		}
		o.in.Document, o.derivedFrom = nil, "" // It is pinned already, and need not pass today's checks again.
		progress, err := ledger.Optional(ledger.Progress.Get(tx, o.Ref))
		overdue := func(q *wire.Request) bool { return q.Deadline.Before(tx.Now()) }
		if t.Engine < firstEngineWithProgress || progress != nil && slices.ContainsFunc(progress.Requests, overdue) {
			// A workflow learns only when a worker got a signal, and this history knows when it was sent.
			runs = append(slices.Clip(runs), o.run)
		}
		return err
	})
	if err != nil {
		return err
	}
	o.histories, err = o.readHistories(ctx, o.ID, runs)
	return err
}

// goOn hands the run's progress to its next history.
func (o *opening) goOn(tx *ledger.Tx, t *ledger.Task, contract task.Task) (err error) {
	o.out.Earlier, err = ledger.Optional(ledger.Record.Get(tx, o.Ref))
	if err != nil {
		return err
	}
	if t.Status == task.StatusCompleted {
		o.out.Completed = true // This may be the run that was proving it again.
		return nil
	}
	if !t.Status.Open() {
		o.out = wire.Begun{Closed: o.out.Earlier} // Only the workflow had yet to end.
		return nil
	}
	if t.Engine < firstEngineWithProgress {
		if err := importProgress(tx, t, contract, o.out.Earlier, o.histories.of(t.Run)); err != nil {
			return err
		}
	}
	o.out.Continued = true
	o.out.Progress, err = ledger.Optional(ledger.Progress.Get(tx, o.Ref))
	if o.out.Progress == nil {
		return err
	}
	if o.in.Origin != o.run {
		o.out.Progress.Bookmark = task.Value{} // A reset may come long after the reads that it calls up to date.
	}
	o.out.Answers = o.histories.answersTo(o.out.Progress.Requests)
	for _, q := range o.out.Progress.Requests {
		q.Post, err = unansweredPost(tx, o.Ref, q)
		if err != nil {
			return err
		}
	}
	return nil
}

// unansweredPost finds a request's post, unless an outcome has been sent for it.
// A run that stops before it comes to that step again must still take the buttons away.
func unansweredPost(tx *ledger.Tx, ref ledger.Ref, q *wire.Request) (*wire.Notice, error) {
	asked, err := ledger.Optional(tx.LatestWrite(ref, wire.PostName(q.Step, task.OperationAsk, q.ID)))
	if asked == nil || asked.Proof == nil {
		return nil, err
	}
	answered, err := ledger.Optional(tx.LatestWrite(ref, wire.PostName(q.Step, task.OperationAnswered, q.ID)))
	if answered != nil || err != nil {
		return nil, err
	}
	notice := &wire.Notice{Step: q.Step}
	notice.Notify.Connection, _, _ = strings.Cut(asked.Operation, ".")
	err = asked.Args.Decode(&notice.Args)
	notice.Args.Channel, _ = asked.Proof.Observed.Field("channel").Text()
	notice.Args.TS, _ = asked.Proof.Observed.Field("ts").Text()
	return notice, err
}

// reportEndedCron opens a dead letter for a cron schedule that continue-as-new has ended.
func (o *opening) reportEndedCron(ctx context.Context) error {
	if o.in.Handover == nil || o.in.Handover.EndedCron == "" || !ledger.Storable(o.ID) {
		return nil
	}
	letter := letterOf(task.NewRecord(o.ID), "", nil)
	letter.ID, letter.Cause, letter.OpenedAt = ledger.LetterID(o.Ref, "cron/"+o.in.Handover.Runs[0]), task.CauseCronEnded, o.now()
	letter.Outcome = wire.Stopf(task.StatusBlocked, task.Code(task.CauseCronEnded),
		"the cron schedule %q will not fire again, because Temporal drops it when a run continues as new; this firing goes on. "+
			"Create a Temporal Schedule in its place", o.in.Handover.EndedCron).Outcome
	letter.NextAction = task.Nullable("readback dlq close " + letter.ID)
	if err := o.ledger.Update(ctx, func(tx *ledger.Tx) error { return tx.PutLetter(o.Namespace, letter) }); err != nil {
		return err
	}
	return o.SyncInbox(ctx, o.Ref)
}
