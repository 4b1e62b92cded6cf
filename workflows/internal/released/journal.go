package released

import (
	"cmp"
	"slices"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// journal holds what the record is made from. Its size is bounded however long
// the task is; the ledger has the rest.
type journal struct {
	Entries []*entry `json:"entries,omitempty"`
	// Size is that of the finished entries, and Omitted counts those that did not fit.
	Size    int `json:"size,omitempty"`
	Omitted int `json:"omitted,omitempty"`
	// Last is the latest write that matched. Failed names the latest step that stopped.
	Last   task.StepRecord `json:"last,omitzero"`
	Failed string          `json:"failed,omitempty"`

	Notes     []task.Note     `json:"notes,omitempty"`
	Approvals []task.Approval `json:"approvals,omitempty"`
}

// The bounds on a journal. Stopped steps get room beyond that of proven ones.
const (
	maxProvenBytes  = 256 << 10
	maxJournalBytes = 448 << 10
	maxApprovals    = 100
	maxNote         = 500
)

// entry is one step in the journal.
type entry struct {
	task.StepRecord
	Role wire.Role `json:"role,omitempty"`
	// Stands means that the write has an effect, or may.
	Stands bool `json:"stands,omitempty"`
	// Evidence marks a read that was held to an expectation.
	Evidence bool `json:"evidence,omitempty"`
	// Size is what the entry adds to the journal's. Seen means that Omitted counts it already.
	Size int  `json:"size,omitempty"`
	Seen bool `json:"seen,omitempty"`
}

// find returns nil for a step that has no entry. Most look-ups are of the latest ones.
func (j *journal) find(name string) *entry {
	for i := len(j.Entries) - 1; i >= 0; i-- {
		if j.Entries[i].ID == name {
			return j.Entries[i]
		}
	}
	return nil
}

// open gives a step a running entry.
func (j *journal) open(name string, step task.Step, role wire.Role) {
	j.reopen(name, step, role, false)
}

// reopen is open for a step that may have been seen, and omitted, earlier in this run.
func (j *journal) reopen(name string, step task.Step, role wire.Role, seen bool) {
	if j.find(name) == nil {
		record := task.StepRecord{ID: name, Kind: step.Kind(), Operation: cmp.Or(step.Action, step.Read), Diff: []task.Difference{}}
		j.Entries = append(j.Entries, &entry{StepRecord: record, Seen: seen})
	}
	j.change(name, func(e *entry) { e.Role, e.State, e.Code, e.Message = role, task.StepRunning, "", "" })
}

// change edits a step's entry if it has one, and drops a finished one that does not fit.
func (j *journal) change(name string, edit func(*entry)) {
	e := j.find(name)
	if e == nil {
		return
	}
	edit(e)
	j.Size -= e.Size
	e.Size = 0
	if e.State == task.StepRunning || e.State == task.StepWaiting {
		return
	}
	e.Size = e.weight()
	room := maxProvenBytes
	if e.State == task.StepStopped || e.Kind != task.KindWrite && wire.Item(name) == "" {
		room = maxJournalBytes
	}
	// A step that ends the task has no successor, so keeping it costs little.
	if j.Size+e.Size <= room || e.State == task.StepStopped && wire.Item(name) == "" {
		j.Size += e.Size
		return
	}
	j.Entries = slices.DeleteFunc(j.Entries, func(other *entry) bool { return other == e })
	if !e.Seen {
		j.Omitted++
	}
}

// mark makes a write the latest that matched.
func (j *journal) mark(name string) {
	if e := j.find(name); e != nil {
		j.Last = e.StepRecord
	}
}

func (j *journal) decided(approval task.Approval) {
	j.Approvals = append(j.Approvals[max(len(j.Approvals)-maxApprovals+1, 0):], approval)
}

// inherit takes over what an earlier run's record says. Its notes leave room for new ones.
func (j *journal) inherit(earlier task.Record) {
	j.Notes, j.Approvals = earlier.Notes[max(len(earlier.Notes)-task.MaxNotes/2, 0):], earlier.Approvals
	for _, step := range earlier.Steps {
		j.Entries = append(j.Entries, &entry{StepRecord: step, Evidence: step.Kind == task.KindRead && !step.Expected.IsZero()})
		j.change(step.ID, func(e *entry) {
			if e.State == task.StepRunning || e.State == task.StepWaiting {
				e.State = task.StepStopped
			}
		})
		if step.IdempotencyKey == string(earlier.IdempotencyKey) && step.Verification == task.VerdictMatched {
			j.mark(step.ID)
		}
	}
}

// weight is about what the entry adds to a record, in bytes.
func (e *entry) weight() int {
	const fieldNames = 300
	size := fieldNames + 2*len(e.ID) + len(e.IdempotencyKey) + 3*len(e.ResultRef) + len(e.Message) + e.Expected.Size() + e.Observed.Size() + e.Output.Size()
	if len(e.Diff)+len(e.Copies) > 0 || e.Model != "" {
		size = max(size, task.ValueOf(e.StepRecord).Size())
	}
	return size
}

// show enters what a read found.
func (e *entry) show(f task.Finding, hide []string) {
	f = wire.Shown(f, hide)
	e.Verification, e.ResultRef, e.Version, e.VerifiedAt = f.Verdict, f.Ref, f.Version, f.At
	e.Expected, e.Observed, e.Diff, e.Copies = f.Expected, f.Observed, f.Diff, f.Copies
}

// showSend enters a request that has not been read back yet.
func (e *entry) showSend(key task.Key, reply task.Reply) {
	if reply.Class != task.ReplyVoid {
		e.IdempotencyKey, e.Reply, e.Verification, e.Stands = key.String(), cmp.Or(reply.Class, task.ReplyUnknown), "", e.Stands || !reply.Class.NoEffect()
		e.Sends++
	}
}

// showWrite enters what the ledger holds about a write.
func (e *entry) showWrite(key task.Key, state wire.State, hide []string) {
	last := state.Tally.Last
	e.show(state.Finding, hide)
	e.IdempotencyKey, e.Sends, e.AdoptedFrom, e.Stands = key.String(), state.Tally.Sends, state.AdoptedFrom, state.Stands
	e.Reply, e.Code, e.Message, e.RequestRef = last.Class, task.Code(last.Code), last.Message, last.RequestRef
	e.Version = cmp.Or(e.Version, last.Version)
	if state.Stands {
		e.ResultRef = cmp.Or(e.ResultRef, last.Ref)
	}
	if state.Resolution != nil {
		e.ResultRef = cmp.Or(e.ResultRef, state.Resolution.Ref)
	}
}
