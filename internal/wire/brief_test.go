package wire_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// carried gives a value as it comes out of a history, and what the history held.
func carried[T any](t *testing.T, sent T) (got T, held string) {
	t.Helper()
	data, err := json.Marshal(sent)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &got))
	return got, string(data)
}

func usualWrite() wire.WriteInput {
	return wire.WriteInput{
		Key: task.Key{Task: "t", Step: "rows[a/b].pay", Index: 2}, Brief: true, Send: 1, Basis: task.BasisNoEffect,
		Spec: wire.Spec{
			Role: wire.RoleStep, Operation: "bank.pay", Args: task.ValueOf("<1>"),
			Timeout: task.Duration(task.DefaultTimeout), Settle: task.Duration(task.DefaultSettle),
			Scope: task.Scope{Task: task.Facts{ID: "t", StartedAt: time.Unix(1, 0).UTC()}, CheckAmounts: true},
		},
	}
}

func TestABriefWriteLosesOnlyWhatTheLedgerHas(t *testing.T) {
	for name, change := range map[string]func(*wire.WriteInput){
		"as usual":         func(*wire.WriteInput) {},
		"an undo":          func(in *wire.WriteInput) { in.Role = wire.RoleUndo },
		"a resend":         func(in *wire.WriteInput) { in.Send = 2 },
		"no basis":         func(in *wire.WriteInput) { in.Basis = "" },
		"no settle":        func(in *wire.WriteInput) { in.Settle, in.Timeout = 0, task.Duration(time.Second) },
		"an item":          func(in *wire.WriteInput) { in.Scope.Item = task.ValueOf(1) },
		"an input":         func(in *wire.WriteInput) { in.Scope.Inputs = map[string]task.Value{"a": task.ValueOf(1)} },
		"unchecked":        func(in *wire.WriteInput) { in.Scope.CheckAmounts = false },
		"an empty scope":   func(in *wire.WriteInput) { in.Scope = task.Scope{} },
		"engine 1's":       func(in *wire.WriteInput) { in.Brief = false },
		"engine 1's, bare": func(in *wire.WriteInput) { in.Brief, in.Scope, in.Settle = false, task.Scope{}, 0 },
	} {
		sent := usualWrite()
		change(&sent)
		got, _ := carried(t, sent)
		got.BelongTo("t")
		if got.Scope.Task.ID == "" {
			got.Scope.Task = sent.Scope.Task
		}
		assert.Equal(t, sent, got, name)
	}
	_, held := carried(t, usualWrite())
	for _, field := range []string{"send", "basis", "role", "timeout", "settle", "scope"} {
		assert.NotContains(t, held, `"`+field+`"`)
	}
}

func TestEachPartOfABriefInputGetsItsTask(t *testing.T) {
	var sent wire.Parts[wire.VerifyInput]
	for send := range 3 {
		sent.Parts = append(sent.Parts, wire.VerifyInput{Key: usualWrite().Key, Brief: true, Send: send}, wire.VerifyInput{Key: usualWrite().Key, Send: send})
	}
	got, _ := carried(t, sent)
	got.BelongTo("t")
	assert.Equal(t, sent, got)
}

func TestAWorkerOfEngine1CannotMistakeABriefInput(t *testing.T) {
	_, held := carried(t, usualWrite())
	var released struct {
		Key task.Key `json:"key"`
	}
	require.ErrorContains(t, json.Unmarshal([]byte(held), &released), "key")
	require.ErrorContains(t, json.Unmarshal([]byte(`{"key": "7"}`), new(wire.VerifyInput)), "not <step>/<index>")
}

func TestABriefStateLosesNothing(t *testing.T) {
	usual := wire.Usual{Traits: task.Traits{Generic: true}, Expected: task.ValueOf("as usual")}
	for name, c := range map[string]struct {
		change func(*wire.State)
		brief  bool
	}{
		"a first try": {func(*wire.State) {}, true},
		"with a ref":  {func(s *wire.State) { s.Tally.Last.Ref = "bank:1" }, true},
		"sent twice":  {func(s *wire.State) { s.Tally.Sends = 2 }, false},
		"replayed":    {func(s *wire.State) { s.Tally.Last.Class = task.ReplyReplayed }, false},
		"not proven":  {func(s *wire.State) { s.Proven = false }, false},
		"gone":        {func(s *wire.State) { s.Stands = false }, false},
		"a later key": {func(s *wire.State) { s.Attempts = 2 }, false},

		"other traits":      {func(s *wire.State) { s.Traits = task.Traits{Sets: true} }, true},
		"no traits":         {func(s *wire.State) { s.Traits = task.Traits{} }, false},
		"another expect":    {func(s *wire.State) { s.Finding.Expected = task.ValueOf("other") }, true},
		"nothing to expect": {func(s *wire.State) { s.Finding.Expected = task.Value{} }, false},
	} {
		state := wire.State{
			Tally:    task.Tally{Claims: 1, Sends: 1, Attempts: 1, Accepted: true, Last: task.Reply{Class: task.ReplyAccepted}},
			Attempts: 1, Proven: true, Stands: true, Traits: usual.Traits, Finding: task.Finding{Expected: usual.Expected},
		}
		c.change(&state)
		got, held := carried(t, state.Briefly(usual))
		assert.False(t, c.brief && strings.Contains(held, "as usual"), name)
		assert.Equal(t, c.brief, got.FirstTry, name)
		assert.Equal(t, state, got.InFull(usual), name)
	}
}
