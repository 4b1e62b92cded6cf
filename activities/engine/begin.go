package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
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

func (a *Activities) begin(ctx context.Context, c caller, in wire.BeginInput) (wire.Begun, error) {
	o := opening{Activities: a, caller: c, in: in}
	err := o.decode()
	if err == nil && o.resume == nil && o.hasContract() {
		err = a.refuseIfForgotten(ctx, c)
	}
	if err == nil {
		err = a.ledger.Update(ctx, o.open)
	}
	if wrong, ok := errors.AsType[invalid](err); ok {
		record := task.NewRecord(c.ID)
		record.Goal, record.Problems = task.ClipText(o.document.Goal, wire.MaxShown), wrong.problems[:min(len(wrong.problems), maxProblems)]
		record.Outcome = task.Outcome{Status: task.StatusInvalid, Code: wrong.code, Message: task.ClipText(record.Problems.Error(), wire.MaxShown)}
		record.NextAction = "Correct the input and start the task again. This run changed nothing."
		record.StartedAt, record.EndedAt = a.now(), a.now()
		a.options.Observer.Ended(ctx, record)
		o.out, err = wire.Begun{Closed: &record}, nil
	}
	o.out.Ledger, o.out.SearchAttributes = a.ledger.ID(), a.options.SearchAttributes
	return o.out, err
}

// opening is one call of Begin.
type opening struct {
	*Activities
	caller
	in wire.BeginInput
	// document is the input without its resume. It is empty if it holds no contract.
	document task.Task
	resume   *task.Resume
	out      wire.Begun
}

func (o *opening) decode() error {
	if strings.ContainsFunc(o.ID, unicode.IsControl) {
		return invalidf(task.CodeInvalidTask, "id", "the workflow ID %q holds a control character", o.ID)
	}
	if o.in.Previous != "" {
		return nil
	}
	document, problems := task.Decode(o.in.Document)
	if len(problems) == 0 {
		problems = document.Validate(o.registry)
	}
	if document.ID != "" && document.ID != o.ID {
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
	contract, err := ledger.Contract.Get(tx, o.Ref)
	if err != nil {
		return err
	}
	o.out.Again = true
	o.out.Continued = o.in.Handover != "" && o.in.Handover == t.Handover && (t.Run == o.in.Previous || t.Run == o.run)
	if !o.out.Continued {
		if err := o.reopen(tx, t, contract); err != nil || o.out.Closed != nil {
			return err
		}
	}
	if t.Run != o.run {
		t.Run, t.Saves, t.Status = o.run, 0, task.StatusRunning
	}
	o.describe(t, *contract)
	return tx.PutTask(t)
}

func (o *opening) create(tx *ledger.Tx) error {
	if o.resume != nil || !o.hasContract() {
		return invalidf(task.CodeInvalidResume, "resume", "the ledger holds no task %q in namespace %s", o.ID, o.Namespace)
	}
	t := &ledger.Task{Ref: o.Ref, Status: task.StatusRunning, StartedAt: tx.Now(), Budget: o.document.Budget, Run: o.run}
	o.describe(t, o.document)
	if err := tx.AddTask(t); err != nil {
		return err
	}
	return ledger.Contract.Put(tx, o.Ref, o.document)
}

// reopen applies a restart's contract and resume, or finds that there is nothing left to do.
func (o *opening) reopen(tx *ledger.Tx, t *ledger.Task, contract *task.Task) (err error) {
	if o.out.Earlier, err = found(ledger.Record.Get(tx, o.Ref)); err != nil {
		return err
	}
	if slices.Contains(t.Resumes, o.in.Origin) {
		o.resume, o.document = nil, task.Task{} // A reset brings the same input round again.
	}
	changed := o.hasContract() && withoutBudget(o.document) != withoutBudget(*contract)
	closed := t.Status == task.StatusCompleted || t.Status == task.StatusAcceptedPartial || t.Undone || t.Pruned
	switch {
	case t.Undone && (changed || o.resume != nil):
		return invalidf(task.CodeUndone, "resume", "task %q was undone, so it does not resume; start it under a new ID", o.ID)
	case t.Status == task.StatusCompleted && o.resume != nil && !changed:
		if r := o.resume; r.Stop || r.AcceptPartial || len(r.Drop)+len(r.Resolve) > 0 {
			return invalidf(task.CodeInvalidResume, "resume", "task %q is completed, so there is nothing to stop, drop or resolve", o.ID)
		}
		fallthrough
	case closed && !changed && o.resume == nil:
		o.out = wire.Begun{Closed: o.out.Earlier}
		return nil
	case t.Pruned:
		return invalidf(task.CodeContractChanged, "id", "task %q has ended and its writes have been pruned, so it cannot run again; use a new ID", o.ID)
	}
	if o.hasContract() {
		if err := o.repin(tx, t, contract); err != nil {
			return err
		}
	}
	if o.resume != nil {
		return o.applyResume(tx, t, *contract)
	}
	return nil
}

func withoutBudget(t task.Task) task.Value {
	t.Budget = task.Budget{}
	return task.ValueOf(t)
}

// repin puts the input's contract in the place of the pinned one, if it may take it.
func (o *opening) repin(tx *ledger.Tx, t *ledger.Task, pinned *task.Task) error {
	if task.ValueOf(o.document) == task.ValueOf(pinned) {
		return nil
	}
	claimed, err := tx.ClaimedSteps(o.Ref)
	if err != nil {
		return err
	}
	for i, name := range claimed {
		claimed[i] = wire.Root(name)
	}
	slices.Sort(claimed)
	if problems := o.document.ChangesFrom(*pinned, slices.Compact(claimed)); len(problems) > 0 {
		return invalid{task.CodeContractChanged, problems}
	}
	// A file whose budget is as it was leaves alone what a resume has raised.
	if task.ValueOf(o.document.Budget) != task.ValueOf(pinned.Budget) {
		t.Budget = o.document.Budget
	}
	*pinned = o.document
	return ledger.Contract.Put(tx, o.Ref, o.document)
}

func (o *opening) describe(t *ledger.Task, contract task.Task) {
	out := &o.out
	out.Contract, out.Contract.Budget = contract, t.Budget
	out.Policy, out.Hide = o.options.Policy, o.registry.HiddenFields()
	out.StartedAt, out.Spent, out.Dropped = t.StartedAt, t.Spent, t.Dropped
	out.Halt, out.Undoing, out.Resumer = t.Halt, t.Undoing, t.Resumer
	if t.ResumeRun == o.run {
		out.Resume = t.Resume
	}
	if out.Earlier != nil && t.Halt == nil {
		// A run that goes on rebuilds the rest.
		out.Earlier = &task.Record{Notes: out.Earlier.Notes, Approvals: out.Earlier.Approvals}
	}
}
