package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// chat is Chat Completions. A reply with thinking has DeepSeek's field for it
// and Gemini's signature, and its calls' IDs say that both must come back.
type chat struct{ openAI }

const thoughtSuffix = "_thought"

// needsResponses matches the models that take tools only through the Responses API.
var needsResponses = regexp.MustCompile(`^gpt-6`)

type chatCall struct {
	ID       string
	Function struct{ Arguments string }
	Extra    struct {
		Google struct {
			Signature string `json:"thought_signature"`
		}
	} `json:"extra_content"`
}

func (call chatCall) check(thinking string) error {
	if !json.Valid([]byte(call.Function.Arguments)) {
		return errors.New("messages: the arguments of a tool call are not JSON")
	}
	if strings.HasSuffix(call.ID, thoughtSuffix) && call.Extra.Google.Signature != sign(thinking) {
		return errors.New("messages: reasoning_content and thought_signature must be passed back")
	}
	return nil
}

func (chat) parse(body []byte) (string, Conversation, error) {
	var request struct {
		Model           string
		MaxTokens       int `json:"max_completion_tokens"`
		LegacyMaxTokens int `json:"max_tokens"`
		Messages        []struct {
			Role, Content string
			CallID        string     `json:"tool_call_id"`
			Calls         []chatCall `json:"tool_calls"`
			Thinking      string     `json:"reasoning_content"`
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
	if len(request.Tools) > 0 && needsResponses.MatchString(request.Model) {
		errs = append(errs, fmt.Errorf("function tools are not supported for %s in /v1/chat/completions; use /v1/responses", request.Model))
	}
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
			if m.Thinking != "" {
				c.Thoughts = append(c.Thoughts, m.Thinking)
			}
			for _, call := range m.Calls {
				open, errs = append(open, call.ID), append(errs, call.check(m.Thinking))
			}
		}
	}
	return request.Model, c, cmp.Or(append(errs, open.allAnswered())...)
}

func (chat) reply(model string, c Conversation, r Reply) object {
	message, stop := object{"role": "assistant", "content": nil, "refusal": nil}, "stop"
	if r.Refused {
		message["refusal"] = cmp.Or(r.Text, "I cannot help with that.")
	} else if r.Text != "" {
		message["content"] = r.Text
	}
	if r.Thinking != "" {
		message["reasoning_content"] = r.Thinking
	}
	var calls []object
	for i, call := range r.Calls {
		id := fmt.Sprintf("call_%d_%d", c.Turn, i)
		calls = append(calls, object{"id": id, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		if r.Thinking != "" {
			calls[i]["id"], calls[i]["extra_content"] = id+thoughtSuffix, object{"google": object{"thought_signature": sign(r.Thinking)}}
		}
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
