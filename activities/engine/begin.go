package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/validate"
)

// invalid is an input that is refused. As an error it rolls back whatever the
// run had changed, so the stored task stays as it was.
type invalid struct {
	code     task.Code
	problems task.Problems
}

func (i invalid) Error() string { return i.problems.Error() }

func invalidf(code task.Code, field, format string, args ...any) error {
	return invalid{code, task.Problems{{Field: field, Message: fmt.Sprintf(format, args...)}}}
}

// maxProblems bounds what an invalid record lists.
const maxProblems = 50

func (a *Activities) begin(ctx context.Context, c Caller, in wire.BeginInput) (wire.Begun, error) {
	o := opening{Activities: a, Caller: c, in: in}
	if in.Engine != wire.Engine {
		return a.wakeUnbegun(ctx, c, in)
	}
	err := o.readHandover(ctx)
	if err == nil {
		err = o.decode()
	}
	if err == nil {
		err = o.openWith(ctx, func() error { return a.ledger.Update(ctx, o.open) })
	}
	if other, ok := errors.AsType[otherSystem](err); ok {
		err = o.turnAway(ctx, other.stop)
	}
	if wrong, ok := errors.AsType[invalid](err); ok {
		record := task.NewRecord(c.ID)
		record.Goal, record.Problems = task.ClipText(o.document.Goal, wire.MaxShown), wrong.problems[:min(len(wrong.problems), maxProblems)]
		record.Outcome = task.Outcome{Status: task.StatusInvalid, Code: wrong.code, Message: task.ClipText(record.Problems.Error(), wire.MaxShown)}
		record.NextAction = "Correct the input and start the task again. This run changed nothing."
		record.StartedAt, record.EndedAt = a.now(), a.now()
		a.options.Observer.Ended(ctx, record)
		o.out, err = wire.Begun{Closed: &record}, nil
		record.NeedsHuman = in.Unwatched && ledger.Storable(c.ID)
		if record.NeedsHuman {
			err = a.reportInvalid(ctx, c, record)
		}
	}
	if err == nil {
		err = o.reportEndedCron(ctx)
	}
	o.out.Ledger, o.out.SearchAttributes = a.ledger.ID(), a.options.SearchAttributes
	return o.out, err
}

// opening is one call of Begin.
type opening struct {
	*Activities
	Caller
	in wire.BeginInput
	// document is the input without its resume. It is empty if it holds no contract.
	document task.Task
	resume   *task.Resume
	// asked is the input, if it names one of the worker's tasks. document is then that task.
	asked task.Task
	// derivedFrom is the input's [task.Task.DerivedFrom].
	derivedFrom string
	// requester is who the input says asks for it.
	requester *task.Requester
	// histories are those that may hold an answer or a cancel which no worker has seen.
	histories histories
	out       wire.Begun
}

// openWith makes, around the transaction that opens a task, the checks that ask Temporal or a target.
func (o *opening) openWith(ctx context.Context, transaction func() error) error {
	for _, before := range []func(context.Context) error{o.refuseIfBehind, o.refuseEarlierChild, o.learnAccounts} {
		if err := before(ctx); err != nil {
			return err
		}
	}
	if err := transaction(); err != nil {
		return err
	}
	return o.refuseIfOutdated(ctx)
}

func (o *opening) decode() error {
	if strings.ContainsFunc(o.ID, unicode.IsControl) {
		return invalidf(task.CodeInvalidTask, "id", "the workflow ID %q holds a control character", o.ID)
	}
	if o.in.Handover != nil && len(o.in.Document) == 0 || o.in.SendsForbidden {
		return nil
	}
	document, problems := task.Decode(o.in.Document)
	o.derivedFrom, document.DerivedFrom = document.DerivedFrom, ""
	if len(problems) == 0 {
		problems = validate.Task(document, o.registry)
	}
	if len(problems) == 0 {
		o.requester, problems = o.requesterOf(document)
	}
	document.RequestedBy, document.RequesterSignature = "", ""
	if len(problems) == 0 {
		document, problems = o.resolveName(document)
	}
	// Each firing of a schedule has an ID of its own, and is a task of its own.
	if document.ID != "" && document.ID != o.ID && !o.in.Scheduled {
		problems = append(problems, task.Problem{Field: "id", Message: fmt.Sprintf("is %q, and the workflow ID is %q", document.ID, o.ID), Suggestion: "make them equal, or leave id out"})
	}
	o.document, o.resume = document, document.Resume
	o.document.ID, o.document.Resume = "", nil
	if len(problems) == 0 {
		return nil
	}
	if o.resume != nil && strings.HasPrefix(problems[0].Field, "resume") {
		return invalid{task.CodeInvalidResume, problems}
	}
	return invalid{task.CodeInvalidTask, problems}
}

func (o *opening) resolveName(document task.Task) (_ task.Task, problems task.Problems) {
	if document.Use == "" {
		if o.options.NamedOnly && len(document.Steps)+len(document.Accept) > 0 {
			problems = task.Problems{{Field: "use", Message: "is required, because this worker runs only its own tasks", Suggestion: "it has " + strings.Join(task.SortedKeys(o.options.Named), ", ")}}
		}
		return document, problems
	}
	o.asked = document
	document, problems = o.options.Named.Resolve(document)
	if len(problems) == 0 {
		problems = validate.Task(document, o.registry)
	}
	return document, problems
}

// pinDefaults keeps the inputs in the file of a named task.
func (o *opening) pinDefaults(tx *ledger.Tx) error {
	if o.asked.Use == "" {
		return nil
	}
	return ledger.Defaults.Put(tx, o.Ref, o.options.Named[o.asked.Use].Inputs)
}

// keepDefinition gives a named task that starts again the definition and the defaults that it first had, with the inputs that it is given now.
func (o *opening) keepDefinition(tx *ledger.Tx, t *ledger.Task, pinned task.Task) error {
	if o.asked.Use == "" || o.asked.Use != t.Use {
		return nil
	}
	defaults, err := ledger.Optional(ledger.Defaults.Get(tx, o.Ref))
	if err != nil {
		return err
	}
	if defaults != nil {
		pinned.Inputs = *defaults
	} else {
		// An earlier release kept none, so the file's are the nearest.
		pinned.Inputs = maps.Clone(pinned.Inputs)
		for name, value := range o.options.Named[t.Use].Inputs {
			if _, known := pinned.Inputs[name]; known {
				pinned.Inputs[name] = value
			}
		}
	}
	document, problems := task.Named{t.Use: pinned}.Resolve(task.Task{Use: t.Use, Inputs: o.asked.Inputs})
	for i := range problems {
		problems[i].Message += " in the definition that this ID began with"
		problems[i].Suggestion = "start it under a new ID to get today's definition"
	}
	o.document = document
	if len(problems) == 0 {
		problems = validate.Task(document, o.registry)
	}
	if len(problems) > 0 {
		return invalid{task.CodeInvalidTask, problems}
	}
	return nil
}

func (o *opening) hasContract() bool {
	return len(o.document.Steps) > 0 || len(o.document.Accept) > 0 || o.document.Confirm != nil
}

// open makes this run the task's current one. Running it twice changes nothing more.
func (o *opening) open(tx *ledger.Tx) error {
	t, err := tx.Task(o.Ref)
	if errors.Is(err, ledger.ErrNotFound) {
		return o.create(tx)
	} else if err != nil {
		return err
	}
	if t.Erased {
		return refuseErased(t)
	}
	contract, err := ledger.Contract.Get(tx, o.Ref)
	if err != nil {
		return err
	}
	if err := o.keepDefinition(tx, t, *contract); err != nil {
		return err
	}
	o.out.Again, o.out.LastEnding = true, t.LastEnding
	if o.continues(t) {
		err = o.goOn(tx, t, *contract)
	} else {
		err = o.reopen(tx, t, contract)
	}
	if err != nil || o.out.Closed != nil {
		return err
	}
	if err := o.pin(tx, t, *contract); err != nil {
		return err
	}
	if t.Run != o.run && !o.out.Continued && !o.out.Completed {
		t.FirstRun, t.RunStartedAt, t.Status = o.run, tx.Now(), task.StatusRunning
		if err := ledger.Progress.Delete(tx, o.Ref); err != nil {
			return err
		}
	}
	if t.Run != o.run {
		t.Run, t.Saves, t.LastSave = o.run, 0, wire.SaveOrder{}
		if err := tx.ForgetParcels(o.Ref, o.run); err != nil {
			return err
		}
	}
	o.out.LastStamp, err = tx.LastStamp(o.Ref)
	if err != nil {
		return err
	}
	if err := o.AimEarlierReleases(tx, o.Ref); err != nil {
		return err
	}
	o.describe(t, *contract)
	return tx.PutTask(t)
}

func (o *opening) create(tx *ledger.Tx) error {
	if o.resume != nil || !o.hasContract() {
		return invalidf(task.CodeInvalidResume, "resume", "the ledger holds no task %q in namespace %s", o.ID, o.Namespace)
	}
	t := &ledger.Task{Ref: o.Ref, Status: task.StatusRunning, StartedAt: tx.Now(), Budget: o.document.Budget, Use: o.asked.Use, Requester: o.requester}
	t.Run, t.FirstRun, t.RunStartedAt = o.run, o.run, t.StartedAt
	if o.in.Child != nil {
		t.ChildSince = o.in.Child.StartedAt
	}
	if o.derivedFrom != "" {
		if err := o.refuseBesideStopped(tx); err != nil {
			return err
		}
	}
	if err := cmp.Or(o.pin(tx, t, o.document), o.pinDefaults(tx)); err != nil {
		return err
	}
	o.describe(t, o.document)
	if err := tx.AddTask(t); err != nil {
		return err
	}
	return ledger.Contract.Put(tx, o.Ref, o.document)
}

// pin stores what a task belongs to: its systems, and the file that its ID was made from.
func (o *opening) pin(tx *ledger.Tx, t *ledger.Task, contract task.Task) error {
	if err := o.pinSystems(tx, t, contract); err != nil || o.derivedFrom == "" {
		return err
	}
	return tx.NoteDerived(t, o.derivedFrom)
}

func highestConcurrency(contract task.Task) (highest int) {
	for _, step := range contract.Steps {
		highest = max(highest, step.Concurrency)
	}
	return highest
}

func (o *opening) describe(t *ledger.Task, contract task.Task) {
	t.Engine, t.Concurrency = o.in.Engine, highestConcurrency(contract)
	if o.histories.cancelled() && !o.out.Completed {
		t.Halt = wire.Worse(t.Halt, wire.Cancellation())
	}
	out := &o.out
	out.DerivedFrom, out.Derived = cmp.Or(o.derivedFrom, out.DerivedFrom), t.Derived
	t.SendsForbidden, out.SendsForbidden = o.in.SendsForbidden, o.in.SendsForbidden
	out.Guarded, out.LastSeq, out.Systems = o.guardedWrites, t.Seq, t.Systems
	out.Contract, out.Contract.Budget = contract, t.Budget
	out.Requester, out.InboxURL = t.Requester, o.options.InboxURL
	out.ReadTimeouts = o.registry.ReadTimeouts()
	out.Policy, out.Hide = o.options.Policy, o.registry.HiddenFields()
	out.StartedAt, out.Spent, out.Dropped = t.StartedAt, t.Spent, t.Dropped
	out.Halt, out.Undoing, out.Resumer = t.Halt, t.Undoing, t.Resumer
	if t.ResumeRun == t.FirstRun {
		out.Resume = t.Resume
	}
	if progress := cmp.Or(out.Progress, new(wire.Progress)); out.Earlier != nil && !out.Completed && t.Halt == nil && progress.Stop == nil && len(progress.Steps) == 0 {
		// A run that walks its steps from the top rebuilds the rest.
		out.Earlier = &task.Record{Notes: out.Earlier.Notes, Approvals: out.Earlier.Approvals}
	}
}
