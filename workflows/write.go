package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/task/rules"
)

// writer takes each write to its end.
type writer struct {
	control *control
	results *results
	report  *reporter

	// recalls means that the ledger may hold a claim for any step.
	recalls bool
	// lastPassPage is the start of the last pass, which the last Verify made at lastPassPageStamp.
	lastPassPage      *wire.Rereads
	lastPassPageStamp time.Time
}

// forget drops what was kept for a write that has ended.
func (w *writer) forget(name string) {
	delete(w.control.progress.Grants, name)
	delete(w.control.progress.Conflicts, name)
	delete(w.control.progress.Edits, name)
}

// job is a write to make, under a name that has an entry in the journal.
type job struct {
	name  string
	role  wire.Role
	step  task.Step
	scope expr.Scope
	guard sendGuard
	// args, if set, take the place of step.With. They are data, and are not evaluated.
	args *task.Value
	// loop is the consent of the loop that the write is in.
	loop *wire.Consent
	// unreached means that no earlier history of the task came as far as this write.
	unreached bool
	// byAgent means that an agent has asked for it.
	byAgent bool
	// last means that only the last pass follows.
	last bool
	// undoes is the write that this one compensates for, after failure.
	undoes  *task.Key
	failure *wire.Stop
}

// writing is one key on its way to an ending.
type writing struct {
	writer *writer
	job
	key   task.Key
	spec  wire.Spec
	state wire.State
	// number is that of the last send that was scheduled.
	number int
	// inherited counts the sends of earlier runs, and since is this run's first read.
	inherited int
	since     time.Time
	// readOnly forbids sends.
	readOnly bool
	outdated bool
}

// write is met only by a read-back of its own that matched.
func (w *writer) write(ctx workflow.Context, j job) (achievement, *detour) {
	for {
		one := &writing{writer: w, job: j, key: task.Key{Task: w.control.id(), Step: j.name}}
		move, wanted, d := one.prepare(ctx)
		if d != nil || !wanted {
			return skipped(), d
		}
		move, d = one.drive(ctx, move)
		if d == nil && move.Action == rules.ActionRenew {
			if one.name != j.name {
				// Another ending's write has been given up, so this ending makes its own.
				w.report.journal.setState(one.name, task.StepStopped)
				w.report.journal.open(j.name, j.step, j.role)
			}
			continue
		}
		if d == nil && j.role == wire.RoleStep {
			w.control.progress.Approver = one.approver()
		}
		if d == nil || d.leadsTo(toEnding) {
			w.forget(one.name)
		}
		if d != nil && one.name != j.name {
			d = w.report.journal.markStopped(one.name, d)
		}
		if d != nil {
			return achievement{}, d
		}
		if move.Action == rules.ActionDone && j.role == wire.RoleStep {
			w.report.journal.markLatest(j.name)
		}
		return one.achieve(move), nil
	}
}

// drive is the protocol: whatever a move did, a read-back follows it, and
// nothing but that read-back decides the next. It returns the last move.
func (w *writing) drive(ctx workflow.Context, move rules.Move) (_ rules.Move, d *detour) {
	defer func() { w.writer.report.settled(w.name, d) }()
	c, woken := w.writer.control, never
	for {
		switch move.Action {
		case rules.ActionSend:
			if d := w.send(ctx, move); d != nil {
				return move, w.abandon(ctx, d)
			}
		case rules.ActionReread:
			if d := w.waitToReread(ctx, move.Pause, woken); d != nil {
				return move, d
			}
		case rules.ActionRemoveCopies:
			if d := w.removeCopies(ctx); d != nil {
				return move, d
			}
		default:
			return move, w.end(ctx, move)
		}
		woken = c.woken()
		if d := w.verify(ctx); d != nil {
			return move, d
		}
		if w.readOnly && w.state.Undone {
			return move, nil // A late undo has shown meanwhile, so nothing is left to wait for.
		}
		move = rules.Decide(w.situation())
		if move.Action == rules.ActionReread && w.role != wire.RoleNotify && c.historyIsLong() {
			return move, newHistory()
		}
	}
}

// waitToReread ends neither for a cancel nor for a spent budget.
func (w *writing) waitToReread(ctx workflow.Context, pause time.Duration, woken func() bool) *detour {
	if pause == 0 {
		return nil
	}
	if d := w.writer.report.settling(ctx, w.name, w.since, pause); d != nil {
		return d
	}
	w.writer.control.sleep(ctx, pause, "before verifying "+w.name+" again", woken)
	w.writer.control.timeline.waitedAfter(w.state.Finding, workflow.Now(ctx))
	return nil
}

func (w *writing) verify(ctx workflow.Context) *detour {
	c := w.writer.control
	for {
		in := wire.VerifyInput{
			RunLedger: c.RunLedger, Key: w.key, Send: w.number, Stamps: c.timeline.Stamps,
			Refresh: !w.readOnly && w.since.IsZero() && w.inherited > 0 && !c.progressIsBehind,
		}
		timeout := wire.ReadTimeout(w.spec.Timeout)
		in.Closing = w.last && c.timeline.outdatedBesides(w.name)
		if in.Closing {
			timeout += rereadTime
		}
		state, d := call(ctx, c, wire.Verify, in, w.label(), timeout)
		if d != nil {
			return d
		}
		if state.Busy > 0 {
			c.sleep(ctx, state.Busy.Std(), waitingForRoom, never)
			continue
		}
		if w.role != wire.RoleNotify {
			c.timeline.read(w.name, in.Stamp)
		}
		if state.Closing != nil {
			w.writer.lastPassPage, w.writer.lastPassPageStamp = state.Closing, in.Stamp
		}
		w.learn(state)
		return nil
	}
}

// learn takes in what the ledger holds about the write.
func (w *writing) learn(state wire.State) {
	c := w.writer.control
	if !w.since.IsZero() && state.Tally.Last.AlreadySo && state.Tally.Claims > w.state.Tally.Claims {
		w.since = state.Finding.At // The read that is to bear this reply out has a whole settle.
	}
	w.state, w.number = state, state.Tally.Claims
	if state.Tally.Last.Code == task.FoundBeforeSend {
		w.writer.control.progress.FoundMoney = true
	}
	if w.since.IsZero() {
		w.since = cmp.Or(c.progress.SettlingSince[w.name], state.Finding.At)
	}
	c.spent.Money, c.spent.Attempts = state.Money, max(c.spent.Attempts, state.Attempts)
	w.writer.report.journal.change(w.name, func(e *entry) { e.showWrite(w.key, state, c.hiddenBy(w.spec.Operation)) })
}

func (w *writing) situation() rules.Situation {
	allowed := w.writer.control.contract().Budget.SendsPerStep()
	if w.role != wire.RoleStep {
		// A task that allows one attempt must still be able to undo it, and to say so.
		allowed = max(allowed, task.DefaultAttempts)
	}
	s := rules.Situation{
		Traits: w.state.Traits, Tally: w.state.Tally, Finding: w.state.Finding,
		Proven: w.state.Proven, PriorUnread: w.state.PriorUnread, AdoptedFrom: w.state.AdoptedFrom,
		Resend: w.step.Resend, Timeout: w.spec.Timeout.Std(), Settle: w.spec.Settle.Std(), HasOnConflict: w.step.OnConflict != nil,
		AttemptsLeft: allowed - w.state.Attempts, GuardCall: w.spec.GuardCall, AgentCall: w.byAgent,
		ReadingSince: w.since, SentByEarlierRun: w.inherited > 0 && w.state.Tally.Sends == w.inherited, Resumed: w.writer.control.begun.Resume != nil, StepChanged: w.outdated,
	}
	if w.role == wire.RoleNotify && !s.Tally.Acknowledged() {
		s.Resend = task.ResendAfterSettle // Two posts of one request ask one question, and none asks nobody.
	}
	if w.readOnly && s.Tally.ToolFailed() && !w.state.Stands {
		s.AgentCall = true // Its agent has heard the error, and a second read finds no trace either.
	}
	if w.state.Resolution != nil {
		s.ResolvedAs = w.state.Resolution.Outcome
	}
	if change := w.state.Change; change != nil {
		s.ChangeAllowed = change.Allowed
	}
	return s
}
