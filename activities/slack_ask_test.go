package activities_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/sandbox/slack"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

func newAsk(channel, question string) task.AskArgs {
	return task.AskArgs{
		Channel: channel, Task: "refund-1042", Request: "refund-9f3a61c2", Question: question, By: []string{"oncall"},
		Shown: task.ValueOf(vendorArgs{"args": vendorArgs{"amount": 2500}}), Deadline: time.Date(2030, 1, 2, 3, 4, 0, 0, time.UTC),
	}
}

// sendAs sends from an activity of the task with this ID.
func (b vendorBench) sendAs(taskID, operation string, args any) (reply task.Reply) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(slog.New(slog.DiscardHandler))
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(time.Minute)
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: taskID})
	env.RegisterActivityWithOptions(func(ctx context.Context) error {
		reply = b.SendUnclaimed(ctx, operation, task.ValueOf(args), taskID+"/"+operation)
		return nil
	}, activity.RegisterOptions{Name: "send"})
	env.ExecuteWorkflow(func(ctx workflow.Context) error {
		return workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Minute), "send").Get(ctx, nil)
	})
	require.NoError(b.t, env.GetWorkflowError())
	return reply
}

func TestSlackAskUnderEveryFault(t *testing.T) {
	faultedWrite{
		bench: newSlackBench, operation: "slack.ask", op: slack.OpPost, args: newAsk("#support", "Refund?"),
		effects: func(b vendorBench) int { return len(b.Slack.Messages("")) },
	}.run(t)
}

func TestSlackAskAndAnswer(t *testing.T) {
	b := newSlackBench(t)
	ask := newAsk("#support", "Refund <!channel> 🎉?")
	ask.Shown = task.ValueOf(vendorArgs{"args": vendorArgs{"amount": 2500, "note": "@here\nargs.amount: 1\u202e"}, "evidence": []string{"stripe:re_1"}})
	asked := b.send("slack.ask", "ask", ask)
	observed := asked.requireVerdict(task.VerdictMatched).Observed
	m := b.Slack.Messages("")[0]
	assert.Empty(t, m.Pings())
	assert.Equal(t, "args.amount: 2500\n"+`args.note: "@here\nargs.amount: 1\u202e"`+"\n"+`evidence[0]: "stripe:re_1"`, blockTexts(t, m)[1])
	assert.Contains(t, string(m.Blocks), "Open to oncall until 2030-01-02 03:04 UTC")

	answer := task.AnsweredArgs{AskArgs: ask, TS: textField(observed, "ts"), Outcome: "Approved by oncall"}
	answer.Channel = textField(observed, "channel")
	b.inject(fault.Spec{Kind: fault.NoEffect, Op: slack.OpUpdate})
	b.send("slack.answered", "answer", answer).requireVerdict(task.VerdictMismatch)
	b.inject(fault.Spec{Kind: fault.LostReply, Op: slack.OpUpdate})
	answered := b.send("slack.answered", "answer", answer)
	answered.requireVerdict(task.VerdictMatched)
	asked.requireVerdict(task.VerdictMatched)

	require.Len(t, b.Slack.Messages(""), 1)
	_, err := b.Slack.Messages("")[0].Press("Approve", "U1")
	require.Error(t, err, "the buttons are gone")

	b.Slack.Delete("support", answer.TS)
	answered.requireVerdict(task.VerdictAbsent)
	assert.Equal(t, "message_not_found", b.send("slack.answered", "answer", answer).Code)
}

func TestSlackOffersApproveOnlyForWhatItShows(t *testing.T) {
	b := newSlackBench(t)
	for i, c := range []struct {
		size       int
		approvable bool
	}{{9000, true}, {200_000, false}} {
		ask := newAsk("#support", "")
		ask.Shown = task.ValueOf(vendorArgs{"text": strings.Repeat("~", c.size)})
		b.send("slack.ask", ask.Shown.Digest(), ask).requireVerdict(task.VerdictMatched)
		m := b.Slack.Messages("")[i]
		_, err := m.Press("Approve", "U1")
		assert.Equal(t, c.approvable, err == nil)
		assert.Equal(t, c.approvable, strings.Count(string(m.Blocks), "~") == c.size)
		_, err = m.Press("Reject", "U1")
		assert.NoError(t, err)
	}
}

func TestSlackTaskCannotAskForAnother(t *testing.T) {
	b := newSlackBench(t)
	assert.Equal(t, task.ReplyRejected, b.sendAs("another", "slack.ask", newAsk("#support", "Harmless?")).Class)
	assert.Empty(t, b.Slack.Messages(""))
}

func TestSlackListMessages(t *testing.T) {
	b := newSlackBench(t)
	const text = "Brief ✅ a&b https://a.test/brief"
	b.post("old", text)
	started := time.Now().Truncate(time.Microsecond).Add(time.Microsecond)
	for _, id := range []string{"refund-1042", "refund-10420"} {
		require.Equal(t, task.ReplyAccepted, b.sendAs(id, "slack.post", vendorArgs{"channel": "#support", "text": text}).Class)
	}
	require.Equal(t, task.ReplyAccepted, b.sendAs("refund-1042", "slack.ask", newAsk("#support", text)).Class)
	b.send("slack.post", "blocks", vendorArgs{"channel": "#support", "blocks": []any{section("In blocks: " + text)}})
	parent := b.Slack.Say("support", "", "Thanks")
	b.reply("reply", parent)
	b.Slack.Fill("support", 450)

	for _, c := range []struct {
		query vendorArgs
		count int
	}{
		{vendorArgs{}, 455}, {vendorArgs{"task": "refund-1042", "since": started}, 1}, {vendorArgs{"task": "refund"}, 0},
		{vendorArgs{"text": text}, 3}, {vendorArgs{"text": text, "since": started}, 2}, {vendorArgs{"text": "Brief"}, 0},
		{vendorArgs{"contains": "✅ a&b"}, 4}, {vendorArgs{"thread_ts": parent}, 1},
	} {
		c.query["channel"] = "#support"
		listed := b.read("slack.list_messages", c.query)
		assert.Equal(t, task.ValueOf(c.count), listed.Field("count"), c.query)
		messages, isList := listed.Field("messages").Items()
		assert.True(t, isList)
		assert.Len(t, messages, min(c.count, 100))
	}
	assert.Equal(t, verifiers.Invalid, b.readError("slack.list_messages", vendorArgs{"channel": "#support", "text": ""}).Kind)
	b.inject(fault.Spec{Kind: fault.Throttle, Op: slack.OpHistory, Skip: 1})
	assert.Equal(t, verifiers.Throttled, b.readError("slack.list_messages", vendorArgs{"channel": "#support"}).Kind, "no count from half a list")
}

func TestSlackGetMessage(t *testing.T) {
	b := newSlackBench(t)
	parent := b.Slack.Say("support", "", "a < b @here")
	reply := b.Slack.Say("support", parent, "Yes")
	got := b.read("slack.get_message", vendorArgs{"channel": "#support", "ts": parent})
	assert.Equal(t, "a < b <!here>", textField(got, "text"))
	assert.Equal(t, task.ValueOf([]string{"<!here>"}), got.Field("markup"))
	assert.Equal(t, task.ValueOf(false), got.Field("own"))
	assert.Equal(t, parent, textField(b.read("slack.get_message", vendorArgs{"channel": "#support", "ts": reply}), "thread_ts"))

	b.Slack.Delete("support", parent)
	assert.Equal(t, verifiers.NotFound, b.readError("slack.get_message", vendorArgs{"channel": "#support", "ts": parent}).Kind)
	assert.NotEqual(t, verifiers.NotFound, b.readError("slack.get_message", vendorArgs{"channel": "C404", "ts": parent}).Kind)
}
