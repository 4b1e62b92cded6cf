package task

import "strings"

// Obligation is something that must be proven before a task can complete: a
// step, a part of one, a check, a gate or the closing read.
type Obligation struct {
	ID       string
	Standing Standing
	// Unlisted keeps it out of the record's remaining, which names only steps and checks.
	Unlisted bool
	// Evidence is what was read back for it, and still matched at the latest read.
	Evidence string
	// Substantial means that it had an effect, or is a check that ran.
	Substantial bool
}

// Standing says whether an [Obligation] is met. The zero value is unproven, so
// a path that forgets an obligation cannot complete the task.
type Standing string

// The standings of an obligation that is not unproven.
const (
	StandingMet Standing = "met"
	// StandingSkipped means that its if was false.
	StandingSkipped Standing = "skipped"
	// StandingWaived means that a person dropped it, or vouched for it without proof.
	StandingWaived Standing = "waived"
)

// Closure is what follows from a task's obligations.
type Closure struct {
	Outcome
	// Evidence names each object once.
	Evidence []string
	// Remaining names the steps and checks that are not proven.
	Remaining []string
}

// Close turns obligations into an ending. stop is why the task went no further,
// or nil. Nothing else produces [StatusCompleted].
func Close(obligations []Obligation, stop *Outcome) Closure {
	closure := Closure{Evidence: []string{}, Remaining: []string{}}
	cited, listed := map[string]bool{"": true}, map[string]bool{}
	var unproven []string
	var waived, substantial bool
	for _, o := range obligations {
		if !cited[o.Evidence] {
			closure.Evidence, cited[o.Evidence] = append(closure.Evidence, o.Evidence), true
		}
		switch o.Standing {
		case StandingMet, StandingSkipped:
			substantial = substantial || o.Substantial
			continue
		case StandingWaived:
			waived = true
		default:
			unproven = append(unproven, o.ID)
		}
		if !o.Unlisted && !listed[o.ID] {
			closure.Remaining, listed[o.ID] = append(closure.Remaining, o.ID), true
		}
	}

	switch {
	case stop != nil && stop.Status != "" && stop.Status.Outranks(StatusCompleted):
		closure.Outcome = *stop
	case len(unproven) > 0 || len(obligations) == 0:
		closure.Outcome = Outcome{StatusUnknown, CodeUnproven, "nothing stopped the task, and yet this is not proven: " + ClipText(strings.Join(unproven, ", "), 1000)}
	case waived:
		closure.Outcome = Outcome{Status: StatusAcceptedPartial, Message: "the rest is proven, but a person dropped a step or vouched for one that could not be read back"}
	case !substantial:
		closure.Outcome = Outcome{StatusCompleted, CodeNothingToDo, "no write had an effect, and no check ran"}
	default:
		closure.Status = StatusCompleted
	}
	return closure
}
