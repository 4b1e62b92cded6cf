package anthropic

import (
	"encoding/json"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"
	"github.com/tidwall/gjson"

	"github.com/readback/readback/internal/model"
)

// replayed returns a turn's blocks as they came, but for what the API sends and
// then refuses to take back.
func replayed(m model.Message, original string) (blocks []anthropic.ContentBlockParamUnion) {
	content, calls := gjson.Parse(original).Array(), m.Calls
	needsText := true // A turn cannot be empty, or end in thinking.
	for i, block := range content {
		raw, kind := block.Raw, block.Get("type").Str
		thinking := kind == "thinking" || kind == "redacted_thinking"
		switch {
		case thinking && m.Displaced: // Its signature covers the conversation as it was.
			continue
		case kind == "thinking" && i == len(content)-1 && block.Get("signature").Str == "": // It was cut off.
			continue
		case kind == "text" && strings.TrimSpace(block.Get("text").Str) == "":
			continue
		case kind == "tool_use" && len(calls) > 0:
			raw = model.WithText(raw, "id", calls[0].ID)
			if !block.Get("input").IsObject() {
				raw = model.WithField(raw, "input", calls[0].Object())
			}
			calls = calls[1:]
		}
		blocks, needsText = append(blocks, param.Override[anthropic.ContentBlockParamUnion](json.RawMessage(raw))), thinking
	}
	if needsText {
		blocks = append(blocks, anthropic.NewTextBlock(model.Nothing))
	}
	return blocks
}
