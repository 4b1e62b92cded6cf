package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/readback/readback/task"
)

// The limits on a settings file. Values are counted with aliases expanded.
const (
	maxFileSize = 1 << 20
	maxValues   = 100_000
	maxDepth    = 200
)

type shape int

const (
	null shape = iota
	scalar
	list
	mapping
)

type position struct{ line, column int }

// node is a YAML value with its aliases and merges resolved.
type node struct {
	position
	shape shape
	// text is a scalar as it was written, so that 007 stays 007 in a text setting.
	text string
	// literal is a scalar's JSON spelling if it is a number or a boolean.
	literal json.RawMessage
	items   []*node
	fields  []field
	// size counts this value and all below it.
	size int
}

type field struct {
	position
	name  string
	value *node
}

func (n *node) index(name string) int {
	return slices.IndexFunc(n.fields, func(f field) bool { return f.name == name })
}

func (p position) problem(path, message, suggestion string) task.Problem {
	return task.Problem{Field: path, Message: message, Suggestion: suggestion, Line: p.line, Column: p.column}
}

func positionOf(t *token.Token) position {
	if t == nil || t.Position == nil {
		return position{}
	}
	return position{t.Position.Line, t.Position.Column}
}

// parseYAML returns the one document of a file. Its error is a [task.Problem].
func parseYAML(text string) (*node, error) {
	if err := checkNesting(text); err != nil {
		return nil, err
	}
	file, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return nil, syntaxProblem(text, err)
	}
	root := &node{}
	for _, document := range file.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); directive || document.Body == nil {
			continue
		}
		if root.shape != null {
			return nil, positionOf(document.Body.GetToken()).problem("", "the file holds a second document", "remove the --- line")
		}
		if root, err = (anchors{}).convert(document.Body); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// checkNesting runs first because the parser's cost grows with the square of the depth.
func checkNesting(text string) error {
	depth, line := 0, 1
	for _, c := range text {
		switch c {
		case '\n':
			line++
		case ']', '}':
			depth = max(0, depth-1)
		case '[', '{':
			if depth++; depth > maxDepth {
				return position{line, 1}.problem("", fmt.Sprintf("brackets nest more than %d deep", maxDepth), "")
			}
		}
	}
	return nil
}

var (
	quoted       = regexp.MustCompile(`"[^"]{2,}"`)
	bareVariable = regexp.MustCompile(`[{\[][^"']*\$\{`)
)

// syntaxProblem keeps the parser's reason and leaves out its excerpt of the
// file, which may hold a secret.
func syntaxProblem(text string, err error) task.Problem {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok {
		return task.Problem{Message: "this is not YAML"}
	}
	at := positionOf(syntax.GetToken())
	problem := at.problem("", quoted.ReplaceAllStringFunc(syntax.GetMessage(), func(s string) string {
		return `"` + printable(strings.Trim(s, `"`)) + `"`
	}), "")
	if lines := strings.Split(text, "\n"); at.line >= 1 && at.line <= len(lines) {
		switch line := lines[at.line-1]; {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			problem.Suggestion = "indent with spaces, not tabs"
		case strings.HasPrefix(line, "```"):
			problem.Suggestion = "remove the Markdown fence"
		case strings.ContainsRune(line, '\u00a0'):
			problem.Suggestion = "the line holds a no-break space; type a plain one"
		case bareVariable.MatchString(line):
			problem.Suggestion = `inside { } or [ ], quote a variable: "${NAME}"`
		}
	}
	return problem
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9_.@-]{0,40}`)

// printable cuts a key at its first odd character. Written without a space,
// {token:abc} makes the secret part of the key.
func printable(name string) string {
	if start := plainName.FindString(name); start != name {
		return start + "…"
	}
	return name
}

type anchors map[string]*node

func (a anchors) convert(from ast.Node) (*node, error) {
	n := &node{position: positionOf(from.GetToken()), shape: scalar, size: 1}
	switch from := from.(type) {
	case *ast.AnchorNode:
		named, err := a.convert(from.Value)
		a[from.Name.GetToken().Value] = named
		return named, err
	case *ast.AliasNode:
		if named := a[from.Value.GetToken().Value]; named != nil {
			return named, nil
		}
		return nil, n.problem("", "this alias names no earlier anchor", "quote a value that starts with *")
	case *ast.TagNode:
		if from.Start.Value != "!!str" {
			return nil, n.problem("", "YAML tags are not supported", "quote a value that starts with !")
		}
		n.text = from.Value.GetToken().Value
	case *ast.MappingNode:
		return n, a.addFields(n, from.Values)
	case *ast.MappingValueNode:
		return n, a.addFields(n, []*ast.MappingValueNode{from})
	case *ast.SequenceNode:
		return n, a.addItems(n, from.Values)
	case *ast.NullNode:
		n.shape = null
	case *ast.LiteralNode:
		n.text = from.Value.Value
	case *ast.StringNode:
		n.text = from.Value
	case ast.ScalarNode:
		n.text = from.GetToken().Value
		// Only JSON's own spellings count as numbers, so 010 is never read as 8.
		if spelled := []byte(strings.ToLower(n.text)); json.Valid(spelled) {
			n.literal = spelled
		}
	default:
		return nil, n.problem("", "this kind of YAML is not supported", "")
	}
	return n, nil
}

func (a anchors) child(parent *node, from ast.Node) (*node, error) {
	child, err := a.convert(from)
	if err != nil {
		return nil, err
	}
	if parent.size += child.size; parent.size > maxValues {
		return nil, parent.problem("", fmt.Sprintf("the file holds more than %d values", maxValues), "")
	}
	return child, nil
}

func (a anchors) addItems(n *node, values []ast.Node) error {
	n.shape = list
	for _, value := range values {
		item, err := a.child(n, value)
		if err != nil {
			return err
		}
		n.items = append(n.items, item)
	}
	return nil
}

func (a anchors) addFields(n *node, pairs []*ast.MappingValueNode) error {
	n.shape = mapping
	var merged []*node
	for i, pair := range pairs {
		at := positionOf(pair.Key.GetToken())
		if i == 0 {
			n.position = at
		}
		value, err := a.child(n, pair.Value)
		switch {
		case err != nil:
			return err
		case !pair.Key.IsMergeKey():
			n.fields = append(n.fields, field{at, pair.Key.GetToken().Value, value})
		case value.shape == list:
			merged = append(merged, value.items...)
		default:
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		if source.shape != mapping {
			return source.problem("", "<< merges mappings only", "")
		}
		for _, f := range source.fields {
			if n.index(f.name) < 0 {
				n.fields = append(n.fields, f)
			}
		}
	}
	return nil
}

// json returns the value as encoding/json would take it.
func (n *node) json() any {
	switch {
	case n.shape == list:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = item.json()
		}
		return items
	case n.shape == mapping:
		fields := make(map[string]any, len(n.fields))
		for _, f := range n.fields {
			fields[f.name] = f.value.json()
		}
		return fields
	case n.shape == null:
		return nil
	case n.literal != nil:
		return n.literal
	}
	return n.text
}
