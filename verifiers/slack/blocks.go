package slack

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slack-go/slack"

	"github.com/readback/readback/task"
)

const (
	maxSlackBlocks    = 50
	maxSlackBlockText = 3000
	// ownPrefix starts the block and action IDs that only Readback may use.
	ownPrefix = "readback:"
)

// slackNode is an object in a tree of Block Kit JSON.
type slackNode = map[string]any

// content names the fields that say what a block shows or does. Slack adds
// others, such as IDs, defaults and the sizes of images.
var content = []string{
	"type", "text", "url", "value", "image_url", "alt_text", "title_url", "video_url", "name", "user_id", "channel_id", "usergroup_id", "range",
}

// prepareSlackBlocks checks a task's blocks, and makes their text stay text.
func prepareSlackBlocks(raw []task.Value) ([]slackNode, error) {
	if len(raw) > maxSlackBlocks {
		return nil, fmt.Errorf("blocks: there are %d, and Slack allows %d", len(raw), maxSlackBlocks)
	}
	blocks := make([]slackNode, len(raw))
	for i, block := range raw {
		if kind, _ := block.Field("type").Text(); kind == "" || block.Decode(&blocks[i]) != nil {
			return nil, fmt.Errorf("blocks[%d]: want an object with a type", i)
		}
		_, err := typedSlackBlocks(blocks[i : i+1])
		walkSlackNodes(blocks[i], func(node slackNode) { err = errors.Join(err, prepareSlackNode(node)) })
		if err != nil {
			return nil, fmt.Errorf("blocks[%d]: %w", i, err)
		}
	}
	return blocks, nil
}

func prepareSlackNode(node slackNode) error {
	for _, field := range []string{"block_id", "action_id"} {
		// Or a post could pass its button off as that of an approval.
		if id, _ := node[field].(string); strings.HasPrefix(id, ownPrefix) {
			return fmt.Errorf("%s: IDs that start with %s are reserved", field, ownPrefix)
		}
	}
	text, _ := node["text"].(string)
	switch node["type"] {
	case "markdown":
		return errors.New("a markdown block is stored as other blocks, so it cannot be read back: use a section")
	case "mrkdwn":
		// Unless it is verbatim, Slack turns a plain @here into a mention.
		text = linked(tidy(text))
		node["text"], node["verbatim"] = text, true
	case "plain_text":
	default:
		return nil
	}
	if length := utf8.RuneCountInString(text); length == 0 || length > maxSlackBlockText {
		return fmt.Errorf("a text has %d characters, and Slack allows from 1 to %d", length, maxSlackBlockText)
	}
	return nil
}

func walkSlackNodes(tree any, visit func(slackNode)) {
	switch tree := tree.(type) {
	case slackNode:
		visit(tree)
		for _, child := range tree {
			walkSlackNodes(child, visit)
		}
	case []any:
		for _, child := range tree {
			walkSlackNodes(child, visit)
		}
	}
}

// typedSlackBlocks passes blocks through slack-go's types, so that those sent and
// those read back are spelled alike.
func typedSlackBlocks[B slackNode | json.RawMessage](blocks []B) ([]task.Value, error) {
	data, err := json.Marshal(blocks)
	if err != nil {
		return nil, err
	}
	var typed slack.Blocks
	if err := json.Unmarshal(data, &typed); err != nil {
		return nil, err
	}
	list, err := task.NewValue(typed.BlockSet)
	values, _ := list.Items()
	return values, err
}

// blocksContent returns what blocks show, with Slack's rewriting undone.
// It adds their links and markup to text.
func blocksContent(blocks []task.Value, text *slackText) []task.Value {
	content := make([]task.Value, len(blocks))
	for i, block := range blocks {
		content[i] = task.ValueOf(nodeContent(block.Tree(), text))
	}
	return content
}

// nodeContent returns nil for a tree that shows nothing.
func nodeContent(tree any, text *slackText) any {
	switch tree := tree.(type) {
	case []any:
		for i, child := range tree {
			tree[i] = nodeContent(child, text)
		}
		if len(tree) > 0 {
			return tree
		}
	case slackNode:
		kept := slackNode{}
		for _, field := range slices.Sorted(maps.Keys(tree)) {
			value, isText := tree[field].(string)
			switch {
			case !isText:
				if child := nodeContent(tree[field], text); child != nil {
					kept[field] = child
				}
			case value == "" || !slices.Contains(content, field):
			case field == "text" && tree["type"] == "mrkdwn":
				parsed := parseSlackText(value)
				kept[field], text.links, text.markup = parsed.plain, append(text.links, parsed.links...), append(text.markup, parsed.markup...)
			default:
				kept[field] = tidy(unescape(value))
			}
		}
		if len(kept) > 0 {
			return kept
		}
	}
	return nil
}
