package slack

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/slack-go/slack"
	"github.com/tidwall/gjson"

	"github.com/readback/readback/task"
)

// stored is a message as Slack lists it. Anybody can put anything in one, so
// only the fields that Slack itself sets are relied on, and content is decoded
// one message at a time.
type stored struct {
	ts, threadTS, user, botID string
	edited, tombstone         bool
	// event is the type of its metadata, and payload the fields of it.
	event         string
	payload, text gjson.Result
	blocks        []gjson.Result
}

func newStored(m gjson.Result) (stored, error) {
	if m.Get("ts").Str == "" {
		return stored{}, errors.New("the Slack API listed a message with no ts")
	}
	return stored{
		ts: m.Get("ts").Str, threadTS: m.Get("thread_ts").Str, user: m.Get("user").Str, botID: m.Get("bot_id").Str,
		edited: m.Get("edited").IsObject(), tombstone: m.Get("subtype").Str == "tombstone",
		event: m.Get("metadata.event_type").Str, payload: m.Get("metadata.event_payload"),
		text: m.Get("text"), blocks: m.Get("blocks").Array(),
	}, nil
}

func (m stored) isBy(app *slack.AuthTestResponse) bool {
	return m.user != "" && m.user == app.UserID || m.botID != "" && m.botID == app.BotID
}

// key returns the key that the message was posted under, if it shows one.
func (m stored) key() string {
	if key := m.marked("key"); key != "" {
		return key
	}
	for _, block := range m.blocks {
		if key, ok := strings.CutPrefix(block.Get("block_id").Str, keyPrefix); ok {
			return key
		}
	}
	return ""
}

// marked returns a field of the metadata that Readback puts on its messages.
func (m stored) marked(field string) string {
	if m.event != postEvent && m.event != askEvent {
		return ""
	}
	return m.payload.Get(field).Str
}

// strictBlocks decodes a message that is to be compared with what was sent.
func (m stored) strictBlocks() ([]task.Value, error) {
	if m.text.Type != gjson.String && m.text.Type != gjson.Null {
		return nil, fmt.Errorf("the text of message %s is not text", m.ts)
	}
	raw := make([]json.RawMessage, len(m.blocks))
	for i, block := range m.blocks {
		raw[i] = json.RawMessage(block.Raw)
	}
	blocks, err := typedSlackBlocks(raw)
	if err != nil {
		return nil, fmt.Errorf("the blocks of message %s cannot be decoded: %w", m.ts, err)
	}
	return blocks, nil
}

// looseBlocks takes any message's blocks as they are. Of one that is too deep
// to be held in an observation, it keeps the type.
func (m stored) looseBlocks() []task.Value {
	const headroom = 16
	blocks := make([]task.Value, len(m.blocks))
	for i, block := range m.blocks {
		if _, err := task.ParseValue([]byte(strings.Repeat("[", headroom) + block.Raw + strings.Repeat("]", headroom))); err != nil {
			blocks[i] = task.ValueOf(slackNode{"type": block.Get("type").Str})
		} else {
			blocks[i] = task.ValueOf(json.RawMessage(block.Raw))
		}
	}
	return blocks
}
