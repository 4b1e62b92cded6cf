// Package model describes a conversation with a language model in no provider's
// format. Its subpackages speak to the providers, so that it links no SDK. One
// call makes one request: whether to try again is the workflow's decision,
// because every request costs money.
package model

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/readback/readback/task"
)

// Request is a whole conversation, in no provider's format.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	// MaxTokens bounds the reply.
	MaxTokens int64
}

// Tool is something that the model may call.
type Tool struct {
	Name        string     `json:"name"`
	Description string     `json:"description"`
	Schema      task.Value `json:"schema"`
}

// Message is one side's turn. The ledger stores it as JSON.
type Message struct {
	FromModel bool   `json:"from_model,omitempty"`
	Text      string `json:"text,omitempty"`
	// Calls are the model's. Like Text they are read from Original, which is what goes back.
	Calls    []Call    `json:"calls,omitempty"`
	Original *Original `json:"original,omitempty"`
	// Displaced tells a client that what precedes Original has changed since the model wrote it.
	Displaced bool `json:"-"`
	// Thoughts are found only in turns that were stored without an Original.
	Thoughts []Thought `json:"thoughts,omitempty"`
	// Results answer the calls of the message before, all of them and in order.
	Results []Result `json:"results,omitempty"`
}

// Thought is a thinking block, which Anthropic needs back as it was.
type Thought struct {
	Text      string `json:"text,omitempty"`
	Signature string `json:"signature,omitempty"`
	Redacted  string `json:"redacted,omitempty"`
}

// Call is a request for a tool. Arguments is whatever the model wrote, which
// need not be JSON.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Object returns the arguments as a provider takes them back. Most refuse a
// conversation with broken ones, though they let the model write them.
func (c Call) Object() json.RawMessage {
	if json.Valid([]byte(c.Arguments)) && strings.HasPrefix(strings.TrimSpace(c.Arguments), "{") {
		return json.RawMessage(c.Arguments)
	}
	return json.RawMessage("{}")
}

// Result answers a [Call].
type Result struct {
	CallID string `json:"call_id"`
	Text   string `json:"text"`
	Failed bool   `json:"failed,omitempty"`
}

// Reply is a model's turn.
type Reply struct {
	Message Message `json:"message"`
	Stop    Stop    `json:"stop"`
	Usage   Usage   `json:"usage"`
}

// Stop says why a reply ended.
type Stop string

// The reasons.
const (
	StopFinished Stop = "finished"
	// StopTruncated means that the reply was cut off, so its calls may be too.
	StopTruncated Stop = "truncated"
	StopRefused   Stop = "refused"
)

// Usage counts tokens. The fields do not overlap.
type Usage struct {
	Input      int64 `json:"input"`
	CacheRead  int64 `json:"cache_read,omitempty"`
	CacheWrite int64 `json:"cache_write,omitempty"`
	Output     int64 `json:"output"`
}

// Prompt is every token that went in.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// Total is every token that went in or came out.
func (u Usage) Total() int64 { return u.Prompt() + u.Output }

// Client makes one request of one model. It reports an HTTP status as a
// [StatusError], or any failure that it has classed itself as an [*Error].
type Client interface {
	Ask(ctx context.Context, request Request) (Reply, error)
}

// ClientFunc is a function that serves as a [Client].
type ClientFunc func(context.Context, Request) (Reply, error)

// Ask implements [Client].
func (f ClientFunc) Ask(ctx context.Context, request Request) (Reply, error) { return f(ctx, request) }

// Model is one configured model.
type Model struct {
	config Config
	client Client
}

// Prices returns the model's prices, or nil if the settings give none.
func (m *Model) Prices() *Prices { return m.config.Prices }

// MaxOutputTokens is the most that one reply may take.
func (m *Model) MaxOutputTokens() int64 { return m.config.MaxOutputTokens }

// Ask makes one request. The error is always an [*Error].
func (m *Model) Ask(ctx context.Context, request Request) (Reply, error) {
	request, prefix := request.forModel(m.config.Name)
	reply, err := m.client.Ask(ctx, request)
	if err != nil {
		return Reply{}, classify(err, m.config.secrets())
	}
	reply.Message.FromModel, reply.Message.Text = true, withoutThinking(reply.Message.Text, request)
	if original := reply.Message.Original; original != nil {
		original.Model, original.Prefix = m.config.Name, prefix
	}
	// Some local servers give no IDs, or the same one each time.
	seen := map[string]bool{"": true}
	for _, earlier := range request.Messages {
		for _, call := range earlier.Calls {
			seen[call.ID] = true
		}
	}
	for i := range reply.Message.Calls {
		call := &reply.Message.Calls[i]
		if seen[call.ID] {
			call.ID = fmt.Sprintf("call_%d_%d", len(request.Messages), i)
		}
		seen[call.ID] = true
	}
	// A server that counts nothing must not make the budget endless.
	if u := reply.Usage; u.Prompt() <= 0 || min(u.Input, u.CacheRead, u.CacheWrite, u.Output) < 0 {
		reply.Usage = Usage{Input: request.Estimate(), Output: reply.Message.Estimate()}
	}
	return reply, nil
}

// bytesPerToken is low for English and about right for JSON.
const bytesPerToken = 3

// Estimate guesses the tokens of a request before it is sent.
func (r Request) Estimate() int64 {
	size := len(r.System)
	for _, tool := range r.Tools {
		size += len(tool.Name) + len(tool.Description) + tool.Schema.Size()
	}
	tokens := int64(size / bytesPerToken)
	for _, m := range r.Messages {
		tokens += m.Estimate()
	}
	return tokens
}

// Estimate guesses the tokens of a message.
func (m Message) Estimate() int64 {
	const framing = 24
	size := framing + len(m.Text)
	for _, thought := range m.Thoughts {
		size += len(thought.Text)
	}
	for _, call := range m.Calls {
		size += framing + len(call.Name) + len(call.Arguments)
	}
	for _, result := range m.Results {
		size += framing + len(result.Text)
	}
	if m.Original != nil {
		size = max(size, len(m.Original.JSON))
	}
	return int64(size / bytesPerToken)
}

// Nothing stands for an empty turn.
const Nothing = "(nothing)"

// Spoken is the text to send for a message. Providers refuse an empty one.
func (m Message) Spoken() string {
	if strings.TrimSpace(m.Text) != "" {
		return m.Text
	}
	if len(m.Calls)+len(m.Results) == 0 {
		return Nothing
	}
	return ""
}
