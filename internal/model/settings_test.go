package model_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/model"
	scripted "github.com/readback/readback/internal/testkit/sandbox/model"
	"github.com/readback/readback/task"
)

func value(t *testing.T, text string) task.Value {
	t.Helper()
	v, err := task.ParseValue([]byte(text))
	require.NoError(t, err)
	return v
}

func TestOnlyOpenAIsOwnHostDefaultsToResponses(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]model.API{
		"": model.Responses, "https://api.openai.com/v1": model.Responses, "https://eu.api.openai.com/v1": model.Responses,
		"http://localhost:11434/v1": model.Chat, "https://api.openai.com.example.com": model.Chat,
	} {
		var got model.API
		env := map[string]string{"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "key"}
		set, err := model.NewSet(nil, func(name string) string { return env[name] }, model.Providers{model.OpenAI: func(c model.Config) model.Client {
			got = c.API
			return nil
		}})
		require.NoError(t, err)
		require.NoError(t, set.Check("openai/m"))
		assert.Equal(t, want, got, url)
	}
}

func TestAModelThatNeedsResponsesSaysWhatToSet(t *testing.T) {
	t.Parallel()
	server, _ := standIn(t)
	server.Script("gpt-6.1-sol", scripted.Sequence(scripted.Say("Yes")))
	_, err := open(t, "openai/gpt-6.1-sol", nil, server.Env()).Ask(t.Context(), withTool)
	require.ErrorContains(t, err, "set api: responses")
}

func TestEffortHeadersAndExtraBody(t *testing.T) {
	t.Parallel()
	for api, effort := range map[model.API]string{model.Messages: "output_config.effort", model.Responses: "reasoning.effort", model.Chat: "reasoning_effort"} {
		m, last := answering(t, model.Config{
			API: api, Effort: "low", Headers: map[string]string{"x-gateway": "Bearer hunter2-hunter2"},
			ExtraBody: value(t, `{"seed": 9007199254740993, "reasoning": {"summary": "auto"}, "output_config": {"a.b": 1}, "cache_control": null}`),
		}, http.StatusForbidden, `{"error": {"message": "hunter2-hunter2 has expired"}}`)
		_, err := m.Ask(t.Context(), withTool)
		require.ErrorContains(t, err, "[secret] has expired")
		assert.Equal(t, "Bearer hunter2-hunter2", last.header.Get("X-Gateway"))
		assert.Equal(t, `["low",9007199254740993,"auto",1]`, last.body.Get("["+effort+`,seed,reasoning.summary,output_config.a\.b,cache_control]`).Raw, api)
	}
}

func TestRequestSettingsAreChecked(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]model.Config{
		"api must be one of":           {API: model.Responses},
		"effort must be one of":        {Effort: "none"},
		"extra_body must be a mapping": {ExtraBody: value(t, "[]")},
		"cannot set max_tokens":        {ExtraBody: value(t, `{"max_tokens": null}`)},
		"a name that HTTP":             {Headers: map[string]string{"x-key:hunter2": ""}},
		"headers.x-key holds":          {Headers: map[string]string{"x-key": "hunter2\n"}},
	} {
		_, err := model.NewSet(map[string]model.Config{"anthropic/m": c}, func(string) string { return "" }, providers)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAFailureOrAFloodInA200IsNoReply(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		api    model.API
		answer string
	}{
		"it broke":  {model.Responses, `{"status":"failed","error":{"code":"server_error","message":"it broke"},"output":[]}`},
		"no route":  {model.Chat, `{"error":{"message":"no route"}}`},
		"too large": {model.Chat, strings.Repeat(" ", 17<<20)},
	} {
		m, _ := answering(t, model.Config{API: c.api}, http.StatusOK, c.answer)
		_, err := m.Ask(t.Context(), hello)
		require.ErrorContains(t, err, want)
	}
}
