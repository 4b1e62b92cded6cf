package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/readback/readback/internal/testkit/testenv/proptest"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/rules"
)

var (
	sentAt = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

	payment = task.Traits{Dedup: task.Duration(23 * time.Hour), Searchable: true, Money: true}
	message = task.Traits{Searchable: true}
	setter  = task.Traits{Sets: true}
	generic = task.Traits{Generic: true}
)

const (
	requestTimeout = 30 * time.Second
	settleTime     = time.Minute
)

// situation is a write whose sends all left at sentAt and were answered at once.
func situation(traits task.Traits, verdict task.Verdict, after time.Duration, replies ...task.ReplyClass) rules.Situation {
	var sends []task.Send
	for i, class := range replies {
		sends = append(sends, task.Send{Number: i + 1, ClaimedAt: sentAt, Deadline: sentAt.Add(requestTimeout), RepliedAt: sentAt, Reply: task.Reply{Class: class}})
	}
	tally := rules.TallyOf(sends)
	return rules.Situation{
		Traits: traits, Tally: tally, Finding: task.Finding{Verdict: verdict, At: sentAt.Add(after)},
		Timeout: requestTimeout, Settle: settleTime, AttemptsLeft: 3 - tally.Attempts, ReadingSince: sentAt,
	}
}

func TestDecide(t *testing.T) {
	t.Parallel()
	const (
		soon, settled, late = time.Second, settleTime, time.Hour

		accepted, replayed, lost      = task.ReplyAccepted, task.ReplyReplayed, task.ReplyUnknown
		rejected, conflict, throttled = task.ReplyRejected, task.ReplyConflict, task.ReplyThrottled

		matched, pending, unreadable = task.VerdictMatched, task.VerdictPending, task.VerdictUnreadable
		absent, mismatch, duplicate  = task.VerdictAbsent, task.VerdictMismatch, task.VerdictDuplicate
	)
	with := func(s rules.Situation, changes ...func(*rules.Situation)) rules.Situation {
		for _, change := range changes {
			change(&s)
		}
		return s
	}
	unchanged := func(s *rules.Situation) { s.Finding.Unchanged = true }
	removable := func(s *rules.Situation) { s.Finding.Removable = true }
	void := func(s *rules.Situation) { s.Finding.Void, s.Finding.Code = true, "card_declined" }
	proven := func(s *rules.Situation) { s.Proven = true }
	redo := func(s *rules.Situation) { s.HasOnConflict = true }
	restarted := func(s *rules.Situation) { s.SentByEarlierRun = true }
	resumed := func(s *rules.Situation) { s.SentByEarlierRun, s.Resumed = true, true }
	inGuard := func(s *rules.Situation) { s.GuardCall, s.Resend = true, task.ResendNever }
	byAgent := func(s *rules.Situation) { s.AgentCall = true }
	toolFailed := func(s *rules.Situation) { s.Tally.Last.Failed, s.Tally.Last.Code = true, string(task.CodeToolError) }
	neverReplied := func(s *rules.Situation) { s.Tally.EndedAt = s.Tally.Deadline }
	resend := func(mode task.Resend) func(*rules.Situation) { return func(s *rules.Situation) { s.Resend = mode } }
	word := func(said task.Landing) func(*rules.Situation) {
		return func(s *rules.Situation) { s.ResolvedAs = said }
	}

	for name, c := range map[string]struct {
		in   rules.Situation
		want string
	}{
		"a tool's error in a step":             {with(situation(generic, absent, soon, lost), toolFailed), "reread"},
		"a tool's error to an agent":           {with(situation(generic, absent, soon, lost), toolFailed, byAgent), "failed tool_error"},
		"a tool's error that no read can test": {with(situation(generic, unreadable, soon, lost), toolFailed, inGuard), "failed tool_error"},
		"a tool's error that has landed":       {with(situation(generic, matched, soon, lost), toolFailed, inGuard), "done"},
		"a tool's error about money":           {with(situation(payment, absent, soon, lost), toolFailed, byAgent), "reread"},
		"a guard's lost call within settle":    {with(situation(setter, absent, soon, lost), inGuard, unchanged), "reread"},
		"a killed guard's call after settle":   {with(situation(setter, absent, settled, lost), inGuard, unchanged, neverReplied), "unknown absent"},
		"a match, whatever the reply":          {situation(payment, matched, soon, rejected), "done"},
		"pending":                              {situation(payment, pending, soon, accepted), "reread"},
		"pending past settle":                  {situation(payment, pending, late, accepted), "unknown pending"},
		"unreadable past settle":               {situation(setter, unreadable, late, accepted), "unknown unreadable"},
		"no verdict at all":                    {situation(payment, "", late, accepted), "unknown unreadable"},
		"a duplicate":                          {situation(message, duplicate, soon, lost, accepted), "failed duplicate"},
		"an altered effect":                    {situation(payment, mismatch, soon, lost), "failed mismatch"},
		"a decline":                            {with(situation(payment, mismatch, soon, rejected), void), "failed card_declined"},
		"a decline, resumed":                   {with(situation(payment, mismatch, soon, rejected), void, resumed), "renew"},
		"a sure refusal is read once":          {situation(message, absent, soon, rejected), "failed rejected"},
		"a sure refusal needs no read":         {situation(message, unreadable, soon, rejected), "failed rejected"},
		"a refusal, restarted":                 {with(situation(message, absent, soon, rejected), restarted), "send no_effect"},
		"a refusal, resumed":                   {with(situation(message, absent, soon, rejected), resumed), "renew"},
		"a refusal that is out of date":        {with(situation(setter, mismatch, soon, throttled), func(s *rules.Situation) { s.StepChanged = true }), "renew"},
		"throttling spends no attempts":        {situation(payment, absent, soon, throttled, throttled, throttled), "send no_effect"},
		"throttling has an end":                {situation(payment, absent, 2*late, throttled), "blocked throttled"},
		"absent before settle":                 {situation(payment, absent, soon, lost), "reread"},
		"absent, deduplicated":                 {situation(payment, absent, settled, lost), "send deduplicated"},
		"absent, with the key forgotten":       {situation(payment, absent, 23*late-soon, lost), "unknown absent"},
		"absent before the deadline's settle":  {situation(message, absent, settled, lost), "reread"},
		"absent after a complete search":       {with(situation(message, absent, settled+requestTimeout, lost), removable), "send searched_after_settle"},
		"a second copy could not be removed":   {situation(message, absent, late, lost), "unknown absent"},
		"acknowledged and not found":           {with(situation(message, absent, late, lost, accepted), removable), "unknown absent"},
		"acknowledged, and asked to resend":    {with(situation(message, absent, late, accepted), resend(task.ResendAfterSettle)), "send searched_after_settle"},
		"a duplicate that can be removed":      {with(situation(message, duplicate, soon, accepted), removable), "remove_copies"},
		"resend never":                         {with(situation(message, absent, late, lost), resend(task.ResendNever)), "unknown absent"},
		"a generic write is not resent":        {situation(generic, absent, late, lost), "unknown absent"},
		"unless it opts in":                    {with(situation(generic, absent, late, lost), resend(task.ResendAfterSettle)), "send searched_after_settle"},
		"a lost send outweighs a refusal":      {situation(payment, absent, late, lost, rejected), "unknown absent"},
		"a replayed success that is not there": {situation(payment, absent, late, accepted, replayed), "unknown absent"},
		"attempts spent on empty successes":    {situation(message, absent, late, accepted, accepted, accepted), "unknown absent"},
		"attempts spent, one reply lost":       {situation(message, absent, late, accepted, lost, accepted), "unknown absent"},
		"attempts spent on money":              {situation(payment, absent, late, accepted, accepted, accepted), "unknown absent"},
		"the prior value is still there":       {with(situation(setter, mismatch, late, lost), unchanged), "send prior_value_unchanged"},
		"the prior value stays there":          {with(situation(setter, mismatch, late, accepted, accepted, accepted), unchanged), "failed mismatch"},
		"another value is there":               {situation(setter, mismatch, soon, accepted), "failed mismatch"},
		"another value, after a lost reply":    {situation(setter, mismatch, late, lost), "unknown mismatch"},
		"a declared check may come true later": {situation(generic, mismatch, soon, accepted), "reread"},
		"a conflict":                           {situation(setter, mismatch, soon, conflict), "failed conflict"},
		"a conflict is not resent on restart":  {with(situation(setter, mismatch, soon, conflict), restarted), "failed conflict"},
		"a conflict that happens to match":     {with(situation(setter, matched, soon, conflict), redo), "redo"},
		"a conflict with our own lost write":   {with(situation(setter, mismatch, late, lost, conflict), redo), "unknown mismatch"},
		"verified and gone":                    {with(situation(message, absent, late, accepted), proven), "failed changed_since"},
		"verified money that is gone":          {with(situation(payment, absent, late, accepted), proven), "unknown absent"},
		"said to have landed":                  {with(situation(message, unreadable, soon, lost), word(task.LandingLanded)), "vouch"},
		"said to have landed, and wrong":       {with(situation(message, mismatch, soon, lost), word(task.LandingLanded)), "failed mismatch"},
		"said to be absent":                    {with(situation(payment, absent, soon, lost), word(task.LandingAbsent)), "renew"},
		"said to be absent, and pending":       {with(situation(payment, pending, late, lost), word(task.LandingAbsent)), "unknown pending"},
	} {
		move := rules.Decide(c.in)
		got := string(move.Action)
		switch move.Action {
		case rules.ActionStop:
			got = string(move.Outcome.Status) + " " + string(move.Outcome.Code)
		case rules.ActionSend:
			got += " " + string(move.Basis)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func anySituation(t *rapid.T) (rules.Situation, []task.ReplyClass) {
	flag := func(name string) bool { return rapid.Bool().Draw(t, name) }
	traits := task.Traits{Sets: flag("sets"), Searchable: flag("searchable"), Money: flag("money"), Generic: flag("generic")}
	if flag("dedup") {
		traits.Dedup = task.Duration(5 * time.Minute)
	}
	replies := rapid.SliceOfN(rapid.SampledFrom([]task.ReplyClass{
		task.ReplyAccepted, task.ReplyReplayed, task.ReplyRejected, task.ReplyConflict, task.ReplyThrottled, task.ReplyUnknown, task.ReplyVoid,
	}), 1, 4).Draw(t, "replies")
	verdict := rapid.SampledFrom([]task.Verdict{
		task.VerdictMatched, task.VerdictPending, task.VerdictUnreadable, task.VerdictAbsent, task.VerdictAbsent, task.VerdictMismatch, task.VerdictDuplicate,
	}).Draw(t, "verdict")
	s := situation(traits, verdict, time.Duration(rapid.IntRange(0, 20).Draw(t, "half minutes"))*30*time.Second, replies...)
	s.Finding.Unchanged = traits.Sets && (verdict == task.VerdictAbsent || verdict == task.VerdictMismatch) && flag("unchanged")
	s.Finding.Void = verdict == task.VerdictMismatch && !s.Finding.Unchanged && flag("void")
	s.Proven = rapid.IntRange(0, 5).Draw(t, "proven") == 5
	s.PriorUnread, s.HasOnConflict, s.SentByEarlierRun, s.Resumed = flag("blind"), flag("redo"), flag("fresh"), flag("resumed")
	s.Finding.Removable = verdict == task.VerdictAbsent && flag("removable")
	s.StepChanged = flag("outdated")
	s.Resend = rapid.SampledFrom([]task.Resend{"", "", task.ResendNever, task.ResendAfterSettle}).Draw(t, "resend")
	return s, replies
}

// These restate the protocol from the replies themselves, not from the tally.
func TestDecideKeepsTheProtocol(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	proptest.Check(t, func(t *rapid.T) {
		for range 50 {
			s, replies := anySituation(t)
			move, f := rules.Decide(s), s.Finding
			seen[string(move.Action)+string(move.Basis)] = true
			var lost, possible bool
			for _, class := range replies {
				lost = lost || class == task.ReplyUnknown
				possible = possible || class == task.ReplyUnknown || class == task.ReplyAccepted || class == task.ReplyReplayed
			}
			waited := f.At.Sub(sentAt)

			switch move.Action {
			case rules.ActionDone:
				require.Equal(t, task.VerdictMatched, f.Verdict, "only a match is done")
			case rules.ActionSend:
				require.False(t, s.Proven, "a verified effect is never repeated")
				require.Positive(t, s.AttemptsLeft)
				if possible {
					requireSafeResend(t, s, lost)
				}
			case rules.ActionRenew, rules.ActionRedo:
				ruledOut := f.Void || move.Action == rules.ActionRedo && f.Verdict == task.VerdictAbsent && s.Traits.Searchable && !s.Traits.Money && waited >= settleTime
				require.True(t, !possible || ruledOut, "a new key needs every send to have had no effect")
			case rules.ActionStop:
				require.NotContains(t, []task.Status{"", task.StatusCompleted, task.StatusAcceptedPartial}, move.Outcome.Status)
				require.False(t, possible && move.LeftNoEffect && !f.Void, "a read that finds nothing is never taken for no effect")
				if lost && !s.Proven && f.Verdict != task.VerdictMismatch && f.Verdict != task.VerdictDuplicate {
					require.Equal(t, task.StatusUnknown, move.Outcome.Status)
				}
			case rules.ActionReread:
				require.Positive(t, move.Pause)
				require.Less(t, waited, requestTimeout+settleTime, "reading again has an end")
			default:
				t.Fatalf("%s needs a person's word", move.Action)
			}
		}
	})
	assert.Len(t, seen, 9, "every action and basis was reached: %v", seen)
}

// requireSafeResend states when a write may be sent again after a send that may have landed.
func requireSafeResend(t *rapid.T, s rules.Situation, lost bool) {
	f, waited := s.Finding, s.Finding.At.Sub(sentAt)
	remembered := waited+requestTimeout < s.Traits.Dedup.Std()
	require.True(t, f.Verdict == task.VerdictAbsent || f.Unchanged, "a resend needs a read that finds nothing")
	require.GreaterOrEqual(t, waited, settleTime)
	require.NotEqual(t, task.ResendNever, s.Resend)
	require.True(t, remembered || !s.Traits.Money, "money is resent only under deduplication")
	require.True(t, remembered || !lost || waited >= requestTimeout+settleTime, "a lost request is waited out")
	require.True(t, remembered || f.Unchanged || s.Resend == task.ResendAfterSettle || s.Finding.Removable && !s.Tally.Accepted)
}

func TestASettleOfDaysCostsFewReads(t *testing.T) {
	t.Parallel()
	reads, last := 1, task.Finding{At: sentAt}
	for {
		pause, again := rules.NextRead(last, sentAt, sentAt.Add(7*24*time.Hour))
		if !again {
			break
		}
		reads, last.At = reads+1, last.At.Add(pause)
	}
	assert.Equal(t, 7*24*time.Hour, last.At.Sub(sentAt))
	assert.Less(t, reads, 40)
}

func TestAWaitWithAKnownEndOutlastsSettleAndEndsOnTime(t *testing.T) {
	t.Parallel()
	s := situation(task.Traits{}, task.VerdictPending, 2*settleTime, task.ReplyAccepted)
	s.Finding.PendingUntil = s.Finding.At.Add(time.Second)
	assert.Equal(t, rules.Move{Action: rules.ActionReread, Pause: time.Second}, rules.Decide(s))
	s.Settle = 0
	assert.Equal(t, task.StatusUnknown, rules.Decide(s).Outcome.Status)
}

func TestARefusalThatSentNothingDoesNotBlameTheTarget(t *testing.T) {
	t.Parallel()
	s := situation(task.Traits{}, task.VerdictAbsent, settleTime, task.ReplyRejected)
	s.Tally.Last.Code, s.Tally.Last.Message = string(task.CodeNotSent), "only an organisation has admins"
	assert.Equal(t, task.Outcome{Status: task.StatusFailed, Code: task.CodeNotSent, Message: "no request left: only an organisation has admins"}, rules.Decide(s).Outcome)
}
