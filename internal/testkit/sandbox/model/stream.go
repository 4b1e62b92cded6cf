package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"

	"github.com/tidwall/gjson"
)

// streamer is a protocol as coding agents speak it. Readback itself never streams.
type streamer interface {
	events(reply object) []object
}

// overhear reads a coding agent's request without judging it: those programs
// rewrite their conversations under rules that the providers keep for them.
func overhear(body []byte) (string, Conversation) {
	c := Conversation{MaxTokens: math.MaxInt32, Tools: map[string]json.RawMessage{}}
	request := gjson.ParseBytes(body)
	for _, name := range request.Get("tools.#.name").Array() {
		c.Tools[name.String()] = json.RawMessage(`{"type": "object"}`)
	}
	speaking := false
	for _, item := range append(request.Get("messages").Array(), request.Get("input").Array()...) {
		fromModel := responsesItem{Type: item.Get("type").String(), Role: item.Get("role").String()}.fromModel()
		if !fromModel {
			c.Heard = append(c.Heard, texts(item)...)
		} else if !speaking {
			c.Turn++
		}
		speaking = fromModel
	}
	return request.Get("model").String(), c
}

func texts(part gjson.Result) (found []string) {
	switch {
	case part.Type == gjson.String:
		return []string{part.String()}
	case part.IsArray():
		for _, inner := range part.Array() {
			found = append(found, texts(inner)...)
		}
	case part.IsObject():
		for _, field := range []string{"text", "content", "output"} {
			found = append(found, texts(part.Get(field))...)
		}
	}
	return found
}

func (anthropic) events(reply object) []object {
	opening := maps.Clone(reply)
	opening["content"], opening["stop_reason"] = []object{}, nil
	events := []object{{"type": "message_start", "message": opening}}
	for i, block := range reply["content"].([]object) {
		empty, deltas := maps.Clone(block), []object{}
		switch block["type"] {
		case "thinking":
			empty["thinking"], empty["signature"] = "", ""
			deltas = append(deltas, object{"type": "thinking_delta", "thinking": block["thinking"]}, object{"type": "signature_delta", "signature": block["signature"]})
		case "text":
			empty["text"], deltas = "", append(deltas, object{"type": "text_delta", "text": block["text"]})
		case "tool_use":
			input, _ := json.Marshal(block["input"])
			empty["input"], deltas = object{}, append(deltas, object{"type": "input_json_delta", "partial_json": string(input)})
		}
		events = append(events, object{"type": "content_block_start", "index": i, "content_block": empty})
		for _, delta := range deltas {
			events = append(events, object{"type": "content_block_delta", "index": i, "delta": delta})
		}
		events = append(events, object{"type": "content_block_stop", "index": i})
	}
	return append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": reply["stop_reason"]}, "usage": reply["usage"]}, object{"type": "message_stop"})
}

func (responses) events(reply object) []object {
	events := []object{{"type": "response.created", "response": object{"id": reply["id"], "status": "in_progress"}}}
	for i, item := range reply["output"].([]object) {
		events = append(events, object{"type": "response.output_item.done", "output_index": i, "item": item})
	}
	return append(events, object{"type": fmt.Sprint("response.", reply["status"]), "response": reply})
}

func stream(w http.ResponseWriter, events []object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		data, _ := json.Marshal(event)
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data) // The client may have gone.
	}
}
