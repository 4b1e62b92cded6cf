// Package openai speaks the APIs of OpenAI and of compatible servers through OpenAI's official SDK.
package openai

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/readback/readback/internal/model"
)

// New returns the client of one model.
func New(c model.Config) model.Client {
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithHTTPClient(c.HTTPClient()), option.WithMaxRetries(0)}
	if c.URL != "" {
		options = append(options, option.WithBaseURL(c.URL))
	}
	if c.APIKey != "" {
		options = append(options, option.WithAPIKey(c.APIKey))
	}
	// openai.NewClient would add this process's OPENAI_* variables, whatever the host.
	completions := openai.NewChatCompletionService(options...)

	return model.ClientFunc(func(ctx context.Context, request model.Request) (model.Reply, error) {
		var response *http.Response
		answer, err := completions.New(ctx, openAIParams(c, request), option.WithResponseInto(&response))
		// Compatible servers shape their errors in many ways, not all of which the SDK reads.
		if err != nil && response != nil && response.StatusCode >= http.StatusMultipleChoices {
			body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
			return model.Reply{}, model.StatusError{Response: response, Detail: string(body)}
		} else if err != nil {
			return model.Reply{}, err
		}
		if answer == nil || len(answer.Choices) == 0 {
			return model.Reply{}, errors.New("the reply has no choices")
		}
		return openAIReply(answer), nil
	})
}

func openAIParams(c model.Config, request model.Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{
		Model: c.Name, Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(request.System)},
	}
	if c.LegacyMaxTokens {
		params.MaxTokens = openai.Int(request.MaxTokens)
	} else {
		params.MaxCompletionTokens = openai.Int(request.MaxTokens)
	}
	for _, tool := range request.Tools {
		schema := openai.FunctionParameters{}
		fields, _ := tool.Schema.Fields()
		for name, value := range fields {
			schema[name] = value
		}
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: tool.Name, Description: openai.String(tool.Description), Parameters: schema,
		}))
	}
	for _, m := range request.Messages {
		if m.FromModel {
			params.Messages = append(params.Messages, openAIAssistant(m))
			continue
		}
		for _, result := range m.Results {
			params.Messages = append(params.Messages, openai.ToolMessage(result.Text, result.CallID))
		}
		if text := m.Spoken(); text != "" {
			params.Messages = append(params.Messages, openai.UserMessage(text))
		}
	}
	return params
}

func openAIAssistant(m model.Message) openai.ChatCompletionMessageParamUnion {
	var said openai.ChatCompletionAssistantMessageParam
	if text := m.Spoken(); text != "" {
		said.Content.OfString = openai.String(text)
	}
	for _, call := range m.Calls {
		said.ToolCalls = append(said.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: string(call.Object())},
			},
		})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &said}
}

func openAIReply(answer *openai.ChatCompletion) model.Reply {
	choice, details := answer.Choices[0], answer.Usage.PromptTokensDetails
	reply := model.Reply{
		Stop: model.StopFinished, Message: model.Message{Text: cmp.Or(choice.Message.Refusal, choice.Message.Content)},
		Usage: model.Usage{
			Input:     answer.Usage.PromptTokens - details.CachedTokens - details.CacheWriteTokens,
			CacheRead: details.CachedTokens, CacheWrite: details.CacheWriteTokens, Output: answer.Usage.CompletionTokens,
		},
	}
	switch {
	case choice.Message.Refusal != "" || choice.FinishReason == "content_filter":
		reply.Stop = model.StopRefused
	case choice.FinishReason == "length":
		reply.Stop = model.StopTruncated
	}
	for _, call := range choice.Message.ToolCalls {
		reply.Message.Calls = append(reply.Message.Calls, model.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
	}
	return reply
}
