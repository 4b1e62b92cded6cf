package slack

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	maxBlocks      = 50
	maxSectionText = 3000
	maxBlockID     = 255
)

var (
	// token matches what Slack treats specially, in its order of precedence.
	token = regexp.MustCompile(`(?P<control><(?:[@#!]|[a-z]+:)[^<>]*>)` +
		`|(?P<url>https?://(?:[^\s<>|&]|&amp;)*[^\s<>|&.,;:!?)'"*_~` + "`" + `])` +
		`|(?P<email>\b[\w.+-]+@[\w-]+(?:\.[\w-]+)+)` +
		`|(?P<host>\b(?:[A-Za-z0-9-]+\.)+(?:com|org|net|io|dev|md)\b(?:/[\w/-]*)?)` +
		`|(?P<name>\B@(?:channel|here|everyone)\b)` +
		`|&(?:amp|lt|gt);|[&<>]`)
	mention = regexp.MustCompile(`<(?:@|!(?:channel|here|everyone|subteam))[^<>]*>`)
	escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	emoji   = strings.NewReplacer(
		"✅", ":white_check_mark:", "❌", ":x:", "🎉", ":tada:", "🚀", ":rocket:", "👍", ":+1:",
		"🏽", ":skin-tone-4:", "⚠️", ":warning:", "❤️", ":heart:", "😀", ":grinning:", "🔥", ":fire:",
		"🏃", ":runner:", "👪", ":family:", "Ⓜ️", ":m:",
	)
)

// rewrite does to text what Slack's servers do. With names, it also turns a
// plain @channel into a mention.
func rewrite(text string, names bool) string {
	return emoji.Replace(token.ReplaceAllStringFunc(strings.TrimSpace(text), func(found string) string {
		groups := token.FindStringSubmatch(found)
		is := func(name string) bool { return groups[token.SubexpIndex(name)] != "" }
		switch {
		case is("url"):
			return "<" + found + ">"
		case is("email"):
			return "<mailto:" + found + "|" + found + ">"
		case is("host"):
			return "<http://" + found + "|" + found + ">"
		case is("name") && names:
			return "<!" + found[1:] + ">"
		case len(found) == 1:
			return escaper.Replace(found)
		}
		return found
	}))
}

// parseBlocks checks blocks, fills in what Slack fills in and rewrites their text.
func (s *Server) parseBlocks(raw string) (json.RawMessage, string) {
	var blocks []object
	if raw != "" && json.Unmarshal([]byte(raw), &blocks) != nil {
		return nil, "invalid_blocks_format"
	}
	if len(blocks) == 0 {
		return nil, ""
	}
	types := []any{"actions", "context", "divider", "header", "image", "input", "markdown", "rich_text", "section", "table", "video"}
	valid, ids := len(blocks) <= maxBlocks, map[string]bool{}
	for _, block := range blocks {
		if kind, _ := block["type"].(string); !slices.Contains(types, any(kind)) {
			return nil, "invalid_blocks"
		}
		id, _ := block["block_id"].(string)
		if id == "" {
			s.blockIDs++
			id = fmt.Sprintf("b%04x", s.blockIDs)
		}
		valid = valid && !ids[id] && len(id) <= maxBlockID
		block["block_id"], ids[id] = id, true
		walk(block, func(o object) { valid = rewriteTextObject(o) && valid })
	}
	if !valid {
		return nil, "invalid_blocks"
	}
	stored, _ := json.Marshal(blocks) // it was JSON a moment ago
	return stored, ""
}

// rewriteTextObject reports false for a text object that Slack refuses.
func rewriteTextObject(o object) bool {
	text, _ := o["text"].(string)
	switch o["type"] {
	case "mrkdwn":
		verbatim := o["verbatim"] == true
		o["text"], o["verbatim"] = emoji.Replace(text), verbatim
		if !verbatim {
			o["text"] = rewrite(text, true)
		}
	case "plain_text":
		o["text"], o["emoji"] = emoji.Replace(text), o["emoji"] != false
	default:
		return true
	}
	return text != "" && utf8.RuneCountInString(text) <= maxSectionText
}

func walk(v any, visit func(object)) {
	switch v := v.(type) {
	case object:
		visit(v)
		for _, child := range v {
			walk(child, visit)
		}
	case []any:
		for _, child := range v {
			walk(child, visit)
		}
	}
}

func (m Message) walkBlocks(visit func(object)) {
	var blocks any
	_ = json.Unmarshal(m.Blocks, &blocks) // none, or written by parseBlocks
	walk(blocks, visit)
}

// Pings lists the mentions in a message that would notify somebody.
func (m Message) Pings() []string {
	pings := mention.FindAllString(m.Text, -1)
	m.walkBlocks(func(o object) {
		switch text, _ := o["text"].(string); o["type"] {
		case "mrkdwn", "markdown":
			pings = append(pings, mention.FindAllString(text, -1)...)
		case "broadcast", "user", "usergroup":
			pings = append(pings, fmt.Sprint(o["type"]))
		}
	})
	return pings
}
