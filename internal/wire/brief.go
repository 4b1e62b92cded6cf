package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/readback/readback/task"
)

// Every write leaves two inputs and a state in the history. Their brief forms
// omit what the activity knows already, and what is as it usually is.

// OfTask is an input whose brief form does not name its task.
type OfTask interface{ BelongTo(taskID string) }

// BelongTo implements [OfTask].
func (in *WriteInput) BelongTo(taskID string) { keyOfTask(&in.Key, taskID) }

// BelongTo implements [OfTask].
func (in *VerifyInput) BelongTo(taskID string) { keyOfTask(&in.Key, taskID) }

// BelongTo implements [OfTask].
func (p *Parts[In]) BelongTo(taskID string) {
	for i := range p.Parts {
		if part, ok := any(&p.Parts[i]).(OfTask); ok {
			part.BelongTo(taskID)
		}
	}
}

func keyOfTask(key *task.Key, taskID string) {
	if key.Task == "" {
		key.Task = taskID
	}
}

// briefKey is written as <step>/<index>, and read as that or as a whole key. A
// worker of engine 1 cannot read it, and so leaves the activity to one that can.
type briefKey struct {
	task.Key
	brief bool
}

func (k briefKey) MarshalJSON() ([]byte, error) {
	if !k.brief {
		return json.Marshal(k.Key)
	}
	return json.Marshal(k.Step + "/" + strconv.Itoa(k.Index))
}

func (k *briefKey) UnmarshalJSON(data []byte) (err error) {
	if k.brief = data[0] == '"'; !k.brief {
		return json.Unmarshal(data, &k.Key)
	}
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	slash := strings.LastIndex(text, "/")
	if k.Index, err = strconv.Atoi(text[slash+1:]); err != nil || slash < 0 {
		return fmt.Errorf("key %q is not <step>/<index>", text)
	}
	k.Step = text[:slash]
	return nil
}

// These two have the inputs' fields without their methods.
type (
	writeFields  WriteInput
	verifyFields VerifyInput
)

// writeJSON is a [WriteInput] in which nil stands for the usual value.
type writeJSON struct {
	writeFields
	Key     briefKey       `json:"key"`
	Send    *int           `json:"send,omitempty"`
	Basis   *task.Basis    `json:"basis,omitempty"`
	Role    *Role          `json:"role,omitempty"`
	Timeout *task.Duration `json:"timeout,omitempty"`
	Settle  *task.Duration `json:"settle,omitempty"`
	Scope   *task.Scope    `json:"scope,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (in WriteInput) MarshalJSON() ([]byte, error) {
	out := writeJSON{
		writeFields: writeFields(in), Key: briefKey{in.Key, in.Brief},
		Send: &in.Send, Basis: &in.Basis, Role: &in.Role, Timeout: &in.Timeout, Settle: &in.Settle, Scope: &in.Scope,
	}
	if in.Brief {
		out.RunLedger, out.Send = in.briefly(), unusual(in.Send, 1)
		out.Basis, out.Role = unusual(in.Basis, task.BasisNoEffect), unusual(in.Role, RoleStep)
		out.Timeout, out.Settle = unusual(in.Timeout, task.Duration(task.DefaultTimeout)), unusual(in.Settle, task.Duration(task.DefaultSettle))
		if holdsOnlyItsTask(in.Scope) {
			out.Scope = nil
		}
	}
	return plainJSON(out), nil
}

// UnmarshalJSON implements [json.Unmarshaler]. A brief scope comes back without its Task, which the ledger has.
func (in *WriteInput) UnmarshalJSON(data []byte) error {
	var got writeJSON
	if err := json.Unmarshal(data, &got); err != nil {
		return err
	}
	*in = WriteInput(got.writeFields)
	in.Key, in.Brief, in.Send = got.Key.Key, got.Key.brief, orUsual(got.Send, 1)
	in.Basis, in.Role = orUsual(got.Basis, task.BasisNoEffect), orUsual(got.Role, RoleStep)
	in.Timeout, in.Settle = orUsual(got.Timeout, task.Duration(task.DefaultTimeout)), orUsual(got.Settle, task.Duration(task.DefaultSettle))
	in.Scope = orUsual(got.Scope, task.Scope{CheckAmounts: in.Brief})
	return nil
}

func holdsOnlyItsTask(scope task.Scope) bool {
	if len(scope.Inputs)+len(scope.Steps) > 0 {
		return false
	}
	scope.Inputs, scope.Steps = nil, nil
	return reflect.DeepEqual(scope, task.Scope{Task: task.Facts{ID: scope.Task.ID, StartedAt: scope.Task.StartedAt}, CheckAmounts: true})
}

func unusual[T comparable](value, usual T) *T {
	if value == usual {
		return nil
	}
	return &value
}

func orUsual[T any](value *T, usual T) T {
	if value == nil {
		return usual
	}
	return *value
}

type verifyJSON struct {
	verifyFields
	Key  briefKey `json:"key"`
	Send *int     `json:"send,omitempty"`
}

// usualSend is what an input that names no send stands for.
func (in VerifyInput) usualSend() int {
	if in.Brief {
		return 1
	}
	return 0
}

// MarshalJSON implements [json.Marshaler].
func (in VerifyInput) MarshalJSON() ([]byte, error) {
	if in.Brief {
		in.RunLedger = in.briefly()
	}
	return plainJSON(verifyJSON{verifyFields(in), briefKey{in.Key, in.Brief}, unusual(in.Send, in.usualSend())}), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (in *VerifyInput) UnmarshalJSON(data []byte) error {
	var got verifyJSON
	err := json.Unmarshal(data, &got)
	*in = VerifyInput(got.verifyFields)
	in.Key, in.Brief = got.Key.Key, got.Key.brief
	in.Send = orUsual(got.Send, in.usualSend())
	return err
}

// briefly keeps as much of the ledger's random ID as tells it from any other: 40 bits.
func (l RunLedger) briefly() RunLedger {
	l.Ledger = l.Ledger[:min(len(l.Ledger), 8)]
	return l
}

// firstTry is the tally of a write that was accepted when it was first sent.
var firstTry = task.Tally{Claims: 1, Sends: 1, Attempts: 1, Accepted: true, Last: task.Reply{Class: task.ReplyAccepted}}

// Usual is what the matches of one operation have in common. A run is told it once, in [Begun].
type Usual struct {
	Traits   task.Traits `json:"traits,omitzero"`
	Expected task.Value  `json:"expected,omitzero"`
}

// Briefly puts FirstTry in the place of all that it implies, unless [State.InFull] could not undo that.
func (s State) Briefly(usual Usual) State {
	brief := s
	brief.FirstTry, brief.Attempts, brief.Proven, brief.Stands = true, 0, false, false
	brief.Tally = task.Tally{Last: unlessUsual(s.Tally.Last, firstTry.Last)}
	brief.Traits, brief.Finding.Expected = unlessUsual(s.Traits, usual.Traits), unlessUsual(s.Finding.Expected, usual.Expected)
	if s.Tally.Last.Class != task.ReplyAccepted || !reflect.DeepEqual(brief.InFull(usual), s) {
		return s
	}
	return brief
}

// InFull undoes [State.Briefly].
func (s State) InFull(usual Usual) State {
	if s.FirstTry {
		last := cmp.Or(s.Tally.Last, firstTry.Last)
		s.Tally, s.FirstTry, s.Attempts, s.Proven, s.Stands = firstTry, false, 1, true, true
		s.Tally.Last, s.Traits, s.Finding.Expected = last, cmp.Or(s.Traits, usual.Traits), cmp.Or(s.Finding.Expected, usual.Expected)
	}
	return s
}

func unlessUsual[T comparable](value, usual T) T {
	if value == usual {
		return *new(T)
	}
	return value
}
