package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

type openAI struct{}

func (openAI) parse(body []byte) (string, Conversation, error) {
	var request struct {
		Model           string
		MaxTokens       int `json:"max_completion_tokens"`
		LegacyMaxTokens int `json:"max_tokens"`
		Messages        []struct {
			Role, Content string
			CallID        string                `json:"tool_call_id"`
			Calls         []struct{ ID string } `json:"tool_calls"`
		}
		Tools []struct {
			Function struct {
				Name       string
				Parameters json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return "", Conversation{}, err
	}
	c := Conversation{MaxTokens: cmp.Or(request.MaxTokens, request.LegacyMaxTokens), Tools: map[string]json.RawMessage{}}
	for _, tool := range request.Tools {
		c.Tools[tool.Function.Name] = tool.Function.Parameters
	}
	var open openCalls
	var errs []error
	for _, m := range request.Messages {
		switch m.Role {
		case "system":
			c.System += m.Content
		case "user":
			c.Heard, errs = append(c.Heard, m.Content), append(errs, open.allAnswered())
		case "tool":
			c.Heard, errs = append(c.Heard, m.Content), append(errs, open.answer(m.CallID))
		case "assistant":
			c.Turn++
			errs = append(errs, open.allAnswered())
			if m.Content == "" && len(m.Calls) == 0 {
				errs = append(errs, errors.New("messages: an assistant message needs content or tool_calls"))
			}
			for _, call := range m.Calls {
				open = append(open, call.ID)
			}
		}
	}
	return request.Model, c, cmp.Or(append(errs, open.allAnswered())...)
}

func (openAI) reply(model string, c Conversation, r Reply) object {
	message, stop := object{"role": "assistant", "content": nil, "refusal": nil}, "stop"
	if r.Refused {
		message["refusal"] = cmp.Or(r.Text, "I cannot help with that.")
	} else if r.Text != "" {
		message["content"] = r.Text
	}
	var calls []object
	for i, call := range r.Calls {
		calls = append(calls, object{
			"id": fmt.Sprintf("call_%d_%d", c.Turn, i), "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments},
		})
		message["tool_calls"], stop = calls, "tool_calls"
	}
	if r.Truncated {
		stop = "length"
	}
	return object{
		"id": fmt.Sprintf("chatcmpl-%d", c.Turn), "object": "chat.completion", "model": model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": stop}},
		"usage":   object{"prompt_tokens": c.Tokens, "completion_tokens": c.billed(r), "total_tokens": c.Tokens + c.billed(r)},
	}
}

func (openAI) failure(status int, code, message string) object {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"type": kind, "code": code, "message": message, "param": nil}}
}

func (o openAI) overflow(tokens int) object {
	return o.failure(http.StatusBadRequest, "context_length_exceeded", fmt.Sprintf("Your messages resulted in %d tokens.", tokens))
}
