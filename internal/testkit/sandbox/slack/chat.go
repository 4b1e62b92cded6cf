package slack

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

const (
	splitAt          = 4000
	truncateAt       = 40000
	maxMetadataBytes = 8000
)

var eventType = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (s *Server) post(r *http.Request, e fault.Effect) (object, string) {
	alter(r, e)
	c := s.find(r.FormValue("channel"))
	if code := c.writable(); code != "" {
		return nil, code
	}
	draft := Message{Channel: c.id, User: BotUserID, lag: e.Lag}
	reply, code := s.compose(&draft, r)
	if code != "" {
		return nil, code
	}
	// A reply to a parent that is gone lands in the channel.
	if parent := c.byTS[r.FormValue("thread_ts")]; parent != nil {
		draft.ThreadTS = cmp.Or(parent.ThreadTS, parent.TS)
	}
	parts := []string{draft.Text}
	if draft.Blocks == nil {
		parts = split(draft.Text)
	}
	for _, part := range parts {
		m := draft
		m.TS, m.Text = s.nextTS(), part
		if !e.Discard {
			c.add(&m)
		}
		reply["channel"], reply["ts"], reply["message"] = c.id, m.TS, c.wire(&m, true)
	}
	return reply, ""
}

func (s *Server) update(r *http.Request, e fault.Effect) (object, string) {
	alter(r, e)
	c := s.byID(r)
	if code := c.writable(); code != "" {
		return nil, code
	}
	stored := c.byTS[r.FormValue("ts")]
	switch {
	case stored == nil:
		return nil, "message_not_found"
	case stored.User != BotUserID:
		return nil, "cant_update_message"
	case utf8.RuneCountInString(r.FormValue("text")) > splitAt:
		return nil, "msg_too_long"
	}
	before, after := *stored, *stored
	reply, code := s.compose(&after, r)
	if code != "" {
		return nil, code
	}
	after.Edits++
	after.lag, after.before = e.Lag, &before
	if !e.Discard {
		*stored = after
	}
	reply["channel"], reply["ts"], reply["text"], reply["message"] = c.id, after.TS, after.Text, c.wire(&after, true)
	return reply, ""
}

func (s *Server) delete(r *http.Request, e fault.Effect) (object, string) {
	c := s.byID(r)
	if code := c.writable(); code != "" {
		return nil, code
	}
	switch m := c.byTS[r.FormValue("ts")]; {
	case m == nil || m.User == slackbot:
		return nil, "message_not_found"
	case m.User != BotUserID:
		return nil, "cant_delete_message"
	case !e.Discard:
		c.remove(m)
	}
	return object{"channel": c.id, "ts": r.FormValue("ts")}, ""
}

// compose sets a message's content from a request. Metadata that the request
// leaves out stays as it was.
func (s *Server) compose(m *Message, r *http.Request) (object, string) {
	blocks, code := s.parseBlocks(r.FormValue("blocks"))
	if code != "" {
		return nil, code
	}
	m.Text, m.Blocks = rewrite(r.FormValue("text"), truthy(r, "link_names")), blocks
	if m.Text == "" && m.Blocks == nil {
		return nil, "no_text"
	}
	raw := r.FormValue("metadata")
	var metadata Metadata
	switch {
	case raw == "":
	case len(raw) > maxMetadataBytes:
		return nil, "metadata_too_large"
	case json.Unmarshal([]byte(raw), &metadata) != nil:
		return nil, "invalid_metadata_format"
	case !eventType.MatchString(metadata.EventType):
		return object{"warning": "invalid_metadata_schema"}, ""
	default:
		m.Metadata = &metadata
	}
	return object{}, ""
}

// writable lets the bot write where it is no member, as the scope chat:write.public does.
func (c *channel) writable() string {
	switch {
	case c == nil:
		return "channel_not_found"
	case c.archived:
		return "is_archived"
	}
	return ""
}

// alter changes the request before Slack acts on it. Blocks are what people
// see, so altering the text replaces them too.
func alter(r *http.Request, e fault.Effect) {
	_ = r.ParseForm()
	if _, ok := e.Alter["text"]; ok {
		r.Form.Del("blocks")
	}
	for field, value := range e.Alter {
		r.Form.Set(field, value)
	}
}

func split(text string) []string {
	runes := []rune(text)
	var parts []string
	for part := range slices.Chunk(runes[:min(len(runes), truncateAt)], splitAt) {
		parts = append(parts, string(part))
	}
	return parts
}
