package model_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/model"
	"github.com/readback/readback/internal/model/anthropic"
	"github.com/readback/readback/internal/model/openai"
	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
	scripted "github.com/readback/readback/internal/testkit/sandbox/model"
	"github.com/readback/readback/task"
)

var providers = model.Providers{model.Anthropic: anthropic.New, model.OpenAI: openai.New}

var hello = model.Request{System: "Be brief.", Messages: []model.Message{{Text: "Hello"}}, MaxTokens: 100}

func open(t *testing.T, name string, configs map[string]model.Config, env map[string]string) *model.Model {
	t.Helper()
	set, err := model.NewSet(configs, func(name string) string { return env[name] }, providers)
	require.NoError(t, err)
	m, err := set.Model(name)
	require.NoError(t, err)
	return m
}

func providerOf(api model.API) model.Provider {
	if api == model.Messages {
		return model.Anthropic
	}
	return model.OpenAI
}

func standIn(t *testing.T) (*scripted.Server, *fault.Set) {
	t.Helper()
	box, err := sandbox.Start(0)
	require.NoError(t, err)
	t.Cleanup(box.Close)
	return scripted.Mount(box), box.Faults
}

func eachAPI(t *testing.T, test func(t *testing.T, m *model.Model, server *scripted.Server, faults *fault.Set)) {
	for _, api := range []model.API{model.Messages, model.Responses, model.Chat} {
		t.Run(string(api), func(t *testing.T) {
			t.Parallel()
			server, faults := standIn(t)
			test(t, open(t, "m", map[string]model.Config{"m": {Provider: providerOf(api), API: api}}, server.Env()), server, faults)
		})
	}
}

func TestAConversationSurvivesTheWire(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, m *model.Model, server *scripted.Server, _ *fault.Set) {
		const args, schema = `{"amount":9007199254740993}`, `{"properties":{"amount":{"maximum":9007199254740993}},"type":"object"}`
		server.Script("m", func(c scripted.Conversation) scripted.Reply {
			if c.Turn == 0 {
				return scripted.Call("pay", args).And("pay", `{"amount":`)
			}
			return scripted.Say(fmt.Sprint(c.System, c.Heard, string(c.Tools["pay"])))
		})
		parsed, err := task.ParseValue([]byte(schema))
		require.NoError(t, err)
		request := hello
		request.Tools = []model.Tool{{Name: "pay", Description: "Pays.", Schema: parsed}}

		first, err := m.Ask(t.Context(), request)
		require.NoError(t, err)
		calls := first.Message.Calls
		require.Len(t, calls, 2)
		assert.Equal(t, args, calls[0].Arguments, "integers do not pass through a float")
		assert.EqualValues(t, server.Used("m").Input+server.Used("m").Output, first.Usage.Total())

		request.Messages = []model.Message{
			hello.Messages[0], first.Message,
			{Results: []model.Result{{CallID: calls[0].ID, Text: "paid"}, {CallID: calls[1].ID, Text: "broken", Failed: true}}},
			{FromModel: true}, {Text: "Go on"},
		}
		second, err := m.Ask(t.Context(), request)
		require.NoError(t, err, "broken arguments and an empty turn can be sent back")
		assert.Equal(t, fmt.Sprint("Be brief.", []string{"Hello", "paid", "broken", "Go on"}, schema), second.Message.Text)
	})
}

func TestStops(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, m *model.Model, server *scripted.Server, _ *fault.Set) {
		for want, reply := range map[model.Stop]scripted.Reply{
			model.StopFinished: {}, model.StopTruncated: {Text: "So", Truncated: true}, model.StopRefused: {Refused: true},
		} {
			server.Script("m", scripted.Sequence(reply))
			got, err := m.Ask(t.Context(), hello)
			require.NoError(t, err)
			assert.Equal(t, want, got.Stop)
		}
	})
}

func TestFailuresAreClassedAndNeverRetried(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, m *model.Model, server *scripted.Server, faults *fault.Set) {
		server.Script("m", scripted.Sequence(scripted.Reply{Overflow: true}))
		for i, c := range []struct {
			fault fault.Spec
			want  model.Error
		}{
			{fault.Spec{Kind: fault.Throttle, Delay: 7 * time.Second}, model.Error{Code: task.CodeModelUnavailable, Throttled: true, RetryAfter: 7 * time.Second}},
			{fault.Spec{Kind: fault.Status, Status: 529}, model.Error{Code: task.CodeModelUnavailable}},
			{fault.Spec{Kind: fault.Status, Status: 429, Code: "insufficient_quota"}, model.Error{Code: task.CodeModelDenied}},
			{fault.Spec{Kind: fault.Status, Status: 401}, model.Error{Code: task.CodeModelDenied}},
			{fault.Spec{Kind: fault.Status, Status: 404}, model.Error{Code: task.CodeModelRejected}},
			{fault.Spec{Kind: fault.Status, Status: 200}, model.Error{Code: task.CodeModelUnavailable, MaybeBilled: true}},
			{fault.Spec{Kind: fault.LostReply}, model.Error{Code: task.CodeModelUnavailable, MaybeBilled: true}},
			{fault.Spec{Kind: fault.Hold, Delay: time.Millisecond}, model.Error{Code: task.CodeContextOverflow}},
		} {
			c.fault.Op = scripted.OpAsk
			injected := faults.Add(c.fault)
			_, err := m.Ask(t.Context(), hello)
			var got *model.Error
			require.ErrorAs(t, err, &got, "%+v", c.fault)
			c.want.Message = got.Message
			assert.Equal(t, c.want, *got, "%+v", c.fault)
			assert.Equal(t, 1, injected.Fired())
			assert.Equal(t, i+1, faults.Requests(scripted.OpAsk, ""))
		}
	})
}

func TestAKeyStaysWithItsHostAndOutOfErrors(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, _ *model.Model, server *scripted.Server, faults *fault.Set) {
		for provider, url := range map[model.Provider]string{model.Anthropic: server.AnthropicURL, model.OpenAI: server.OpenAIURL} {
			for _, key := range []string{"", "sk-wrong-secret"} {
				m := open(t, "local", map[string]model.Config{"local": {Provider: provider, URL: url, APIKey: key}}, server.Env())
				_, err := m.Ask(t.Context(), hello)
				require.ErrorContains(t, err, "401")
				assert.NotContains(t, err.Error(), "sk-wrong")
			}
		}
		assert.Zero(t, faults.Requests(scripted.OpAsk, scripted.Key))
	})
}

func TestASloppyLocalServer(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write([]byte(`{"choices":[{"message":{"tool_calls":[{"function":{"name":"a","arguments":"{}"}},{"function":{"name":"b","arguments":"{}"}}]}}]}`))
	}))
	t.Cleanup(server.Close)
	reply, err := open(t, "openai/m", nil, map[string]string{"OPENAI_BASE_URL": server.URL}).Ask(t.Context(), hello)
	require.NoError(t, err)
	assert.NotEqual(t, reply.Message.Calls[0].ID, reply.Message.Calls[1].ID)
	assert.Positive(t, reply.Usage.Input, "uncounted tokens are estimated")
}

func TestSettings(t *testing.T) {
	t.Parallel()
	noEnv := func(string) string { return "" }
	_, err := model.NewSet(map[string]model.Config{"a": {}, "openai/b": {URL: "localhost:1"}}, noEnv, providers)
	require.ErrorContains(t, err, "models.a: provider must be")
	require.ErrorContains(t, err, "models.openai/b: url")

	set, err := model.NewSet(nil, noEnv, providers)
	require.NoError(t, err)
	require.ErrorContains(t, set.Check("anthropic/x"), "ANTHROPIC_API_KEY")
	require.ErrorContains(t, set.Check("gpt"), "openai/<name>")

	var prices *model.Prices
	require.NoError(t, task.ValueOf(map[string]string{"input": "3", "output": "15", "cache_read": "0.30"}).Decode(&prices))
	assert.Equal(t, "0.00783", prices.Of(model.Usage{Input: 1000, CacheWrite: 100, CacheRead: 10_100, Output: 100}).String())
}
