package model

import (
	"encoding/json"
	"slices"
)

// Script stands in for a model. It should depend on the conversation alone, so
// that a request which is made again gets the same answer.
type Script func(Conversation) Reply

// Sequence gives its replies one a turn, and the last for ever after.
func Sequence(replies ...Reply) Script {
	return func(c Conversation) Reply { return replies[min(c.Turn, len(replies)-1)] }
}

// Conversation is a request as a script sees it.
type Conversation struct {
	System string
	// Turn counts the model's earlier replies.
	Turn int
	// Heard holds each user message and tool result, oldest first.
	Heard []string
	// Tools maps each tool that is offered to its schema.
	Tools     map[string]json.RawMessage
	MaxTokens int
	// Tokens is the size of the request, at four bytes a token.
	Tokens int
	// Thoughts holds the thinking that came back, oldest first.
	Thoughts []string

	// said is all that a signature of the next turn covers.
	said string
}

// Last returns the newest user message or tool result.
func (c Conversation) Last() string { return c.Heard[len(c.Heard)-1] }

// Reply is a scripted turn. The zero value is an empty reply.
type Reply struct {
	Text  string
	Calls []ToolCall
	// Thinking goes where each API puts it, signed, and must come back.
	Thinking string
	// Truncated and Refused set the reason for stopping.
	Truncated, Refused bool
	// Overflow answers that the request does not fit in the context window.
	Overflow bool
}

// ToolCall is a call with its arguments as JSON. Anthropic's wire can carry
// only valid JSON, so there anything else arrives as a string.
type ToolCall struct{ Name, Arguments string }

// Say is a reply with text and no call.
func Say(text string) Reply { return Reply{Text: text} }

// Call is a reply with one call.
func Call(name, arguments string) Reply { return Reply{}.And(name, arguments) }

// And adds a call to the reply.
func (r Reply) And(name, arguments string) Reply {
	r.Calls = append(slices.Clone(r.Calls), ToolCall{name, arguments})
	return r
}

// Done calls the tool by which an agent says that it has finished.
func Done(summary string) Reply {
	arguments, _ := json.Marshal(map[string]string{"summary": summary})
	return Call("done", string(arguments))
}

const bytesPerToken = 4

func (r Reply) tokens() int {
	size := len(r.Text) + len(r.Thinking)
	for _, call := range r.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return 1 + size/bytesPerToken
}
