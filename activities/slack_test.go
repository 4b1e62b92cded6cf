package activities_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	slackgo "github.com/slack-go/slack"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/sandbox/slack"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

func newSlackBench(t *testing.T) vendorBench {
	return newVendorBench(t, func(box *sandbox.Sandbox) *activities.Connection {
		return activities.NewSlack("slack", activities.SlackConfig{Token: slack.Token, URL: box.ServiceURL("slack")})
	})
}

func (b vendorBench) post(key, text string) sentWrite {
	return b.send("slack.post", key, vendorArgs{"channel": "#support", "text": text})
}

func (b vendorBench) reply(key, thread string) sentWrite {
	return b.send("slack.post", key, vendorArgs{"channel": "#support", "text": "Done", "thread_ts": thread})
}

func (b vendorBench) loseSlackReply() { b.inject(fault.Spec{Kind: fault.LostReply, Op: slack.OpPost}) }

func (b vendorBench) alterPost(field, value string) {
	b.inject(fault.Spec{Kind: fault.AlterField, Op: slack.OpPost, Field: field, Value: value})
}

func TestSlackPostUnderEveryFault(t *testing.T) {
	faultedWrite{
		bench: newSlackBench, operation: "slack.post", op: slack.OpPost, args: vendorArgs{"channel": "#support", "text": "Refunded"},
		effects: func(b vendorBench) int { return len(b.Slack.Messages("")) },
	}.run(t)
}

func TestSlackChannelByNameOrID(t *testing.T) {
	b := newSlackBench(t)
	for i := range 450 {
		b.Slack.AddChannel(fmt.Sprint("filler-", i))
	}
	id := b.Slack.AddChannel("last")
	for _, channel := range []string{"#last", "Last", id} {
		found := b.send("slack.post", channel, vendorArgs{"channel": channel, "text": "Hi"}).requireVerdict(task.VerdictMatched)
		ts := textField(found.Observed, "ts")
		assert.Equal(t, "slack:"+id+"/"+ts, found.Ref)
		assert.Equal(t, "https://sandbox.slack.test/archives/"+id+"/p"+strings.Replace(ts, ".", "", 1), textField(found.Observed, "url"))
	}
	assert.Equal(t, 3, b.Faults.Requests(slack.OpChannels, ""), "one listing of three pages")
}

func TestSlackFindsItsPostInABusyChannel(t *testing.T) {
	b := newSlackBench(t)
	b.Slack.Fill("support", 700)
	b.post("before", "Refunded")
	b.loseSlackReply()
	w := b.post("k", "Refunded")
	b.Slack.Say("support", "", "Refunded")
	b.post("after", "Refunded")
	b.Slack.Fill("support", 700)
	assert.Equal(t, b.Slack.Messages("")[1].TS, textField(w.requireVerdict(task.VerdictMatched).Observed, "ts"))

	b.inject(fault.Spec{Kind: fault.Throttle, Op: slack.OpHistory, Skip: 5, Delay: 3 * time.Second})
	assert.Equal(t, 3*time.Second, w.requireVerdict(task.VerdictUnreadable).RetryAfter.Std(), "a copy may be on the page that failed")

	b.post("k", "Refunded")
	assert.Len(t, w.requireVerdict(task.VerdictDuplicate).Copies, 2)
}

func TestSlackRefsThatAreWrong(t *testing.T) {
	b := newSlackBench(t)
	theirs := "slack:" + b.Slack.AddChannel("support") + "/" + b.Slack.Say("support", "", "Refunded")
	refs := []string{theirs, b.post("other", "Refunded").Ref, "slack:C404/1735100000.000100", "stripe:re_1", ""}
	b.inject(fault.Spec{Kind: fault.NoEffect, Op: slack.OpPost})
	unsent := b.post("k", "Refunded")
	for _, ref := range refs {
		assert.Equal(t, task.VerdictAbsent, unsent.verifyAt(ref).Verdict, ref)
	}
	sent := b.post("k", "Refunded")
	for _, ref := range refs {
		assert.Equal(t, sent.Ref, sent.verifyAt(ref).Ref, "the search makes up for %q", ref)
	}
}

func TestSlackWhenMetadataIsDropped(t *testing.T) {
	b := newSlackBench(t)
	b.inject(fault.Spec{Kind: fault.AlterField, Op: slack.OpPost, Field: "metadata", Times: fault.Forever})
	b.post("replied", "One").requireVerdict(task.VerdictMatched)

	b.loseSlackReply()
	lost := b.post("lost", "Two")
	assert.Equal(t, "ambiguous", lost.requireVerdict(task.VerdictUnreadable).Code, "absent would post it again")
	m := b.Slack.Messages("")[1]
	assert.Equal(t, task.VerdictMatched, lost.verifyAt(verifiers.SlackRef(m.Channel, m.TS)).Verdict)

	b.loseSlackReply()
	b.send("slack.post", "blocks", vendorArgs{"channel": "#support", "blocks": []any{section("Three")}}).requireVerdict(task.VerdictMatched)
}

func TestSlackThreads(t *testing.T) {
	b := newSlackBench(t)
	parent := b.Slack.Say("support", "", "Order 1042?")
	var sibling string
	for range 450 {
		sibling = b.Slack.Say("support", parent, "Done")
	}
	assert.Equal(t, parent, textField(b.reply("replied", parent).requireVerdict(task.VerdictMatched).Observed, "thread_ts"))
	b.loseSlackReply()
	lost := b.reply("lost", parent)
	lost.requireVerdict(task.VerdictMatched)

	gone := b.Slack.Say("support", "", "Never mind")
	b.Slack.Delete("support", gone)
	for name, thread := range map[string]string{"deleted": gone, "reply": sibling} {
		assert.Equal(t, []string{"thread_ts"}, differingPaths(b.reply(name, thread).requireVerdict(task.VerdictMismatch)))
		b.loseSlackReply()
		assert.Equal(t, []string{"thread_ts"}, differingPaths(b.reply(name+"-lost", thread).requireVerdict(task.VerdictMismatch)))
	}

	b.Slack.Delete("support", parent)
	lost.requireVerdict(task.VerdictMatched)

	top := b.post("top", "A question")
	b.Slack.Say("support", textField(top.verify().Observed, "ts"), "An answer")
	top.requireVerdict(task.VerdictMatched)
}

func TestSlackPostThatLandsElsewhere(t *testing.T) {
	b := newSlackBench(t)
	b.alterPost("channel", "general")
	assert.Equal(t, []string{"channel"}, differingPaths(b.post("a", "Hi").requireVerdict(task.VerdictMismatch)))
	b.alterPost("thread_ts", b.Slack.Say("support", "", "Parent"))
	assert.Equal(t, []string{"thread_ts"}, differingPaths(b.post("b", "Hi").requireVerdict(task.VerdictMismatch)))
}

func TestSlackChannelRenamedAfterALostReply(t *testing.T) {
	b := newSlackBench(t)
	b.loseSlackReply()
	w := b.post("k", "Hi")
	b.Slack.Rename("support", "support-old")

	var err error
	w.bench.Registry, err = activities.NewRegistry(activities.NewSlack("slack", activities.SlackConfig{Token: slack.Token, URL: b.ServiceURL("slack")}))
	require.NoError(t, err)
	crashed := w
	crashed.lookup.Write.Receipt = task.Value{}
	crashed.requireVerdict(task.VerdictUnreadable)
	b.Slack.AddChannel("support")
	w.requireVerdict(task.VerdictMatched)
}

func TestSlackRefusals(t *testing.T) {
	b := newSlackBench(t)
	for _, channel := range []string{"#nowhere", "C404"} {
		w := b.send("slack.post", "k", vendorArgs{"channel": channel, "text": "Hi"})
		assert.Equal(t, task.ReplyRejected, w.Class)
		assert.Equal(t, "channel_not_found", w.Code)
		w.requireVerdict(task.VerdictAbsent)
	}
	for code, want := range map[string]task.Reply{
		"is_archived": {Class: task.ReplyRejected}, "restricted_action_read_only_channel": {Class: task.ReplyRejected, Denied: true},
		"token_revoked": {Class: task.ReplyRejected, Denied: true}, "rate_limited": {Class: task.ReplyThrottled},
		"fatal_error": {Class: task.ReplyUnknown}, "request_timeout": {Class: task.ReplyUnknown}, "never_heard_of": {Class: task.ReplyUnknown},
	} {
		b.inject(fault.Spec{Kind: fault.Status, Op: slack.OpPost, Status: 200, Code: code})
		w := b.post("k", "Hi")
		assert.Equal(t, want, task.Reply{Class: w.Class, Denied: w.Denied}, code)
	}
	b.inject(fault.Spec{Kind: fault.Status, Op: slack.OpChannels, Status: 500})
	assert.Equal(t, task.ReplyThrottled, b.send("slack.post", "k", vendorArgs{"channel": "#new", "text": "Hi"}).Class)
	assert.Empty(t, b.Slack.Messages(""))

	w := b.post("k", "Hi")
	b.Slack.SetMember("support", false)
	assert.True(t, w.requireVerdict(task.VerdictUnreadable).Denied)
}

func TestSlackWithoutTheScopeForPrivateChannels(t *testing.T) {
	b := newSlackBench(t)
	b.inject(fault.Spec{Kind: fault.Status, Op: slack.OpChannels, Contains: "private_channel", Status: 200, Code: "missing_scope", Times: fault.Forever})
	b.post("k", "Hi").requireVerdict(task.VerdictMatched)
}

func TestSlackRepliesThatSayNothing(t *testing.T) {
	t.Parallel()
	bench := func(t *testing.T, path, body string) vendorBench {
		return newVendorBench(t, func(box *sandbox.Sandbox) *activities.Connection {
			return activities.NewSlack("slack", activities.SlackConfig{Token: slack.Token, URL: garbled(t, box.ServiceURL("slack"), path, body)})
		})
	}
	for _, body := range []string{`{}`, `{"ok":false}`, `<html>`, `{"ok":true,"messages":[],"has_more":true}`} {
		t.Run("post "+body, func(t *testing.T) {
			assert.Equal(t, task.ReplyUnknown, bench(t, "/chat.postMessage", body).post("k", "Hi").Class)
		})
		t.Run("history "+body, func(t *testing.T) {
			bench(t, "/conversations.history", body).post("k", "Hi").requireVerdict(task.VerdictUnreadable)
		})
	}
}

func TestSlackKeyCopiedByAnotherApp(t *testing.T) {
	copied := `{"ok":true,"messages":[{"ts":"9735100000.000100","user":"U0OTHER","bot_id":"B0OTHER","text":"Hi",
		"metadata":{"event_type":"readback_post","event_payload":{"key":"k","task":"t"}}}]}`
	b := newVendorBench(t, func(box *sandbox.Sandbox) *activities.Connection {
		return activities.NewSlack("slack", activities.SlackConfig{Token: slack.Token, URL: garbled(t, box.ServiceURL("slack"), "/conversations.history", copied)})
	})
	b.inject(fault.Spec{Kind: fault.LostRequest, Op: slack.OpPost})
	assert.Equal(t, "ambiguous", b.post("k", "Hi").requireVerdict(task.VerdictUnreadable).Code)
	assert.Equal(t, "0", b.read("slack.list_messages", vendorArgs{"channel": "#support", "task": "t"}).Field("count").String())
}

func TestSlackPostThatIsEditedOrDeleted(t *testing.T) {
	b := newSlackBench(t)
	w := b.post("k", "Refunded 25")
	m := b.Slack.Messages("")[0]
	api := slackgo.New(slack.Token, slackgo.OptionAPIURL(b.ServiceURL("slack")+"/"))
	_, _, _, err := api.UpdateMessage(m.Channel, m.TS, slackgo.MsgOptionText("Refunded 52", false))
	require.NoError(t, err)
	assert.Equal(t, task.ValueOf(true), w.requireVerdict(task.VerdictMismatch).Observed.Field("edited"))
	b.Slack.Delete("support", m.TS)
	w.requireVerdict(task.VerdictAbsent)
}

func TestSlackRequestThatTimesOut(t *testing.T) {
	b := newSlackBench(t)
	held := b.inject(fault.Spec{Kind: fault.HoldReply, Op: slack.OpPost})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-held.Arrived()
		cancel()
	}()
	assert.Equal(t, task.ReplyUnknown, b.SendUnclaimed(ctx, "slack.post", task.ValueOf(vendorArgs{"channel": "#support", "text": "Hi"}), "k").Class)
}

func TestSlackCheck(t *testing.T) {
	b := newSlackBench(t)
	require.NoError(t, b.connection.Check(t.Context()))
	wrong := activities.NewSlack("slack", activities.SlackConfig{Token: "xoxb-wrong", URL: b.ServiceURL("slack")})
	assert.ErrorContains(t, wrong.Check(t.Context()), "check the bot token")
}
