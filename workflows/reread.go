package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// rereader reads writes back that have been read before, and sends nothing.
type rereader struct {
	control *control
	results *results
	report  *reporter
	writer  *writer

	place rereadPlace
}

// rereadPlace is the rereader's part of a [bookmark].
type rereadPlace struct {
	// Paused is a reading of all writes that a new history interrupted, and Worst what it had found.
	Paused *wire.RereadInput `json:"paused,omitempty"`
	Worst  *wire.Stop        `json:"worst,omitempty"`
}

// rereadTime bounds one page of reads. A dead worker is noticed long before, by its heartbeat.
const rereadTime = 24 * time.Hour

// rereadAll takes each selected write to its end without sending, and stops
// for the worst that does not hold.
func (r *rereader) rereadAll(ctx workflow.Context, selection wire.Selection, summary string) *detour {
	d := r.readPages(ctx, wire.RereadInput{Select: selection}, summary, func(w *writing, _ wire.Listed) *detour {
		if r.place.Worst != nil && r.place.Worst.Status == task.StatusUnknown {
			w.spec.Settle = 0 // Waiting could not change the ending.
		}
		return r.follow(ctx, w, &r.place.Worst)
	})
	if !d.leadsTo(toNewHistory) {
		d, r.place.Worst = stopWith(wire.Worse(r.place.Worst, d.reason())), nil
	}
	return d
}

// readPages reads writes back and enters them in the journal. It calls visit,
// which may be nil, for each one that needs more than that.
func (r *rereader) readPages(ctx workflow.Context, in wire.RereadInput, summary string, visit func(*writing, wire.Listed) *detour) (d *detour) {
	c := r.control
	in.RunLedger, in.Stamps = c.RunLedger, c.timeline.Stamps
	if r.place.Paused != nil && r.place.Paused.Select == in.Select && r.place.Paused.Item == in.Item && task.ValueOf(r.place.Paused.Target) == task.ValueOf(in.Target) {
		in, r.place.Paused = *r.place.Paused, nil
	}
	defer func() {
		// Doubtful writes are reported every time, so starting over might never get past them.
		if d.leadsTo(toNewHistory) && visit != nil {
			r.place.Paused = &in
		}
	}()
	for {
		page, d := r.nextPage(ctx, in, summary)
		if d != nil {
			return d
		}
		for _, name := range page.Held {
			r.report.journal.change(name, func(e *entry) { e.VerifiedAt = page.At })
		}
		// What an earlier run claimed in vain does not stop a step that this one has
		// skipped, and what it adopted in vain is not why this one stopped the step.
		page.Others = slices.DeleteFunc(page.Others, func(other wire.Reread) bool {
			e := r.report.journal.find(other.Key.Step)
			return e != nil && !other.State.Proven && !other.State.Stands && (e.State == task.StepSkipped || e.stopped() && other.State.AdoptedFrom != "")
		})
		// All are entered first, since a visit may end this history.
		writes := make([]*writing, len(page.Others))
		for i, other := range page.Others {
			writes[i] = r.enter(other)
		}
		for i := 0; i < len(writes) && visit != nil; i++ {
			if d := visit(writes[i], page.Others[i].Listed); d != nil {
				return d
			}
		}
		if !page.More {
			return nil
		}
		in.After = page.Next
		if c.historyIsLong() {
			return newHistory()
		}
		if page.Busy > 0 {
			c.sleep(ctx, page.Busy.Std(), waitingForRoom, never)
		}
	}
}

func (r *rereader) nextPage(ctx workflow.Context, in wire.RereadInput, summary string) (wire.Rereads, *detour) {
	page := r.writer.lastPassPage
	r.writer.lastPassPage = nil
	if page != nil && in.Select == wire.SelectAll && r.writer.lastPassPageStamp.Equal(in.Stamp) {
		return *page, nil
	}
	return call(ctx, r.control, wire.ReadAgain, in, summary, rereadTime)
}

// enter puts a write that was read again into the journal.
func (r *rereader) enter(read wire.Reread) *writing {
	name, journal := read.Key.Step, &r.report.journal
	w := &writing{
		writer: r.writer, job: job{name: name, role: read.Role, guard: unguarded{}}, key: read.Key, readOnly: true,
		spec: wire.Spec{Operation: read.Operation, Timeout: read.Timeout, Settle: read.Settle},
	}
	seen := !read.Stamp.Before(r.control.timeline.Began)
	if e := journal.find(name); e != nil && seen && read.Ended && e.stopped() && read.State.Finding.Verdict != task.VerdictMatched {
		// This run has ended it, and has said why.
		code, message := e.Code, e.Message
		w.learn(read.State)
		journal.change(name, func(e *entry) { e.Code, e.Message = code, message })
		return w
	}
	journal.reopen(name, task.Step{Action: read.Operation}, read.Role, seen)
	w.learn(read.State)
	switch state := read.State; {
	case state.Undone:
		journal.setState(name, task.StepUndone)
	case r.control.dropped(name) && read.Role != wire.RoleUndo:
		journal.setState(name, task.StepDropped)
	case state.Finding.Verdict == task.VerdictMatched:
		w.achieve(rules.Move{Action: rules.ActionDone})
	case state.Change != nil:
		w.achieve(rules.Move{Action: rules.ActionNoteChange})
	default:
		journal.setState(name, task.StepStopped)
	}
	if read.State.Finding.Verdict != task.VerdictMatched {
		r.control.timeline.doubt()
	}
	return w
}

// follow takes a write that was read again to its end, and adds to worst what
// bears on the task's status. Its only detour is to a new history.
func (r *rereader) follow(ctx workflow.Context, w *writing, worst **wire.Stop) *detour {
	if w.state.Undone || w.state.Repaired {
		return nil
	}
	name, journal, obligations := w.name, &r.report.journal, r.report.obligations
	dropped := w.role != wire.RoleUndo && r.control.dropped(name)
	// An earlier ending's notice is no part of this one, unless it may still land.
	bygone := w.role == wire.RoleFinally && obligations.Standings[name] == ""
	if dropped || bygone && w.state.Proven {
		w.spec.Settle = 0
	}
	move, d := w.drive(ctx, rules.Decide(w.situation()))
	if d == nil && w.state.Undone {
		journal.setState(name, task.StepUndone)
		return nil
	}
	if d == nil && move.Action == rules.ActionRenew {
		d = stopf(task.StatusFailed, task.Code(task.VerdictAbsent), "a person said that it had no effect")
	}
	d = journal.markStopped(name, d)
	switch {
	case d.leadsTo(toNewHistory):
		return d
	case dropped:
		journal.setState(name, task.StepDropped)
	case d == nil:
		r.enterHeld(w, move, bygone)
	case !w.state.Proven && !w.state.Stands && (bygone || !r.heldAtCompletion(name)):
		// It has left nothing. Whether it is still needed is for its step to say.
	case bygone && (w.state.Proven || d.stop.Status != task.StatusUnknown):
	default:
		obligations.reopen(name)
		*worst = wire.Worse(*worst, d.stop)
	}
	return nil
}

// enterHeld is for a write that still holds, or whose change is allowed.
func (r *rereader) enterHeld(w *writing, move rules.Move, bygone bool) {
	name, obligations := w.name, r.report.obligations
	if change := w.state.Change; change != nil && !bygone && r.heldAtCompletion(change.By) && wire.EndingOf(change.By) != "" {
		obligations.set(change.By, rules.StandingMet) // It excuses this change, so it must hold in its turn, whichever ending it was for.
	}
	if achieved := w.achieve(move); w.role == wire.RoleStep && name == wire.Root(name) {
		obligations.set(name, achieved.standing)
		if _, known := r.control.progress.Results[name]; !known {
			r.results.remember(frame{}, name, expr.Result{Stored: name}) // The finally steps may speak of it.
		}
	}
}

// heldAtCompletion reports whether the run proves a completion again which has this write as done.
func (r *rereader) heldAtCompletion(name string) bool {
	if !r.control.begun.Completed {
		return false
	}
	was, _ := r.control.begun.Earlier.Step(name)
	return was.State == task.StepDone
}
