package model_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/readback/readback/internal/model"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
	scripted "github.com/readback/readback/internal/testkit/sandbox/model"
	"github.com/readback/readback/task"
)

var withTool = model.Request{
	System: hello.System, Messages: hello.Messages, MaxTokens: hello.MaxTokens,
	Tools: []model.Tool{{Name: "read", Schema: task.ValueOf(map[string]string{"type": "object"})}},
}

// recorder is a server that gives one answer, and keeps the last request.
type recorder struct {
	body   gjson.Result
	header http.Header
}

func answering(t *testing.T, c model.Config, status int, answer string) (*model.Model, *recorder) {
	t.Helper()
	last := new(recorder)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		last.body, last.header = gjson.ParseBytes(body), r.Header
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	c.Provider, c.URL = providerOf(c.API), server.URL
	return open(t, "m", map[string]model.Config{"m": c}, nil), last
}

// envelopes put a model's turn in each API's reply.
var envelopes = map[model.API]string{
	model.Messages:  `{"role":"assistant","content":%s}`,
	model.Responses: `{"status":"completed","output":%s}`,
	model.Chat:      `{"choices":[{"message":%s}]}`,
}

// converse adds a turn and its answer to the request, by way of JSON as the ledger does.
func converse(t *testing.T, m *model.Model, request *model.Request) model.Reply {
	t.Helper()
	reply, err := m.Ask(t.Context(), *request)
	require.NoError(t, err)
	answer := model.Message{Text: "Go on"}
	for _, call := range reply.Message.Calls {
		answer = model.Message{Results: append(answer.Results, model.Result{CallID: call.ID, Text: "A long result"})}
	}
	stored, err := json.Marshal(append(slices.Clone(request.Messages), reply.Message, answer))
	require.NoError(t, err)
	request.Messages = nil
	require.NoError(t, json.Unmarshal(stored, &request.Messages))
	return reply
}

func TestATurnGoesBackAsItCame(t *testing.T) {
	t.Parallel()
	const call = `"id":"c1","type":"function","function":{"name":"read","arguments":"{\"z\": 1, \"a\": 2}"}`
	for name, c := range map[string]struct {
		api        model.API
		turn, text string
	}{
		"nothing extra":     {model.Chat, `{"role":"assistant","content":null,"tool_calls":[{` + call + `}]}`, ""},
		"reasoning content": {model.Chat, `{"role":"assistant","content":"","reasoning_content":"I should read it first.","tool_calls":[{` + call + `}]}`, ""},
		"a call's signature": {
			model.Chat, `{"role":"assistant","tool_calls":[{` + call + `,"extra_content":{"google":{"thought_signature":"c2ln"}}}]}`, "",
		},
		"content in parts": {model.Chat, `{"role":"assistant","content":[{"type":"thinking","thinking":[{"type":"text","text":"The customer sounds rude."}]},` +
			`{"type":"text","text":"The ticket asks for a refund."}]}`, "The ticket asks for a refund."},
		"only thinking": {model.Chat, `{"role":"assistant","content":[{"type":"reasoning","text":"Rude."}]}`, ""},
		"blocks in their order": {model.Messages, `[{"type":"thinking","thinking":"","signature":"c2ln"},{"type":"text","text":"One.","later":1e400},` +
			`{"type":"redacted_thinking","data":"eA"},{"type":"novel","text":"Rude."},{"type":"tool_use","id":"c1","name":"read","input":{"z":9007199254740993,"a":1.0}}]`, "One."},
		"items in their order": {model.Responses, `[{"type":"reasoning","id":"rs_1","summary":[],"content":[{"type":"reasoning_text","text":"Rude."}],"encrypted_content":"eA"},` +
			`{"type":"message","id":"m1","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"Let me see."}]},{"type":"novel"},` +
			`{"type":"message","id":"m2","role":"assistant","phase":"final_answer","content":[{"type":"output_text","text":"One."}]}]`, "One."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, last := answering(t, model.Config{API: c.api}, http.StatusOK, fmt.Sprintf(envelopes[c.api], c.turn))
			request := withTool
			assert.Equal(t, c.text, converse(t, m, &request).Message.Text)
			converse(t, m, &request)
			switch c.api {
			case model.Chat:
				assert.Equal(t, c.turn, last.body.Get("messages.2").Raw)
			case model.Messages:
				assert.Equal(t, c.turn, last.body.Get("messages.1.content").Raw)
			default:
				assert.Contains(t, last.body.Get("input").Raw, c.turn[1:len(c.turn)-1])
				assert.Equal(t, "[false,false]", last.body.Get("[store,tools.0.strict]").Raw)
			}
		})
	}
}

func TestThinkingInTheTextIsNotOutput(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"<think>Rude.</think>\n\nA refund.":                  "A refund.",
		"\n<thought>Rude.</thought><think></think>A refund.": "A refund.",
		"[THINK]Rude.[/THINK]A refund.":                      "A refund.",
		"<thinking>Rude, and":                                "",
		"Rude.\n</think>\n\nA refund.":                       "A refund.",
		"It puts <think> and </think> around it.":            "It puts <think> and </think> around it.",
	} {
		m, _ := answering(t, model.Config{API: model.Chat}, http.StatusOK, fmt.Sprintf(`{"choices":[{"message":{"content":%q}}]}`, text))
		request := withTool
		assert.Equal(t, want, converse(t, m, &request).Message.Text)
	}

	const quoting = "It fails, since it says:\n</think>\nIt passes."
	m, _ := answering(t, model.Config{API: model.Chat}, http.StatusOK, fmt.Sprintf(`{"choices":[{"message":{"content":%q}}]}`, quoting))
	request := hello
	assert.Equal(t, quoting, converse(t, m, &request).Message.Text, "a judge's words are not cut at a quoted tag")
}

func thinker(seen *scripted.Conversation) scripted.Script {
	return func(c scripted.Conversation) scripted.Reply {
		*seen = c
		return scripted.Reply{Thinking: fmt.Sprint("thought ", c.Turn)}.And("read", "{}")
	}
}

func TestAChangedConversationKeepsOnlyValidSignatures(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, m *model.Model, server *scripted.Server, _ *fault.Set) {
		var seen scripted.Conversation
		server.Script("m", thinker(&seen))
		request := withTool
		for range 3 {
			converse(t, m, &request)
		}
		request.Messages[2].Results[0].Text = "Short"
		converse(t, m, &request)
		converse(t, m, &request)
		want := []string{"thought 0", "thought 1", "thought 2", "thought 3"}
		if request.Messages[1].Original.API == model.Messages {
			want = []string{"thought 0", "thought 3"}
		}
		assert.Equal(t, want, seen.Thoughts)

		request.System = "Be briefer."
		converse(t, m, &request)
	})
}

func TestTheStandInsRefuseThinkingThatWasChanged(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, m *model.Model, server *scripted.Server, _ *fault.Set) {
		server.Script("m", thinker(new(scripted.Conversation)))
		request := withTool
		converse(t, m, &request)
		original := request.Messages[1].Original
		original.JSON = strings.Replace(original.JSON, "thought 0", "another", 1)
		_, err := m.Ask(t.Context(), request)
		require.ErrorContains(t, err, "400")
	})
}

func TestATurnWithNothingButThinkingCanGoBack(t *testing.T) {
	t.Parallel()
	eachAPI(t, func(t *testing.T, m *model.Model, server *scripted.Server, _ *fault.Set) {
		server.Script("m", scripted.Sequence(scripted.Reply{Thinking: "So", Truncated: true}, scripted.Reply{Text: " "}, scripted.Say("Yes")))
		request := withTool
		assert.Empty(t, converse(t, m, &request).Message.Text)
		converse(t, m, &request)
		assert.Equal(t, "Yes", converse(t, m, &request).Message.Text)
	})
}

func TestAConversationMovesBetweenModelsAndAPIs(t *testing.T) {
	t.Parallel()
	server, _ := standIn(t)
	request := withTool
	for _, name := range []string{"a", "b"} {
		server.Script(name, scripted.Sequence(scripted.Reply{Text: "So"}.And("read", "{}").And("read", "{")))
	}
	for _, api := range []model.API{model.Chat, model.Responses, model.Messages, model.Chat} {
		for _, name := range []string{"a", "b", "a"} {
			converse(t, open(t, name, map[string]model.Config{name: {Provider: providerOf(api), API: api}}, server.Env()), &request)
		}
	}
}

func TestATurnStoredWithoutItsOriginalGoesBack(t *testing.T) {
	t.Parallel()
	request := hello
	request.Messages = nil
	require.NoError(t, json.Unmarshal([]byte(`[{"text":"Hello"},
		{"from_model":true,"thoughts":[{"text":"Hm.","signature":"c2ln"}],"calls":[{"id":"c1","name":"read","arguments":"{}"}]},
		{"results":[{"call_id":"c1","text":"Read"}]}]`), &request.Messages))
	m, last := answering(t, model.Config{API: model.Messages}, http.StatusOK, fmt.Sprintf(envelopes[model.Messages], "[]"))
	converse(t, m, &request)
	assert.JSONEq(t, `[{"type":"thinking","thinking":"Hm.","signature":"c2ln"},{"type":"tool_use","id":"c1","name":"read","input":{}}]`,
		last.body.Get("messages.1.content").Raw)
}
