package task_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/readback/readback/task"
)

func TestCloseCompletesOnlyWhenEveryObligationIsMet(t *testing.T) {
	t.Parallel()
	wrote := task.Obligation{ID: "write", Standing: task.StandingMet, Evidence: "file:a", Substantial: true}
	skipped := task.Obligation{ID: "maybe", Standing: task.StandingSkipped}
	forgotten, waived := task.Obligation{ID: "forgotten"}, task.Obligation{ID: "dropped", Standing: task.StandingWaived}
	failed := &task.Outcome{Status: task.StatusFailed, Code: task.CodeCheckFailed}

	for name, c := range map[string]struct {
		obligations []task.Obligation
		stop        *task.Outcome
		status      task.Status
		code        task.Code
		remaining   []string
	}{
		"all met":                {[]task.Obligation{wrote, skipped}, nil, task.StatusCompleted, "", nil},
		"all skipped":            {[]task.Obligation{skipped}, nil, task.StatusCompleted, task.CodeNothingToDo, nil},
		"none at all":            {nil, nil, task.StatusUnknown, task.CodeUnproven, nil},
		"one forgotten":          {[]task.Obligation{wrote, forgotten}, nil, task.StatusUnknown, task.CodeUnproven, []string{"forgotten"}},
		"a gate forgotten":       {[]task.Obligation{wrote, {ID: "confirm", Unlisted: true}}, nil, task.StatusUnknown, task.CodeUnproven, nil},
		"a standing of no kind":  {[]task.Obligation{{ID: "odd", Standing: "done"}}, nil, task.StatusUnknown, task.CodeUnproven, []string{"odd"}},
		"one waived":             {[]task.Obligation{wrote, waived}, nil, task.StatusAcceptedPartial, "", []string{"dropped"}},
		"waived and forgotten":   {[]task.Obligation{waived, forgotten}, nil, task.StatusUnknown, task.CodeUnproven, []string{"dropped", "forgotten"}},
		"stopped with all met":   {[]task.Obligation{wrote}, failed, task.StatusFailed, task.CodeCheckFailed, nil},
		"told that it completed": {[]task.Obligation{forgotten}, &task.Outcome{Status: task.StatusCompleted}, task.StatusUnknown, task.CodeUnproven, []string{"forgotten"}},
	} {
		closure := task.Close(c.obligations, c.stop)
		assert.Equal(t, c.status, closure.Status, name)
		assert.Equal(t, c.code, closure.Code, name)
		assert.Equal(t, append([]string{}, c.remaining...), closure.Remaining, name)
	}
	assert.Equal(t, []string{"file:a"}, task.Close([]task.Obligation{wrote, skipped, wrote}, nil).Evidence)
}

func TestWhatAMatchIsWorth(t *testing.T) {
	t.Parallel()
	typed, sets, creates := task.Traits{Sets: true}, task.Traits{Sets: true, Generic: true}, task.Traits{Generic: true}
	accepted, lost, refused := task.Reply{Class: task.ReplyAccepted}, task.Reply{Class: task.ReplyUnknown}, task.Reply{Class: task.ReplyRejected}
	for name, c := range map[string]struct {
		traits task.Traits
		reply  task.Reply
		before bool
		want   task.Credit
	}{
		"it was not so before":          {creates, lost, false, task.CreditEffect},
		"a failed command that did it":  {creates, task.Reply{Class: task.ReplyUnknown, Failed: true}, false, task.CreditEffect},
		"a typed value that was there":  {typed, accepted, true, task.CreditAlreadySo},
		"a value that was there":        {sets, lost, true, task.CreditAlreadySo},
		"an accepted create":            {creates, accepted, true, task.CreditAssumed},
		"a lost create":                 {creates, lost, true, task.CreditNone},
		"a throttled create":            {creates, task.Reply{Class: task.ReplyThrottled}, true, task.CreditNone},
		"a refused create":              {creates, refused, false, task.CreditNone},
		"a refused generic value":       {sets, refused, true, task.CreditNone},
		"a failed command":              {creates, task.Reply{Class: task.ReplyUnknown, Failed: true}, true, task.CreditNone},
		"404 to a delete":               {sets, task.Reply{Class: task.ReplyRejected, AlreadySo: true}, true, task.CreditAlreadySo},
		"a typed refusal":               {typed, refused, true, task.CreditAlreadySo},
		"a typed write without access":  {typed, task.Reply{Class: task.ReplyRejected, Denied: true}, true, task.CreditNone},
		"somebody else's equal version": {typed, task.Reply{Class: task.ReplyConflict}, false, task.CreditNone},
	} {
		match := task.Match{Traits: c.traits, Tally: task.TallyOf([]task.Send{{Number: 1, Reply: c.reply}}), MatchedBefore: c.before}
		assert.Equal(t, c.want, match.Credit(), name)
		match.Identifying = true
		assert.Equal(t, task.CreditEffect, match.Credit(), "%s, found by its key", name)
	}
}

func TestWhichChangesLetATaskComplete(t *testing.T) {
	t.Parallel()
	other, gone, money := task.Finding{Verdict: task.VerdictMismatch}, task.Finding{Verdict: task.VerdictAbsent}, task.Traits{Money: true}
	for name, c := range map[string]struct {
		change task.Change
		want   bool
	}{
		"another value":              {task.Change{Finding: other, WritesAreEndpoint: true}, true},
		"another value after a gate": {task.Change{Finding: other, AfterPerson: true}, false},
		"gone, with checks":          {task.Change{Finding: gone}, true},
		"gone, with no checks":       {task.Change{Finding: gone, WritesAreEndpoint: true}, false},
		"gone by the task's doing":   {task.Change{Finding: gone, WritesAreEndpoint: true, AfterPerson: true, Explained: true}, true},
		"money with another value":   {task.Change{Finding: other, Traits: money}, false},
		"money that failed":          {task.Change{Finding: task.Finding{Verdict: task.VerdictMismatch, Void: true}, Explained: true}, false},
		"a second copy":              {task.Change{Finding: task.Finding{Verdict: task.VerdictDuplicate}, Explained: true}, false},
		"unreadable":                 {task.Change{Finding: task.Finding{Verdict: task.VerdictUnreadable}, Explained: true}, false},
	} {
		assert.Equal(t, c.want, c.change.Allowed(), name)
	}
}

func TestWhichBudgetsAreLooser(t *testing.T) {
	t.Parallel()
	old := task.Budget{Time: 10, Money: map[string]int64{"usd": 30}, ModelBudget: task.ModelBudget{Tokens: 5, Privacy: task.PrivacyBudget{Records: new(int64(0))}}}
	assert.Empty(t, old.Loosens(old))
	assert.Empty(t, old.Loosens(task.Budget{}), "setting bounds is no raise")
	assert.Equal(t, []string{"time", "money", "tokens", "privacy.records"}, task.Budget{}.Loosens(old))
	raised := old.With(task.Budget{Time: 9, Attempts: 4, Money: map[string]int64{"usd": 31, "eur": 1}, ModelBudget: task.ModelBudget{Turns: task.DefaultTurns + 1}})
	assert.Equal(t, []string{"attempts", "money.eur", "money.usd", "turns"}, raised.Loosens(old))
}
