package task

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Situation is all that is known about a write just after a read-back.
type Situation struct {
	Traits  Traits
	Tally   Tally
	Finding Finding
	// Proven means that an earlier read-back matched.
	Proven bool
	// Blind means that the value which the write replaces could not be read.
	Blind bool
	// AdoptedFrom is the key of the other task's write that is being read, if any.
	AdoptedFrom string
	// Word is what a person said became of the write, if anything.
	Word Landing

	Resend          Resend
	Timeout, Settle time.Duration
	// AttemptsLeft is how many more sends the budget allows.
	AttemptsLeft int
	// Redo means that the step has an on_conflict.
	Redo bool

	// Since is when this run began to read the write.
	Since time.Time
	// Fresh means that every send so far belongs to an earlier run.
	Fresh bool
	// Resumed means that a person started this run with a resume.
	Resumed bool
	// Outdated means that the step, decided afresh, would no longer be this write.
	Outdated bool

	// These describe the [Change] of a write that was verified, and when it was first seen.
	ChangeAllowed, ChangeExplained bool
	ChangeSeenAt                   time.Time
}

// Move is what to do next about a write.
type Move struct {
	Action Action
	// After is the pause before a reread or a send.
	After time.Duration
	// Basis is why a send is safe.
	Basis Basis
	// Outcome is why the task stops.
	Outcome Outcome
	// Clear means that a stopped write has left no effect.
	Clear bool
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
	switch {
	case s.Redo && s.Tally.NoEffect() && s.Tally.Last.Class == ReplyConflict:
		// Even a match is somebody else's change, and ours would be lost in it.
		return Move{Action: ActionRedo}
	case f.Verdict == VerdictMatched:
		return Move{Action: ActionDone}
	case s.AdoptedFrom != "" && !s.Proven:
		return s.adopted()
	case f.Verdict == VerdictDuplicate:
		return s.stop(StatusFailed, "the effect exists more than once: "+strings.Join(f.Copies, ", "))
	case s.Word == LandingLanded && !s.identified() && !s.ChangeAllowed:
		return Move{Action: ActionVouch}
	case s.Proven:
		return s.drifted()
	case f.Void:
		return s.void()
	case s.Tally.NoEffect() && f.Verdict != VerdictPending:
		return s.refused()
	case s.Word == LandingAbsent && f.Verdict != VerdictPending && !s.identified():
		return Move{Action: ActionRenew}
	case f.Code == string(CodeAlreadySo):
		return s.inconclusive()
	case s.absent():
		return s.missing()
	case f.Code == string(CodeNoLookup) && s.basis() == BasisDedup:
		// Only a reply can say where the effect is, and a resend brings it.
		return s.missing()
	case f.Verdict == VerdictMismatch:
		return s.mismatched()
	default:
		return s.undecided()
	}
}

// Abandon ends a write whose next send is not allowed, for the given reason.
// The reason stands only if the sends so far have surely left nothing.
func (s Situation) Abandon(reason Outcome) Move {
	// A vendor's word that money moved or that a job is queued outweighs a read that finds nothing yet.
	mayLand := s.Tally.Unknown || s.Tally.Replayed || s.Traits.Money || s.Traits.Generic && !s.Traits.Sets
	if s.Tally.NoEffect() || s.absent() && !mayLand {
		return Move{Action: ActionStop, Outcome: reason, Clear: true}
	}
	return s.stop(StatusUnknown, "a request may still have had its effect, and no more can be sent: "+reason.Message)
}

// absent reports whether the read shows no trace of the write.
func (s Situation) absent() bool {
	return s.Finding.Verdict == VerdictAbsent || s.Finding.Verdict == VerdictMismatch && s.Finding.Unchanged
}

// identified reports whether the read found the write's own effect, and found
// it wrong. A value that was set carries no key, so anyone could have set it.
func (s Situation) identified() bool {
	return s.Finding.Verdict == VerdictMismatch && !s.Traits.Sets && !s.Traits.Generic
}

// refused follows sends that all surely had no effect.
func (s Situation) refused() Move {
	last := s.Tally.Last
	switch {
	case s.Outdated:
		return Move{Action: ActionRenew}
	case last.Class != ReplyRejected && last.Class != ReplyConflict:
		return s.send(BasisNoEffect)
	case s.Fresh && s.Resumed:
		// The target may have cached its refusal under the key.
		return Move{Action: ActionRenew}
	case s.Fresh && last.Class == ReplyRejected:
		return s.send(BasisNoEffect)
	}
	if move, wait := s.reread(later(s.Since, s.Tally.EndedAt), s.Settle); wait && last.AlreadySo && s.Finding.Verdict == VerdictUnreadable {
		return move // The target says that the step is met, and only a read can show it.
	}
	return s.Abandon(last.refusal())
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
		return s.stop(StatusUnknown, "the target remembers a success for this key, and a read finds nothing")
	case last.Class == ReplyConflict && s.Redo && s.Traits.Searchable && !s.Traits.Money && s.Finding.Verdict == VerdictAbsent:
		// The search rules out that the conflict was with our own lost write.
		return Move{Action: ActionRedo}
	case last.Class == ReplyConflict, last.Class == ReplyRejected && !s.Fresh:
		return s.Abandon(last.refusal())
	case basis == "":
		return s.stop(StatusUnknown, "a read finds nothing, and sending again could double the effect")
	default:
		return s.send(basis)
	}
}

// basis says why a resend after a possible effect is safe, or is empty.
func (s Situation) basis() Basis {
	switch {
	case s.Resend == ResendNever:
		return ""
	case s.Tally.Deduplicated(s.Traits, s.Finding.At.Add(s.Timeout)):
		return BasisDedup
	case s.Traits.Money:
		return ""
	case s.Traits.Sets && s.Finding.Unchanged:
		return BasisUnchanged
	case s.Traits.Sets:
		return ""
	case s.Traits.Generic && s.Resend == ResendAfterSettle, !s.Traits.Generic && s.Traits.Searchable:
		return BasisSearched
	default:
		return ""
	}
}

func (s Situation) send(basis Basis) Move {
	last := s.Tally.Last
	patience := MaxThrottling
	if last.Code == string(CodeUnreachable) {
		patience = max(s.Settle, DefaultSettle)
	}
	switch {
	case s.AttemptsLeft <= 0 && s.Finding.Verdict == VerdictMismatch && !s.Tally.NoEffect():
		return s.Abandon(Outcome{StatusFailed, Code(VerdictMismatch), "the target accepted the write and kept the old value: " + s.Finding.differences()})
	case s.AttemptsLeft <= 0:
		return s.Abandon(Outcome{StatusBudgetExhausted, CodeAttempts, "every allowed attempt is used, and a read finds no effect"})
	case s.Tally.Deferred > 0 && s.Finding.At.Sub(later(s.Since, s.Tally.EndedAt.Add(s.Settle))) > patience:
		return s.Abandon(Outcome{StatusBlocked, Code(cmp.Or(last.Code, string(ReplyThrottled))), fmt.Sprintf("the target took no request for %s: %s", Duration(patience), last.Message)})
	case s.Fresh && s.Tally.Deferred == 0:
		return Move{Action: ActionSend, Basis: basis}
	}
	backoff := Backoff(max(s.Tally.Attempts, s.Tally.Deferred))
	return Move{Action: ActionSend, Basis: basis, After: max(backoff, min(last.RetryAfter.Std(), MaxThrottling))}
}

func (s Situation) mismatched() Move {
	if !s.identified() && (s.Tally.Unknown || s.Blind || !s.Traits.Sets) {
		// What was read may be the state before a write that has yet to show.
		if move, wait := s.reread(later(s.Tally.EndedAt, s.Tally.Deadline), s.Settle); wait {
			return move
		}
		if s.Tally.Unknown {
			return s.stop(StatusUnknown, "a reply was lost, and what is there may or may not include the write: "+s.Finding.differences())
		}
	}
	return s.stop(StatusFailed, s.Finding.differences())
}

// inconclusive follows a send that may have had an effect, and whose read-back
// was true before it. Reading again cannot help.
func (s Situation) inconclusive() Move {
	outcome := Outcome{StatusUnknown, CodeAlreadySo, "a reply was lost, and " + s.Finding.Message}
	if last := s.Tally.Last; last.Failed {
		outcome = Outcome{StatusFailed, Code(last.Code), fmt.Sprintf("it failed (%s), and %s", strings.TrimSpace(last.Code+" "+last.Message), s.Finding.Message)}
	}
	return Move{Action: ActionStop, Outcome: outcome}
}

// void follows an effect that exists and counts for nothing, such as a declined payment.
func (s Situation) void() Move {
	if s.Fresh && s.Resumed {
		return Move{Action: ActionRenew}
	}
	outcome := Outcome{StatusFailed, Code(cmp.Or(s.Finding.Code, string(VerdictMismatch))), s.Finding.differences()}
	return Move{Action: ActionStop, Outcome: outcome, Clear: true}
}

// undecided follows pending, unreadable, and any verdict that is not one at all.
func (s Situation) undecided() Move {
	if move, wait := s.reread(later(s.Since, s.Tally.EndedAt), s.Settle); wait {
		return move
	}
	if s.Finding.Verdict == VerdictPending {
		return s.stop(StatusUnknown, fmt.Sprintf("the target was still working on it after %s", Duration(s.Settle)))
	}
	return s.stop(StatusUnknown, "the effect could not be read back: "+s.Finding.Message)
}

// drifted follows a write that matched once and no longer does. It is never sent again.
func (s Situation) drifted() Move {
	switch {
	case s.ChangeAllowed && (s.ChangeExplained || s.Finding.Verdict == VerdictMismatch):
		return Move{Action: ActionNoteChange}
	case s.Finding.Verdict == VerdictMismatch:
		return s.stop(StatusFailed, "it was verified and has changed since: "+s.Finding.differences())
	case s.Finding.Verdict != VerdictAbsent:
		return s.undecided()
	}
	missingSince := s.Since
	if s.ChangeAllowed {
		missingSince = s.ChangeSeenAt
	}
	if move, wait := s.reread(missingSince, min(s.Settle, staleRead)); wait {
		return move
	}
	if s.ChangeAllowed {
		return Move{Action: ActionNoteChange}
	}
	if s.Traits.Money {
		return s.stop(StatusUnknown, "it was verified and can no longer be found, though money does not move back by itself")
	}
	return s.stop(StatusFailed, "it was verified and is gone")
}

func (s Situation) adopted() Move {
	if move, wait := s.reread(s.Since, s.Settle); wait && s.Finding.Verdict == VerdictUnreadable {
		return move
	}
	message := fmt.Sprintf("%s holds the same once, and its effect reads back as %s; settle that task first", s.AdoptedFrom, s.Finding.Verdict)
	if s.Finding.Void {
		message = fmt.Sprintf("%s holds the same once, and its effect has failed (%s); to send a new one, resume with this step resolved as absent", s.AdoptedFrom, s.Finding.differences())
	}
	return Move{Action: ActionStop, Outcome: Outcome{StatusBlocked, CodeOnceHeld, message}, Clear: true}
}

// reread asks for another read unless this one began a full period after from.
func (s Situation) reread(from time.Time, period time.Duration) (Move, bool) {
	pause, again := NextRead(s.Finding, s.Since, from.Add(period))
	return Move{Action: ActionReread, After: pause}, again
}

// stop ends with the verdict as the code.
func (s Situation) stop(status Status, message string) Move {
	return Move{Action: ActionStop, Outcome: Outcome{status, Code(cmp.Or(s.Finding.Verdict, VerdictUnreadable)), message}}
}

func (r Reply) refusal() Outcome {
	outcome := Outcome{StatusFailed, Code(cmp.Or(r.Code, string(r.Class))), "the target refused the write: " + cmp.Or(r.Message, r.Code)}
	if r.Class == ReplyConflict {
		outcome.Code = CodeConflict
	} else if r.Denied {
		outcome.Status = StatusBlocked
	}
	return outcome
}

func (f Finding) differences() string {
	var parts []string
	for _, d := range f.Diff[:min(len(f.Diff), 5)] {
		parts = append(parts, d.String())
	}
	if f.Message != "" {
		parts = append(parts, f.Message)
	}
	return cmp.Or(strings.Join(parts, "; "), f.Code, string(f.Verdict))
}
