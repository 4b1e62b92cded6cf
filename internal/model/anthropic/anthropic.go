// Package anthropic speaks Anthropic's Messages API through its official SDK.
package anthropic

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/readback/readback/internal/model"
	"github.com/readback/readback/task"
)

// New returns the client of one model.
func New(c model.Config) model.Client {
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithHTTPClient(c.HTTPClient()), option.WithMaxRetries(0),
		// Its spans could carry the conversation.
		option.WithoutOpenTelemetry(),
		// The context has the real deadline. With none here, the SDK refuses a large max_tokens.
		option.WithRequestTimeout(task.MaxDuration.Std()),
	}
	if c.URL != "" {
		options = append(options, option.WithBaseURL(c.URL))
	}
	if c.APIKey != "" {
		options = append(options, option.WithAPIKey(c.APIKey))
	}
	messages := anthropic.NewClient(options...).Messages

	return model.ClientFunc(func(ctx context.Context, request model.Request) (model.Reply, error) {
		answer, err := messages.New(ctx, paramsOf(c, request))
		if refused, ok := errors.AsType[*anthropic.Error](err); ok {
			return model.Reply{}, model.StatusError{Response: refused.Response, Detail: refused.RawJSON()}
		} else if err != nil {
			return model.Reply{}, err
		}
		if answer == nil || answer.Role != "assistant" {
			return model.Reply{}, errors.New("the reply is not a message")
		}
		return replyOf(answer), nil
	})
}

func paramsOf(c model.Config, request model.Request) anthropic.MessageNewParams {
	params := anthropic.MessageNewParams{
		Model: c.Name, MaxTokens: request.MaxTokens, System: []anthropic.TextBlockParam{{Text: request.System}},
	}
	params.OutputConfig.Effort = anthropic.OutputConfigEffort(c.Effort)
	if len(request.Tools) > 0 {
		// Each turn of an agent sends the last one again.
		params.CacheControl = anthropic.NewCacheControlEphemeralParam()
	}
	for _, tool := range request.Tools {
		params.Tools = append(params.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: tool.Name, Description: anthropic.String(tool.Description),
			InputSchema: param.Override[anthropic.ToolInputSchemaParam](json.RawMessage(tool.Schema.String())),
		}})
	}
	for _, m := range request.Messages {
		if original, ok := m.OriginalFor(model.Messages); ok {
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(replayed(m, original)...))
		} else if m.FromModel {
			params.Messages = append(params.Messages, anthropic.NewAssistantMessage(blocksOf(m)...))
		} else {
			params.Messages = append(params.Messages, anthropic.NewUserMessage(blocksOf(m)...))
		}
	}
	return params
}

func blocksOf(m model.Message) (blocks []anthropic.ContentBlockParamUnion) {
	for _, thought := range m.Thoughts {
		if thought.Redacted != "" {
			blocks = append(blocks, anthropic.NewRedactedThinkingBlock(thought.Redacted))
		} else {
			blocks = append(blocks, anthropic.NewThinkingBlock(thought.Signature, thought.Text))
		}
	}
	for _, result := range m.Results {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.CallID, result.Text, result.Failed))
	}
	if text := m.Spoken(); text != "" {
		blocks = append(blocks, anthropic.NewTextBlock(text))
	}
	for _, call := range m.Calls {
		blocks = append(blocks, anthropic.NewToolUseBlock(call.ID, call.Object(), call.Name))
	}
	return blocks
}

func replyOf(answer *anthropic.Message) model.Reply {
	reply := model.Reply{Stop: model.StopFinished, Usage: model.Usage{
		Input: answer.Usage.InputTokens, Output: answer.Usage.OutputTokens,
		CacheRead: answer.Usage.CacheReadInputTokens, CacheWrite: answer.Usage.CacheCreationInputTokens,
	}}
	switch answer.StopReason {
	case anthropic.StopReasonMaxTokens, anthropic.StopReasonModelContextWindowExceeded, anthropic.StopReasonPauseTurn:
		reply.Stop = model.StopTruncated
	case anthropic.StopReasonRefusal:
		reply.Stop = model.StopRefused
	default:
	}
	m := &reply.Message
	m.Original = &model.Original{API: model.Messages, JSON: answer.JSON.Content.Raw()}
	for _, block := range answer.Content {
		switch block.Type {
		case "text":
			m.Text += block.Text
		case "tool_use":
			m.Calls = append(m.Calls, model.Call{ID: block.ID, Name: block.Name, Arguments: string(block.Input)})
		}
	}
	return reply
}
