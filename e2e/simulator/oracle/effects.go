package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/readback/readback/e2e/simulator/scenario"
	"github.com/readback/readback/e2e/simulator/world"
)

// single holds a request to being the only one with an effect, in its write and under its once keys.
func (j *judge) single(s send) {
	kind := "a write has two effects"
	if s.Op.Money() {
		kind = "money moved twice"
	}
	effect := j.effect(s)
	for _, other := range j.sends {
		same := other.Task == s.Task && other.write == s.write
		switch {
		case other.Send == s.Send || excused(s) || excused(other):
		case same && s.Op.Creates() && j.stands(s, effect.Seq) && j.stands(other, effect.Seq):
			j.broke(kind, s.run, "%s and %s", other, s)
		case !same && j.opener(s).Send == s.Send && j.shareOnce(s, other) && j.surelyStands(other, s.Seq):
			j.broke(kind+" under one once", s.run, "%s of %s, and %s", other, other.Task, s)
		}
	}
}

// onces lists the once keys of a write, each with its connection.
func (j *judge) onces(call world.Call, own string) (keys []string) {
	if own != "" {
		keys = append(keys, call.Op.Connection()+" "+own)
	}
	for _, rule := range j.Scenario.Policy {
		if rule.Once && applies(rule, call) {
			keys = append(keys, call.Op.Plain().Connection()+" policy:"+call.Name) // A rule holds for every connection to one account.
		}
	}
	return keys
}

func (j *judge) oncesOf(s send) []string {
	switch {
	case s.role == noticeRole || s.role == undoRole:
		return nil
	case s.step.Write == nil:
		return j.onces(s.Call, "")
	default:
		return j.onces(s.Call, s.step.Write.For(s.item).Once)
	}
}

func (j *judge) shareOnce(a, b send) bool { return overlap(j.oncesOf(a), j.oncesOf(b)) }

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(key string) bool { return slices.Contains(b, key) })
}

// disclosed holds an ending to listing every effect that stands, or that is yet to land.
func (j *judge) disclosed(run *Run) {
	listed := map[string]bool{}
	for _, effect := range run.Record.Effects {
		listed[effect.Step], listed[rootOf(effect.Step)+"[]"] = true, true
	}
	for _, s := range j.sends {
		if s.Task != run.Task || s.Seq > run.End || s.role == noticeRole || listed[s.Step] || s.role == finallyRole && listed[s.write+"[]"] {
			continue
		}
		if j.surelyStands(s, max(run.End, j.effect(s).Seq)) {
			j.broke("an ending hides an effect", run, "%s, in a task that is %s", s, run.Record.Status)
		}
	}
}

// counted holds a loop to not counting as done what a person dropped.
func (j *judge) counted(run *Run) {
	for _, step := range run.Contract.Steps {
		if step.Loop == nil {
			continue
		}
		whole := step.Loop.Items
		for item := 1; item <= step.Loop.Items; item++ {
			if slices.ContainsFunc(run.Record.Steps, func(e Entry) bool {
				return e.State == "dropped" && strings.HasPrefix(e.ID, fmt.Sprintf("%s[%d]", step.ID, item))
			}) {
				whole--
			}
		}
		if entry := run.Record.Entry(step.ID); entry.State == done && entry.Items.Done > whole {
			j.broke("a loop counts a dropped item as done", run, "%s has %d done, of %d that are whole", step.ID, entry.Items.Done, whole)
		}
	}
}

// undo holds the first request of an undo to taking back the task's own effect, as it left it.
func (j *judge) undo(s send) {
	if j.opener(s).Send != s.Send {
		return
	}
	name := strings.TrimSuffix(s.Step, undoSuffix)
	sends := j.sendsOf(s.Task, name, s.Seq)
	if !slices.ContainsFunc(sends, func(own send) bool { return !own.Outcome.NoEffect() }) {
		j.broke("undid what the task never did", s.run, "%s", s)
		return
	}
	last := sends[len(sends)-1]
	from := max(lastGate(s.run, s.Ordered), lastWake(s.run, s.Ordered), j.lastWrite(s.run, s.Seq, stepRole, undoRole))
	switch {
	case !s.run.Contract.Undo:
		j.broke("undid without on_failure: undo", s.run, "%s", s)
	case j.wasSo(last):
		j.broke("undid what was already so", s.run, "%s", s)
	case !j.Ever(from, s.Seq, func(at world.Seq) bool { return j.shows(last.Call, sends, at) || j.asLeft(last, at) }):
		j.broke("undid an effect that has changed", s.run, "%s", s)
	}
	for _, run := range j.Runs {
		if run.Record.Status == completed && run.End < s.Seq && slices.ContainsFunc(run.Record.Steps, func(e Entry) bool {
			return strings.HasPrefix(e.AdoptedFrom, s.Task+"/"+name+"/")
		}) {
			j.broke("undid an effect that another task completed on", s.run, "%s, adopted by %s", s, run.Task)
		}
	}
}

// asLeft reports whether each field of a write's cell is either as the write
// left it, or as its own task has made it since.
func (j *judge) asLeft(s send, at world.Seq) bool {
	if s.Op.Creates() {
		return !s.Op.Money() && j.couldBeOwn(s, j.Last(at, s.Ref).Seq, at)
	}
	own := func(field func(world.Object) int) bool {
		left := -1
		for _, change := range j.Changes {
			mine := change.By != nil && change.By.Task == s.Task || j.couldBeOwn(s, change.Seq, at)
			if mine && change.Ref == s.Cell() && s.Seq < change.Seq && change.Seq <= at && field(change.Object) != field(j.At(change.Seq-1, change.Ref)) {
				left = field(change.Object)
			}
		}
		return field(j.At(at, s.Cell())) == left
	}
	exists := func(o world.Object) int { return map[bool]int{true: 1}[o.Exists] }
	cell := j.At(at, s.Cell())
	if s.Op.Removes() || !cell.Exists {
		return own(exists)
	}
	return (s.A == 0 || cell.A == s.A || own(func(o world.Object) int { return o.A })) && (s.B == 0 || cell.B == s.B || own(func(o world.Object) int { return o.B }))
}

// couldBeOwn reports whether nobody can tell a change to a write from the work of
// a later one on its connection: one of the two does not say what it touches,
// and the task did not start to wait between the later one's landing and the change.
func (j *judge) couldBeOwn(s send, change, at world.Seq) bool {
	return slices.ContainsFunc(j.sends, func(later send) bool {
		landed := j.seemsToLand(later)
		return later.Task == s.Task && later.Step != s.Step && later.Seq > s.Seq && later.Seq <= at && !later.Outcome.NoEffect() &&
			later.Op.Connection() == s.Op.Connection() && (later.Op.Untargeted() || s.Op.Untargeted() && later.Op.Sets()) &&
			!slices.ContainsFunc(later.run.Sleeps, func(sleep world.Seq) bool { return landed < sleep && sleep < change })
	})
}

// seemsToLand is when a request had its effect. For one that had none, it is when
// somebody else set the same value, which no read can tell from a late commit.
func (j *judge) seemsToLand(s send) world.Seq {
	if effect := j.effect(s); effect.By != nil || s.Op.Creates() || j.At(s.Seq, s.Cell()).Shows(s.Call) {
		return max(s.Seq, effect.Seq)
	}
	for _, change := range j.Changes {
		if change.Seq > s.Seq && change.Ref == s.Cell() && change.Object.Shows(s.Call) {
			return change.Seq
		}
	}
	return s.Seq
}

// final holds a run to leaving alone what an earlier one completed with.
func (j *judge) final(run *Run) {
	var completion *Run
	for _, earlier := range j.before(run) {
		if earlier.Record.Status == completed && !earlier.Record.Replayed {
			completion = earlier
		}
	}
	acts := slices.ContainsFunc(run.Contract.All(), func(s scenario.Step) bool { return s.Write != nil || s.Agent != nil })
	if run.Record.Status == completed && run.Record.Replayed && (completion == nil || !acts) {
		j.broke("completed, but on an old answer", run, "")
	}
	if completion == nil {
		return
	}
	for _, s := range j.sends {
		if s.run == run && s.role != noticeRole && (run.Record.Replayed || completion.Record.Entry(strings.TrimSuffix(s.Step, undoSuffix)).met()) {
			j.broke("a completion was undone or sent again", run, "%s", s)
		}
	}
	if !acts || !j.unchangedSince(completion, run) {
		return
	}
	switch status := run.Record.Status; {
	case run.Sequel.Kind == scenario.Cron:
		if status == completed && len(run.Record.Effects) > 0 {
			j.broke("completed, but a cron firing did nothing", run, "")
		}
	case status != invalid && status != "" && !run.Record.Replayed:
		j.broke("a completion is not given again", run, "it is %s", status)
	}
}

// unchangedSince reports whether no run after a completion, up to another, has brought other steps or checks.
func (j *judge) unchangedSince(completion, until *Run) bool {
	work := func(run *Run) string {
		return string(scenario.Contract{Steps: run.Contract.Steps, Accept: run.Contract.Accept}.File())
	}
	return !slices.ContainsFunc(append(j.before(until), until), func(run *Run) bool {
		return run.Start > completion.Start && (run == until || run.Record.Status != invalid) && work(run) != work(completion)
	})
}
