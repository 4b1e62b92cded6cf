package task

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readYAML takes only the syntax from the YAML library. Its scalars would turn
// 0123 into 83, and a long integer into a float.
func readYAML(text string) (*docNode, Problems) {
	documents, err := yamlDocuments(text)
	switch {
	case err != nil:
		return nil, yamlSyntaxProblem(text, err)
	case len(documents) == 0:
		return nil, fileStart.problem("", "the file is empty", "a task needs steps or accept")
	case len(documents) > 1:
		return nil, placeOfYAML(documents[1]).problem("", "a second YAML document starts here", "keep one task in each file")
	}
	r := yamlReader{room: MaxTaskSize}
	// YAML counts these three as line breaks too.
	for line := range strings.SplitSeq(strings.NewReplacer("\u0085", "\n", "\u2028", "\n", "\u2029", "\n").Replace(text), "\n") {
		r.lines = append(r.lines, []rune(line))
	}
	return r.value(documents[0], "", 1)
}

type yamlReader struct {
	lines [][]rune
	// room counts down the bytes that the document takes once aliases are expanded.
	room int
}

func placeOfYAML(n *yaml.Node) position { return position{n.Line, n.Column} }

// source returns up to limit characters of the line, from where n starts.
func (r *yamlReader) source(n *yaml.Node, limit int) string {
	if n.Line < 1 || n.Line > len(r.lines) || n.Column < 1 || n.Column > len(r.lines[n.Line-1]) {
		return ""
	}
	rest := r.lines[n.Line-1][n.Column-1:]
	return string(rest[:min(limit, len(rest))])
}

func (r *yamlReader) value(n *yaml.Node, field string, depth int) (*docNode, Problems) {
	at := placeOfYAML(n)
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if r.room -= len(n.Value) + 1; r.room < 0 {
		return nil, at.tooLarge(field)
	}
	// The library drops a lone !, which would turn "! observed.done" into its opposite.
	if tagged := n.Style&yaml.TaggedStyle != 0; tagged && n.Tag != "!!str" || !tagged && r.source(n, 1) == "!" {
		return nil, at.problem(field, "YAML takes a leading ! for a tag", "put the whole value in quotes")
	}
	switch {
	case n.Kind == yaml.ScalarNode:
		return yamlScalar(n, at), nil
	case depth > MaxDepth:
		return nil, at.tooDeep(field)
	case n.Kind == yaml.MappingNode:
		return r.object(n, field, depth)
	}
	list := &docNode{kind: docList, at: at}
	for i, child := range n.Content {
		item, problems := r.value(child, element(field, i), depth+1)
		if problems != nil {
			return nil, problems
		}
		list.items = append(list.items, item)
	}
	return list, nil
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`)

// yamlScalar takes for a number only what JSON would, so a postcode, a phone
// number and a date stay the text that they were typed as.
func yamlScalar(n *yaml.Node, at position) *docNode {
	scalar := &docNode{kind: docString, at: at, text: n.Value, plain: n.Style == 0}
	switch {
	case !scalar.plain:
	case slices.Contains([]string{"", "~", "null", "Null", "NULL"}, n.Value):
		scalar.kind = docNull
	case slices.Contains([]string{"true", "True", "TRUE", "false", "False", "FALSE"}, n.Value):
		scalar.kind = docBool
	case jsonNumber.MatchString(n.Value):
		scalar.kind = docNumber
	}
	return scalar
}

var commentForValue = regexp.MustCompile(`^[^:#]*:\s+#[^\s#]`)

func (r *yamlReader) object(n *yaml.Node, field string, depth int) (*docNode, Problems) {
	object, seen := &docNode{kind: docObject, at: placeOfYAML(n)}, map[string]position{}
	var merged []*docNode
	for pair := range slices.Chunk(n.Content, 2) {
		key, problems := r.value(pair[0], field, depth+1)
		if problems != nil {
			return nil, problems
		}
		if key.kind == docList || key.kind == docObject {
			return nil, key.at.problem(field, "a name must be text, not "+string(key.kind), `expressions are written "${…}", in quotes`)
		}
		name := subfield(field, key.text)
		if first, twice := seen[key.text]; twice {
			return nil, key.at.duplicate(name, first)
		}
		seen[key.text] = key.at
		value, problems := r.value(pair[1], name, depth+1)
		switch {
		case problems != nil:
			return nil, problems
		case value.blank() && commentForValue.MatchString(r.source(pair[0], 200)):
			return nil, key.at.problem(name, "has no value, because # starts a comment", `put it in quotes, as in "#support"`)
		case !key.plain || key.text != "<<":
			object.members = append(object.members, docMember{key.text, key.at, value})
		case value.kind == docList:
			merged = value.items
		default:
			merged = []*docNode{value}
		}
	}
	for _, source := range merged {
		if source.kind != docObject {
			return nil, source.at.problem(subfield(field, "<<"), "only objects can be merged, not "+string(source.kind), "")
		}
		for _, m := range source.members {
			if _, overridden := seen[m.name]; !overridden {
				seen[m.name], object.members = m.at, append(object.members, m)
			}
		}
	}
	return object, nil
}

// blank reports whether nothing at all was written after a name.
func (n *docNode) blank() bool { return n.kind == docNull && n.text == "" }
