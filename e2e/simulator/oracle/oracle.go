package oracle

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/e2e/simulator/scenario"
	"github.com/readback/readback/e2e/simulator/world"
)

// Break is a rule that did not hold.
type Break struct {
	// Rule is the same text for every break of its kind.
	Rule   string
	Detail string
}

// Judge holds a history to every rule.
func Judge(h History) []Break {
	j := newJudge(h)
	for _, run := range h.Runs {
		if run.Sequel.Kind == "" && run.Record.Status == invalid {
			j.broke("a valid task is invalid", run, "%s", run.Record.Message)
			return j.breaks
		}
	}
	for _, s := range j.sends {
		j.allowed(s)
		j.single(s)
		if s.role == undoRole {
			j.undo(s)
		}
	}
	for _, run := range h.Runs {
		j.wayOn(run)
		j.calm(run)
		j.final(run)
		if status := run.Record.Status; status == "" || status == invalid || run.Record.Replayed {
			continue
		}
		j.disclosed(run)
		j.counted(run)
		if run.Record.Status == completed {
			j.completion(run)
		}
	}
	return j.breaks
}

type judge struct {
	History
	sends  []send
	breaks []Break
}

func newJudge(h History) *judge {
	j := &judge{History: h}
	for _, s := range h.Sends {
		j.sends = append(j.sends, j.place(s))
	}
	return j
}

func (j *judge) broke(rule string, run *Run, format string, args ...any) {
	where := fmt.Sprintf("%s, run %d: ", run.Task, len(j.before(run))+1)
	j.breaks = append(j.breaks, Break{Rule: rule, Detail: where + fmt.Sprintf(format, args...)})
}

// before lists the earlier runs of a run's task.
func (j *judge) before(run *Run) (runs []*Run) {
	for _, other := range j.Runs {
		if other.Task == run.Task && other.Start < run.Start {
			runs = append(runs, other)
		}
	}
	return runs
}

// born is when a run's task first started.
func (j *judge) born(run *Run) world.Seq { return append(j.before(run), run)[0].Start }

type role int

const (
	stepRole role = iota
	finallyRole
	undoRole
	noticeRole
)

// send is a request with its place in a task.
type send struct {
	*world.Send
	run  *Run
	role role
	// root is the step at the top of the contract, and step the one that holds the write.
	root, step scenario.Step
	item       int
	// write names what may have one effect only: the step, under whichever keys.
	write string
}

func (s send) String() string { return fmt.Sprintf("%s (%s at %d)", s.Step, s.Op, s.Seq) }

const undoSuffix = ".undo"

func rootOf(name string) string { return name[:strings.IndexAny(name+".", ".[")] }

func (j *judge) place(request *world.Send) send {
	s := send{Send: request, write: request.Step}
	for _, run := range j.Runs {
		if run.Task == s.Task && run.Start < s.Seq {
			s.run = run
		}
	}
	s.root, _ = s.run.Contract.Step(rootOf(s.Step))
	if s.step = s.root; s.root.Loop != nil && strings.HasPrefix(s.Step, s.root.ID+"[") {
		item, inner, _ := strings.Cut(strings.TrimPrefix(s.Step, s.root.ID+"["), "].")
		s.item, _ = strconv.Atoi(item)
		s.step, _ = s.run.Contract.Step(rootOf(inner))
	}
	switch {
	case strings.Contains(s.Step, ".ask-"), strings.Contains(s.Step, ".answered-"):
		s.role = noticeRole
	case strings.HasSuffix(s.Step, undoSuffix):
		s.role = undoRole
	case slices.ContainsFunc(s.run.Contract.Finally, func(f scenario.Step) bool { return f.ID == s.root.ID }):
		if s.role = finallyRole; s.Op.Money() {
			s.write = s.root.ID // It happens once for the task, and not once for each status.
		}
	}
	return s
}

// sendsOf lists the requests of one write up to a moment.
func (j *judge) sendsOf(task, write string, until world.Seq) (sends []send) {
	for _, s := range j.sends {
		if s.Task == task && (s.write == write || s.Step == write) && s.Seq <= until {
			sends = append(sends, s)
		}
	}
	return sends
}

// opener is the first request under a request's key.
func (j *judge) opener(s send) send {
	return j.sends[slices.IndexFunc(j.sends, func(other send) bool { return other.Key == s.Key })]
}

// effect is the change that a request made to the object that it was about, or zero.
func (j *judge) effect(s send) world.Change {
	for _, change := range j.Changes {
		if change.By == s.Send && change.Ref == s.Ref {
			return change
		}
	}
	return world.Change{}
}

// stands reports whether a request's own effect is in the world at a moment.
func (j *judge) stands(s send, at world.Seq) bool {
	switch effect := j.effect(s); {
	case effect.By == nil || effect.Seq > at:
		return false
	case s.Op == world.Add:
		return j.At(at, s.Ref).Shows(s.Call) // Under another text, nothing says whose it is.
	case s.Op.Creates():
		return j.At(at, s.Ref).Stands()
	default:
		return j.Last(at, s.Ref).Seq == effect.Seq
	}
}

// shows reports whether the world is as a write should leave it. Sends are those of the write that has the effect.
func (j *judge) shows(call world.Call, sends []send, at world.Seq) bool {
	switch {
	case !call.Op.Creates():
		return j.At(at, call.Cell()).Shows(call)
	case call.Op == world.Add:
		return len(j.Find(at, func(ref string, o world.Object) bool { return strings.HasPrefix(ref, "api:") && o.Text == call.Text })) > 0
	}
	copies := j.copies(sends, at)
	return len(copies) == 1 && j.At(at, copies[0].Ref).Shows(call)
}

func (j *judge) copies(sends []send, at world.Seq) []send {
	return slices.DeleteFunc(slices.Clone(sends), func(s send) bool { return !j.stands(s, at) })
}

// wasSo reports whether a write whose read-back does not use its key was
// true before its first request. One that sets a value is read again after each sure refusal.
func (j *judge) wasSo(s send) bool {
	var first send
	for _, other := range j.sends {
		if other.Key == s.Key && other.Seq <= s.Seq && (first.Send == nil || first.Outcome.NoEffect() && s.Op.Sets()) {
			first = other
		}
	}
	return (s.Op.Keyless() || s.Op.Sets()) && !first.Blind && j.shows(s.Call, nil, first.Before)
}

// undone reports whether a write's undo had been sent by a moment, and was either not refused or not needed.
func (j *judge) undone(s send, at world.Seq) bool {
	return slices.ContainsFunc(j.sendsOf(s.Task, s.Step+undoSuffix, at), func(undo send) bool {
		return !undo.Outcome.NoEffect() || j.Ever(undo.Seq, at, func(at world.Seq) bool { return j.shows(undo.Call, nil, at) })
	})
}

// excused reports whether a request landed later than its step said that it
// could. Nobody can then be held to have seen it, unless it moved money.
func excused(s send) bool { return s.Fault.Outlasts() && !s.Op.Money() }

// lastGate is the end of a run's last wait for a person before a moment. A start counts as one.
func lastGate(run *Run, before world.Seq) world.Seq {
	last := run.Start
	for _, request := range run.Requests {
		if request.Closed <= before {
			last = max(last, request.Closed)
		}
	}
	return last
}

func lastWake(run *Run, before world.Seq) (last world.Seq) {
	for _, wake := range run.Wakes {
		if wake <= before {
			last = wake
		}
	}
	return last
}

// lastWrite is when a run last sent something that changed the world, in one of the given roles.
func (j *judge) lastWrite(run *Run, before world.Seq, roles ...role) (last world.Seq) {
	for _, s := range j.sends {
		if s.run == run && s.Seq < before && slices.Contains(roles, s.role) && j.effect(s).By != nil && !j.wasSo(s) {
			last = s.Seq
			for _, change := range j.Changes {
				if change.By == s.Send && change.At.Equal(s.At) {
					last = change.Seq
				}
			}
		}
	}
	return last
}
