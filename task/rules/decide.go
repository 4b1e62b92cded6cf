package rules

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/readback/readback/task"
)

// Situation is all that is known about a write just after a read-back.
type Situation struct {
	Traits  task.Traits
	Tally   Tally
	Finding task.Finding
	// Proven means that an earlier read-back matched.
	Proven bool
	// PriorUnread means that the value which the write replaces could not be read.
	PriorUnread bool
	// AdoptedFrom is the key of the other task's write that is being read, if any.
	AdoptedFrom string
	// ResolvedAs is what a person said became of the write, if anything.
	ResolvedAs task.Landing

	Resend          task.Resend
	Timeout, Settle time.Duration
	// AttemptsLeft is how many more sends the budget allows.
	AttemptsLeft int
	// HasOnConflict means that the step has an on_conflict.
	HasOnConflict bool
	// GuardCall means that the write is that of a [task.Task.GuardCall].
	GuardCall bool
	// AgentCall means that an agent step has made the write, and hears of a failure.
	AgentCall bool

	// ReadingSince is when this run began to read the write.
	ReadingSince time.Time
	// SentByEarlierRun means that every send so far belongs to an earlier run.
	SentByEarlierRun bool
	// Resumed means that a person started this run with a resume.
	Resumed bool
	// StepChanged means that the step, decided afresh, would no longer be this write.
	StepChanged bool

	// ChangeAllowed is what [Change.Allowed] says of a write that was verified.
	ChangeAllowed bool
}

// Move is what to do next about a write.
type Move struct {
	Action Action
	// Pause is the pause before a reread or a send.
	Pause time.Duration
	// Basis is why a send is safe.
	Basis Basis
	// Outcome is why the task stops.
	Outcome task.Outcome
	// LeftNoEffect means that a stopped write has left no effect.
	LeftNoEffect bool
}

// Action is the kind of a [Move].
type Action string

// The actions.
const (
	ActionDone   Action = "done"
	ActionReread Action = "reread"
	ActionSend   Action = "send"
	// ActionRenew gives the key up, as one that had no effect, for the next index.
	ActionRenew Action = "renew"
	// ActionRedo is ActionRenew after fresh reads: the decision was stale.
	ActionRedo Action = "redo"
	// ActionRemoveCopies removes each copy of the effect but one, or cancels a declined payment that can still be paid.
	ActionRemoveCopies Action = "remove_copies"
	// ActionVouch goes on without proof, on a person's word.
	ActionVouch Action = "vouch"
	// ActionNoteChange goes on with a write that was verified, and has changed in a way that is allowed.
	ActionNoteChange Action = "note_change"
	ActionStop       Action = "stop"
)

// Basis is the reason that a send cannot double an effect. The claim checks
// again those that can lapse.
type Basis string

// The bases.
const (
	BasisNoEffect  Basis = "no_effect"
	BasisDedup     Basis = "deduplicated"
	BasisUnchanged Basis = "prior_value_unchanged"
	BasisSearched  Basis = "searched_after_settle"
)

// Decide turns the replies and a verdict into the next move. It holds every
// rule on when a write is done, read again, sent again or given up.
func Decide(s Situation) Move {
	f := s.Finding
	if s.GuardCall {
		// An agent waits, and nothing is sent again. So settle counts from the first read, and the watch looks for a late request.
		s.Tally.EndedAt = earlier(s.Tally.EndedAt, s.ReadingSince)
		s.Tally.Deadline = s.Tally.EndedAt
	}
	switch {
	case s.HasOnConflict && s.Tally.NoEffect() && s.Tally.Last.Class == task.ReplyConflict:
		// Even a match is somebody else's change, and ours would be lost in it.
		return Move{Action: ActionRedo}
	case f.Verdict == task.VerdictMatched:
		return Move{Action: ActionDone}
	case s.AdoptedFrom != "" && !s.Proven:
		return s.adopted()
	case s.leftRemovable():
		return Move{Action: ActionRemoveCopies}
	case f.Verdict == task.VerdictDuplicate:
		return s.stop(task.StatusFailed, strings.TrimSuffix("the effect exists more than once: "+strings.Join(f.Copies, ", "), ": "))
	case s.ResolvedAs == task.LandingLanded && !s.identified() && !s.ChangeAllowed:
		return Move{Action: ActionVouch}
	case s.Proven:
		return s.drifted()
	case f.Void:
		return s.void()
	case s.Tally.NoEffect() && f.Verdict != task.VerdictPending:
		return s.refused()
	case s.ResolvedAs == task.LandingAbsent && f.Verdict != task.VerdictPending && !s.identified():
		return Move{Action: ActionRenew}
	default:
		return s.inDoubt()
	}
}

// inDoubt follows a send that may have had an effect, and that no read has matched.
func (s Situation) inDoubt() Move {
	switch f := s.Finding; {
	case (s.GuardCall || s.AgentCall) && s.Tally.ToolFailed() && !s.Traits.Money && f.Verdict != task.VerdictPending:
		return s.toolError()
	case s.unprovable():
		return s.unverified()
	case f.Code == string(task.CodeAlreadySo):
		return s.inconclusive()
	case s.absent():
		return s.missing()
	case f.Code == string(task.CodeNoLookup) && s.basis() == BasisDedup:
		// Only a reply can say where the effect is, and a resend brings it.
		return s.missing()
	case f.Verdict == task.VerdictMismatch:
		return s.mismatched()
	default:
		return s.undecided()
	}
}

// Abandon ends a write whose next send is not allowed, for the given reason.
// The reason stands only if no request is in doubt.
func (s Situation) Abandon(reason task.Outcome) Move {
	if s.Tally.NoEffect() {
		return Move{Action: ActionStop, Outcome: reason, LeftNoEffect: true}
	}
	// The target's word outweighs a read that finds nothing, so the write stays among the effects.
	if s.Traits.Sets && s.absent() && !s.Tally.Unknown && !s.Tally.Replayed && !s.Traits.Money {
		return Move{Action: ActionStop, Outcome: reason}
	}
	return s.stop(task.StatusUnknown, "a request may still have had its effect, and no more can be sent: "+reason.Message)
}

// leftRemovable reports whether there is a second copy or a declined payment that Readback may remove.
func (s Situation) leftRemovable() bool {
	return s.Finding.Removable && (s.Finding.Verdict == task.VerdictDuplicate || s.Finding.Payable)
}

// absent reports whether the read shows no trace of the write.
func (s Situation) absent() bool {
	return s.Finding.Verdict == task.VerdictAbsent || s.Finding.Verdict == task.VerdictMismatch && s.Finding.Unchanged
}

// identified reports whether the read found the write's own effect, and found
// it wrong. A value that was set carries no key, so anyone could have set it.
func (s Situation) identified() bool {
	return s.Finding.Verdict == task.VerdictMismatch && !s.Traits.Sets && !s.Traits.Generic
}

// refused follows sends that all surely had no effect.
func (s Situation) refused() Move {
	last := s.Tally.Last
	switch {
	case s.StepChanged:
		return Move{Action: ActionRenew}
	case last.Class != task.ReplyRejected && last.Class != task.ReplyConflict:
		return s.send(BasisNoEffect)
	case s.SentByEarlierRun && s.Resumed:
		// The target may have cached its refusal under the key.
		return Move{Action: ActionRenew}
	case s.SentByEarlierRun && last.Class == task.ReplyRejected:
		return s.send(BasisNoEffect)
	}
	if move, wait := s.reread(later(s.ReadingSince, s.Tally.EndedAt), s.Settle); wait && last.AlreadySo && s.Finding.Verdict == task.VerdictUnreadable {
		return move // The target says that the step is met, and only a read can show it.
	}
	return s.Abandon(refusal(last))
}

// missing follows a send that may have had an effect, of which there is no trace.
func (s Situation) missing() Move {
	basis := s.basis()
	quiet := s.Tally.EndedAt
	if basis != BasisDedup {
		// A lost request can be on its way until its deadline.
		quiet = later(quiet, s.Tally.Deadline)
	}
	if move, wait := s.reread(quiet, s.Settle); wait {
		return move
	}
	switch last := s.Tally.Last; {
	case s.Tally.Replayed:
		return s.stop(task.StatusUnknown, "the target remembers a success for this key, and a read finds nothing")
	case last.Class == task.ReplyConflict && s.HasOnConflict && s.Traits.Searchable && !s.Traits.Money && !s.Tally.Accepted && s.Finding.Verdict == task.VerdictAbsent:
		// The search rules out that the conflict was with our own lost write.
		return Move{Action: ActionRedo}
	case last.Class == task.ReplyConflict, last.Class == task.ReplyRejected && !s.SentByEarlierRun:
		return s.Abandon(refusal(last))
	case basis == "" && s.Tally.Accepted:
		return s.stop(task.StatusUnknown, "the target accepted it, a read finds nothing, and sending again could double the effect")
	case basis == "":
		return s.stop(task.StatusUnknown, "a read finds nothing, and sending again could double the effect")
	default:
		return s.send(basis)
	}
}

// basis says why a resend after a possible effect is safe, or is empty.
func (s Situation) basis() Basis {
	switch {
	case s.Resend == task.ResendNever:
		return ""
	case s.Tally.Deduplicated(s.Traits, s.Finding.At.Add(s.Timeout)):
		return BasisDedup
	case s.Traits.Money:
		return ""
	case s.Traits.Sets && s.Finding.Unchanged:
		return BasisUnchanged
	case s.Traits.Sets:
		return ""
	case s.Resend == task.ResendAfterSettle && (s.Traits.Generic || s.Traits.Searchable):
		return BasisSearched
	case s.Traits.Searchable && s.Finding.Removable && !s.Tally.Acknowledged():
		// A search cannot rule out a request that is still on its way, but its copy can be removed.
		return BasisSearched
	default:
		return ""
	}
}

func (s Situation) send(basis Basis) Move {
	last := s.Tally.Last
	patience := MaxThrottling
	if last.Code == string(task.CodeUnreachable) {
		patience = max(s.Settle, task.DefaultSettle)
	}
	switch {
	case s.AttemptsLeft <= 0 && s.Finding.Verdict == task.VerdictMismatch && !s.Tally.NoEffect():
		return s.Abandon(outcomeOf(task.StatusFailed, task.Code(task.VerdictMismatch), "the target accepted the write and kept the old value: "+differences(s.Finding)))
	case s.AttemptsLeft <= 0:
		return s.Abandon(outcomeOf(task.StatusBudgetExhausted, task.CodeAttempts, "every allowed attempt is used, and a read finds no effect"))
	case s.Tally.Deferred > 0 && s.Finding.At.Sub(later(s.ReadingSince, s.Tally.EndedAt.Add(s.Settle))) > patience:
		return s.Abandon(outcomeOf(task.StatusBlocked, task.Code(cmp.Or(last.Code, string(task.ReplyThrottled))), fmt.Sprintf("the target took no request for %s: %s", task.Duration(patience), last.Message)))
	case s.SentByEarlierRun && s.Tally.Deferred == 0:
		return Move{Action: ActionSend, Basis: basis}
	}
	backoff := Backoff(max(s.Tally.Attempts, s.Tally.Deferred))
	return Move{Action: ActionSend, Basis: basis, Pause: max(backoff, min(last.RetryAfter.Std(), MaxThrottling))}
}

func (s Situation) mismatched() Move {
	if s.Finding.Spoiled {
		return Move{Action: ActionStop, Outcome: outcomeOf(task.StatusFailed, task.Code(s.Finding.Code), differences(s.Finding))}
	}
	if !s.identified() && (s.Tally.Unknown || s.PriorUnread || !s.Traits.Sets) {
		// What was read may be the state before a write that has yet to show.
		if move, wait := s.reread(later(s.Tally.EndedAt, s.Tally.Deadline), s.Settle); wait {
			return move
		}
		if s.Tally.Unknown {
			return s.stop(task.StatusUnknown, "a reply was lost, and what is there may or may not include the write: "+differences(s.Finding))
		}
	}
	return s.stop(task.StatusFailed, differences(s.Finding))
}

// inconclusive follows a send that may have had an effect, and whose read-back
// was true before it. Reading again cannot help.
func (s Situation) inconclusive() Move {
	outcome := outcomeOf(task.StatusUnknown, task.CodeAlreadySo, "it may have had an effect, but "+s.Finding.Message)
	if last := s.Tally.Last; last.Failed {
		outcome = outcomeOf(task.StatusFailed, task.Code(last.Code), fmt.Sprintf("it failed (%s), and %s", strings.TrimSpace(last.Code+" "+last.Message), s.Finding.Message))
	}
	return Move{Action: ActionStop, Outcome: outcome}
}

// toolError follows a tool's own error, which its agent hears after one read: it is most often a mistake that the agent can mend.
func (s Situation) toolError() Move {
	message := "the tool failed: " + s.Tally.Last.Message
	if !s.absent() {
		message += "; whether it had an effect is not known: " + differences(s.Finding)
	}
	return Move{Action: ActionStop, Outcome: outcomeOf(task.StatusFailed, task.CodeToolError, message), LeftNoEffect: s.absent()}
}

// void follows an effect that exists and counts for nothing, such as a declined payment.
func (s Situation) void() Move {
	if s.SentByEarlierRun && s.Resumed {
		return Move{Action: ActionRenew}
	}
	outcome := outcomeOf(task.StatusFailed, task.Code(cmp.Or(s.Finding.Code, string(task.VerdictMismatch))), differences(s.Finding))
	return Move{Action: ActionStop, Outcome: outcome, LeftNoEffect: true}
}

// undecided follows pending, unreadable, and any verdict that is not one at all.
func (s Situation) undecided() Move {
	// A wait with a known end, such as that for a mail's bounce, is no reason to give up.
	if move, wait := s.reread(s.Finding.PendingUntil, 0); wait && s.Settle > 0 {
		return move
	}
	if move, wait := s.reread(later(s.ReadingSince, s.Tally.EndedAt), s.Settle); wait {
		return move
	}
	if s.Finding.Payable {
		return s.stop(task.StatusUnknown, fmt.Sprintf("it was declined (%s), and could not be cancelled, so the customer can still pay it", s.Finding.Code))
	}
	if s.Finding.Verdict == task.VerdictPending {
		return s.stop(task.StatusUnknown, fmt.Sprintf("the target was still working on it after %s", task.Duration(s.Settle)))
	}
	if s.Traits.Draft && s.acceptedInGuard() && !s.Proven {
		return s.stopUnverified()
	}
	return s.stop(task.StatusUnknown, "the effect could not be read back: "+s.Finding.Message)
}

func (s Situation) adopted() Move {
	if move, wait := s.reread(s.ReadingSince, s.Settle); wait && s.Finding.Verdict == task.VerdictUnreadable {
		return move
	}
	message := fmt.Sprintf("%s holds the same once, and its effect reads back as %s; settle that task first", s.AdoptedFrom, s.Finding.Verdict)
	if s.Finding.Void {
		message = fmt.Sprintf("%s holds the same once, and its effect has failed (%s); to send a new one, resume with this step resolved as absent", s.AdoptedFrom, differences(s.Finding))
	}
	return Move{Action: ActionStop, Outcome: outcomeOf(task.StatusBlocked, task.CodeOnceHeld, message), LeftNoEffect: true}
}

// reread asks for another read unless this one began a full period after from.
func (s Situation) reread(from time.Time, period time.Duration) (Move, bool) {
	pause, again := NextRead(s.Finding, s.ReadingSince, from.Add(period))
	return Move{Action: ActionReread, Pause: pause}, again
}

// stop ends with the verdict as the code.
func (s Situation) stop(status task.Status, message string) Move {
	return Move{Action: ActionStop, Outcome: outcomeOf(status, task.Code(cmp.Or(s.Finding.Verdict, task.VerdictUnreadable)), message)}
}

func refusal(r task.Reply) task.Outcome {
	outcome := outcomeOf(task.StatusFailed, task.Code(cmp.Or(r.Code, string(r.Class))), "the target refused the write: "+cmp.Or(r.Message, r.Code))
	if outcome.Code == task.CodeNotSent {
		outcome = outcomeOf(task.StatusFailed, task.CodeNotSent, "no request left: "+r.Message)
	}
	if r.Class == task.ReplyConflict {
		outcome.Code = task.CodeConflict
	} else if r.Denied {
		outcome.Status = task.StatusBlocked
	}
	return outcome
}

func differences(f task.Finding) string {
	var parts []string
	for _, d := range f.Diff[:min(len(f.Diff), 5)] {
		parts = append(parts, d.String())
	}
	if f.Message != "" {
		parts = append(parts, f.Message)
	}
	return cmp.Or(strings.Join(parts, "; "), f.Code, string(f.Verdict))
}
