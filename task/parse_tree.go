package task

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// docNode is a JSON value as it was written, in YAML or JSON: with its place,
// its members in order and its numbers as text.
type docNode struct {
	kind docKind
	at   position
	// text is the content of a string, or the spelling of any other scalar.
	text string
	// plain marks a YAML scalar without quotes, which can also be taken as text.
	plain   bool
	items   []*docNode
	members []docMember
}

type docMember struct {
	name  string
	at    position
	value *docNode
}

// docKind is spelled as it reads in a message.
type docKind string

const (
	docNull   docKind = "null"
	docBool   docKind = "true or false"
	docNumber docKind = "a number"
	docString docKind = "text"
	docList   docKind = "a list"
	docObject docKind = "an object"
)

type position struct{ line, column int }

var fileStart = position{1, 1}

func (p position) problem(field, message, suggestion string) Problems {
	return Problems{{Field: field, Message: message, Suggestion: suggestion, Line: p.line, Column: p.column}}
}

func (p position) tooDeep(field string) Problems {
	return p.problem(ClipText(field, 100), fmt.Sprintf("nests more deeply than the limit of %d levels", MaxDepth), "flatten it")
}

func (p position) tooLarge(field string) Problems {
	return p.problem(field, fmt.Sprintf("here the task goes over the limit of %d bytes, with any aliases written out", MaxTaskSize), shrinkAdvice)
}

func (p position) duplicate(field string, first position) Problems {
	return p.problem(field, fmt.Sprintf("is given twice, first on line %d", first.line), "keep one")
}

// advance returns the position after text.
func (p position) advance(text string) position {
	for _, r := range text {
		if p.column++; r == '\n' {
			p = position{p.line + 1, 1}
		}
	}
	return p
}

// subfield and element build a [Problem.Field].
func subfield(field, name string) string {
	if name = ClipText(name, 100); field == "" {
		return name
	}
	return field + "." + name
}

func element(field string, index int) string { return field + "[" + strconv.Itoa(index) + "]" }

// find returns the place of the deepest part of a field that exists, and the
// length of what is left of the field. at is the place of n itself.
func (n *docNode) find(field string, at position) (_ position, left int) {
	if rest, ok := strings.CutPrefix(field, "["); ok {
		digits, rest, _ := strings.Cut(rest, "]")
		if i, err := strconv.Atoi(digits); err == nil && i >= 0 && i < len(n.items) {
			return n.items[i].find(rest, n.items[i].at)
		}
	}
	left = len(field)
	// A name can hold a dot, so more than one member may fit.
	for _, m := range n.members {
		if rest, ok := strings.CutPrefix(strings.TrimPrefix(field, "."), m.name); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			if deeper, remains := m.value.find(rest, m.at); remains < left {
				at, left = deeper, remains
			}
		}
	}
	return at, left
}

// tree returns n as encoding/json would write it.
func (n *docNode) tree() any {
	switch n.kind {
	case docBool:
		return strings.EqualFold(n.text, "true")
	case docNumber:
		return json.Number(n.text)
	case docString:
		return n.text
	case docList:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.tree()
		}
		return items
	case docObject:
		members := make(map[string]any, len(n.members))
		for _, m := range n.members {
			members[m.name] = m.value.tree()
		}
		return members
	default:
		return nil
	}
}
