package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/sandbox/model"
	"github.com/readback/readback/internal/testkit/sandbox/stripe"
	"github.com/readback/readback/task"
)

func TestBadRepliesAreCorrected(t *testing.T) {
	throughBothSDKs(t, func(t *testing.T, w *agentWorld) {
		cut := model.Call("stripe_refund", `{"amount": 25}`)
		cut.Truncated = true
		look := model.Call("file_read", `{"path": "missing"}`)
		w.run(refundAgent,
			model.Call("refund", `{}`), model.Call("stripe_refund", `{"amount": 25`), look,
			cut, model.Reply{}, look,
			model.Call("stripe_refund", `{"amount": "all"}`), agentRefunds.And("done", `{"summary": "Early."}`), agentIsDone).Completes()

		for i, want := range []string{"no tool", "not one JSON object", `"error"`, "cut off", "empty", `"error"`, "amount", "matched", "by itself"} {
			assert.Contains(t, w.seen().Heard[1+i], want)
		}
		require.Len(t, w.Stripe.Refunds(""), 1)
		assert.EqualValues(t, 2500, w.Stripe.Refunds("")[0].Amount)
	})
}

func TestAModelThatCannotGoOnEndsTheRunAndKeepsItsWrites(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		reply model.Reply
		fault fault.Spec
		code  task.Code
	}{
		"refusal":   {reply: model.Reply{Refused: true}, code: task.CodeModelRefused},
		"emptiness": {code: task.CodeModelUnusable},
		"overflow":  {reply: model.Reply{Overflow: true}, code: task.CodeContextOverflow},
		"outage":    {fault: fault.Spec{Kind: fault.Status, Status: http.StatusServiceUnavailable}, code: task.CodeModelUnavailable},
		"silence":   {fault: fault.Spec{Kind: fault.LostRequest}, code: task.CodeModelUnavailable},
		"bad key":   {fault: fault.Spec{Kind: fault.Status, Status: http.StatusUnauthorized}, code: task.CodeModelDenied},
	} {
		t.Run(name, func(t *testing.T) {
			throughBothSDKs(t, func(t *testing.T, w *agentWorld) {
				if c.fault.Kind != "" {
					c := c.fault
					c.Op, c.Skip, c.Times = model.OpAsk, 1, fault.Forever
					w.Inject(c)
				}
				k := w.run(refundAgent+"    settle: 300ms", agentRefunds, c.reply)
				record := k.Ends(task.StatusBlocked, c.code)
				assert.Equal(t, []string{"stripe:" + w.Stripe.Refunds("")[0].ID}, record.Evidence)

				w.Faults.Clear()
				w.script(model.Sequence(agentRefunds, agentIsDone))
				k.Restart().Completes()
				assert.Equal(t, 1, w.Faults.Requests(stripe.OpRefund, ""))
			})
		})
	}
}

func TestAProvidersPassingTroubleCostsNothing(t *testing.T) {
	throughBothSDKs(t, func(t *testing.T, w *agentWorld) {
		w.Inject(fault.Spec{Kind: fault.Throttle, Op: model.OpAsk})
		w.Inject(fault.Spec{Kind: fault.Status, Op: model.OpAsk, Status: 529})
		record := w.run(reportAgent+"budget: {attempts: 1}", agentReports, agentIsDone).Completes()
		used := w.Model.Used("agent")
		assert.EqualValues(t, used.Input+used.Output, record.Spent.Tokens)
		assert.Equal(t, 4, w.Faults.Requests(model.OpAsk, ""))
	})
}

func TestAnOverflowDropsOldResults(t *testing.T) {
	t.Parallel()
	for api, provider := range map[string]string{"messages": "anthropic", "responses": "openai", "chat": "openai"} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			w := newAgentWorld(t, provider)
			w.Settings = w.named("models: {MODEL: {api: " + api + ", effort: low, extra_body: {seed: 1}}}")
			w.put("big.txt", strings.Repeat("word ", 8000))
			read := model.Call("file_read", `{"path": "big.txt"}`)
			w.script(func(c model.Conversation) model.Reply {
				reply := model.Sequence(read, read, read, agentReports, agentIsDone)(c)
				reply.Overflow, reply.Thinking = c.Tokens > 25_000, fmt.Sprint("Turn ", c.Turn)
				return reply
			})
			w.run(reportAgent).Completes()
			assert.Contains(t, w.seen().Heard[1], "removed to make room")
			assert.Greater(t, len(w.seen().Heard[3]), 40_000)
			assert.Contains(t, w.seen().Thoughts, "Turn 3", "thinking since the overflow goes back")
		})
	}
}

func TestTokensAndCostAreCheckedBeforeEachRequest(t *testing.T) {
	throughBothSDKs(t, func(t *testing.T, w *agentWorld) {
		w.Settings = w.named(`models: {MODEL: {prices: {input: 3, output: 15.50}}}`)
		k := w.run(reportAgent+"budget: {tokens: 4000, cost: 0.03}", model.Call("file_read", `{"path": "missing"}`))
		assert.LessOrEqual(t, k.Ends(task.StatusBudgetExhausted, task.CodeTokens).Spent.Tokens, int64(4000))
		before := w.Model.Used("agent").Replies
		require.Positive(t, before)

		record := k.Resume(task.Resume{Budget: task.Budget{ModelBudget: task.ModelBudget{Tokens: 1e6}}}).Ends(task.StatusBudgetExhausted, task.CodeCost)
		used := w.Model.Used("agent")
		assert.Greater(t, used.Replies, before)
		assert.Equal(t, task.Cost(used.Input*3000+used.Output*15_500), record.Spent.Cost)
		assert.LessOrEqual(t, record.Spent.Cost, task.Cost(30_000_000))

		unpriced := w.Start(strings.Replace(k.Source, "/agent", "/other", 1))
		assert.Contains(t, unpriced.Ends(task.StatusBlocked, task.CodeNotConfigured).Message, "prices")
	})
}

func TestSensitiveDataReachesAModelOnlyWithinTheBudget(t *testing.T) {
	t.Parallel()
	const source = `
steps:
  - {id: first, read: people.read, with: {path: a.txt}}
  - {id: work, agent: {model: MODEL, instructions: "Compare ${steps.first.observed}", tools: [{use: people.read}]}}
budget: {privacy: {records: 0}}`
	w := newAgentWorld(t, "anthropic")
	w.Connections = fmt.Sprintf("people: {type: files, root: %q, sensitive: true, hide: [sha256]}", w.Files)
	w.put("a.txt", "private-a")
	w.put("b.txt", "private-b")
	k := w.run(source, model.Call("people_read", `{"path": "b.txt"}`), agentIsDone)

	var record task.Record
	for allowed, next := range []string{"private-a", "private-b"} {
		record = k.Ends(task.StatusBudgetExhausted, task.CodePrivacy)
		assert.EqualValues(t, allowed, record.Spent.Privacy.Records)
		assert.Zero(t, w.Faults.Requests(model.OpAsk, next))
		k.Resume(task.Resume{Budget: task.Budget{ModelBudget: task.ModelBudget{Privacy: task.PrivacyBudget{Records: new(int64(allowed + 1))}}}})
	}
	assert.EqualValues(t, 2, k.Ends(task.StatusCompleted, task.CodeNothingToDo).Spent.Privacy.Records)
	require.Len(t, w.seen().Heard, 2)
	for _, heard := range w.seen().Heard {
		assert.Contains(t, heard, "private-")
		assert.Contains(t, heard, `"sha256":"[hidden]"`)
	}
}

func TestAKilledWorkerLosesNoSpendingAndRepeatsNoWrite(t *testing.T) {
	t.Parallel()
	w := newAgentWorld(t, "openai")
	w.script(model.Sequence(agentRefunds, agentIsDone))
	held, first := w.Inject(fault.Spec{Kind: fault.HoldReply, Op: model.OpAsk, Skip: 1}), w.Process()
	k := w.Start(w.named(refundAgent))
	<-held.Arrived()
	first.Kill()

	w.Worker()
	record, used := k.Completes(), w.Model.Used("agent")
	assert.Equal(t, 3, used.Replies)
	assert.GreaterOrEqual(t, record.Spent.Tokens, int64(used.Input+used.Output))
	assert.Equal(t, 1, w.Faults.Requests(stripe.OpRefund, ""))
}

func TestACancelDoesNotWaitForTheModel(t *testing.T) {
	t.Parallel()
	w := newAgentWorld(t, "anthropic")
	held := w.Inject(fault.Spec{Kind: fault.HoldReply, Op: model.OpAsk})
	k := w.run(refundAgent, agentRefunds, agentIsDone)
	<-held.Arrived()
	assert.Positive(t, k.Cancel().Ends(task.StatusCancelled, "").Spent.Tokens)
	assert.Empty(t, w.Stripe.Refunds(""))

	k.Resume(task.Resume{}).Completes()
	assert.Len(t, w.Stripe.Refunds(""), 1)
}

func TestALongRunKeepsItsHistoriesSmall(t *testing.T) {
	throughBothSDKs(t, func(t *testing.T, w *agentWorld) {
		const turns, huge = 200, 3 << 20
		w.put("huge.txt", strings.Repeat("x", huge)+"the-end")
		w.put("page.txt", strings.Repeat("y", 1750))
		w.script(func(c model.Conversation) model.Reply {
			switch {
			case c.Turn == 0:
				return model.Call("file_read", `{"path": "huge.txt"}`)
			case c.Turn == 1:
				more := c.Last()[strings.LastIndex(c.Last(), "{"):strings.LastIndex(c.Last(), `"offset"`)]
				return model.Call("read_more", fmt.Sprintf(`%s"offset": %d}`, more, huge))
			case c.Turn == turns-1:
				return agentIsDone
			case c.Turn%10 == 8:
				return model.Call("file_write", fmt.Sprintf(`{"content": "Total %d"}`, c.Turn)).And("file_read", `{"path": "page.txt"}`)
			default:
				return model.Call("file_read", `{"path": "page.txt"}`).And("file_read", `{"path": "./page.txt"}`)
			}
		})
		k := w.run(reportAgent + "budget: {turns: 200}")
		for turn := 20; turn < turns; turn += 20 { // Each stretch gets the harness's whole patience.
			k.Await("more turns", func(r task.Record) bool { return r.Spent.Turns >= turn })
		}
		record, used := k.Completes(), w.Model.Used("agent")

		assert.Equal(t, task.ModelSpend{Turns: turns, Tokens: int64(used.Input + used.Output)}, record.Spent.ModelSpend)
		assert.Greater(t, w.seen().Tokens, 200_000)
		assert.Contains(t, w.seen().Heard[2], "the-end")
		assert.Equal(t, "Total 198", w.file("report.md"))
		assert.Len(t, record.Effects, 20)
		histories := k.Histories()
		assert.Greater(t, len(histories), 1, "it continued as new")
		for _, events := range histories {
			size := 0
			for _, event := range events {
				size += event.Size()
			}
			t.Logf("a history of %d events and %d bytes", len(events), size)
			assert.Less(t, size, 4_000_000)
		}
	})
}
