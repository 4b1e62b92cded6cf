package wire

import (
	"slices"
	"strings"

	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
)

// A write's ground is the reads that it rests on: those behind its arguments
// and its if, and the earlier ones that have an expect.
var (
	// NoteGround makes those of the reads again that the task has written since, before a wait.
	// What differs after the wait is then not the task's own doing.
	NoteGround = Activity[GroundInput, Ground]{"NoteGround"}
	// CheckGround makes the reads again after the wait, and compares.
	CheckGround = Activity[GroundInput, Ground]{"CheckGround"}
)

// GroundInput is the input of [NoteGround] and [CheckGround]. The steps come from the ledger's contract.
type GroundInput struct {
	RunLedger
	// Step names the write, or the loop whose writes are meant.
	Step string `json:"step"`
	// Reads names the read steps, in order.
	Reads []string   `json:"reads"`
	Scope expr.Scope `json:"scope,omitzero"`
	// OnlyKept passes over the reads that this run has made itself.
	OnlyKept bool `json:"only_kept,omitempty"`
}

// Ground is the result of [NoteGround] and [CheckGround]. If it names no Read, the write may go on.
type Ground struct {
	// Read names the read that the rest is about.
	Read string `json:"read,omitempty"`
	// Unread is its finding, if it could not be made.
	Unread *task.Finding `json:"unread,omitempty"`
	// Changed says what differs. GoBack means that nothing has been written since, so the task may decide again from Read.
	Changed string `json:"changed,omitempty"`
	GoBack  bool   `json:"go_back,omitempty"`
	// Noted has, by step, what [NoteGround] has just stored and is small enough. A ledger that loses it can then be told again.
	Noted map[string]task.Finding `json:"noted,omitempty"`
}

// StepsAfter gives the steps whose ground is checked with that of the named one: those that follow it
// in a contract's list, or within its item. An agent's write has none, since the task cannot go back from there.
func StepsAfter(list []task.Step, name string) []task.Step {
	id := name
	if item := Item(name); item != "" {
		loop := slices.IndexFunc(list, func(s task.Step) bool { return s.ID == Root(name) })
		list, id = list[loop].Steps, strings.TrimPrefix(name, item+".")
	}
	if at := slices.IndexFunc(list, func(s task.Step) bool { return s.ID == id }); at >= 0 {
		return list[at+1:]
	}
	return nil
}
