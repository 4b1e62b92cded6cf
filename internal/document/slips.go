package document

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file refuses valid YAML that does not say what its writer meant.

var (
	// oddSpace is one that a web page or a word processor put where YAML needs an ordinary one.
	oddSpace = regexp.MustCompile(`^[\s-]*([\w.-]+:)?[\x{A0}\x{2000}-\x{200B}\x{202F}\x{3000}]`)
	// A comment such as "# or ${TOKEN}" names a variable, and is meant as one.
	templateInComment = regexp.MustCompile(`^#(\S.*)?\$\{|\$\{\s*[^A-Z\s]`)
	commentForValue   = regexp.MustCompile(`^[^:#]*:\s+#[^\s#]`)
	tightMember       = regexp.MustCompile(`^([\w.-]+):([\w./+-].*)$`)
	thousands         = regexp.MustCompile(`^-?\d{1,2},\d{3}\b`)
)

const (
	noBreakAdvice = "replace it with an ordinary one"
	commaAdvice   = "put text that holds a comma in quotes, and write a number without one, as in 2500"
)

func (r *yamlReader) slip(from *yaml.Node, n *Node, field string) *Error {
	// The library drops a lone !, which would turn "! observed.done" into its opposite.
	switch tagged := from.Style&yaml.TaggedStyle != 0; {
	case tagged && from.Tag != "!!str" || !tagged && r.source(n.At, 1) == "!":
		return n.At.mistake(field, "YAML takes a leading ! for a tag", "put the whole value in quotes")
	case !n.Plain || n.Blank():
	case strings.Trim(n.Text, "\u00a0") != n.Text || n.At.Column < 200 && oddSpace.MatchString(r.source(Position{n.At.Line, 1}, n.At.Column+50)):
		return n.At.mistake(field, "the line has a no-break space, or another that YAML takes for text", noBreakAdvice)
	case templateInComment.MatchString(from.LineComment):
		return n.At.mistake(field, "ends at the #, which starts a comment, so the ${ after it would be lost", "put the whole value in quotes, or move the comment to a line of its own")
	}
	return nil
}

// blankMember looks at a name that got no value. In {rate:5} it splits the name.
func (r *yamlReader) blankMember(object, key, blank *Node, field string) (*Node, *Error) {
	if !r.Settings && commentForValue.MatchString(r.source(key.At, 200)) {
		return nil, key.At.mistake(r.Subfield(field, key.Text), "has no value, because # starts a comment", `put it in quotes, as in "#support"`)
	}
	if rest := r.source(Position{key.At.Line, key.At.after(key.Text).Column}, 20); !key.Plain || strings.HasPrefix(strings.TrimSpace(rest), ":") {
		return blank, nil
	}
	if parts := tightMember.FindStringSubmatch(key.Text); parts != nil {
		key.Text = parts[1]
		return r.scalar(parts[2], true, key.At.after(key.Text+":")), nil
	}
	if strings.Contains(key.Text, ":") {
		return nil, key.At.mistake(r.Subfield(field, key.Text), "has no value", "put a space after the colon")
	}
	if last := len(object.Members) - 1; last >= 0 && object.Members[last].Value.Plain && !object.Members[last].Value.Blank() {
		return nil, key.At.mistake(r.Subfield(field, object.Members[last].Name), "ends at the comma, and what follows the comma has no name", commaAdvice)
	}
	return blank, nil
}

// splitNumber tells [1,000] and [1,200, 800] from [1,200,800] by the zero or the spacing.
func (r *yamlReader) splitNumber(list *Node, field string) *Error {
	spaced := slices.ContainsFunc(list.Items, func(n *Node) bool { return r.source(Position{n.At.Line, n.At.Column - 2}, 2) == ", " })
	for i, item := range list.Items {
		if text := r.source(item.At, 8); item.Kind == Number && thousands.MatchString(text) && (spaced || strings.Contains(text[:len(item.Text)+2], ",0")) {
			return item.At.mistake(Element(field, i), "ends at the comma, which starts another item", commaAdvice)
		}
	}
	return nil
}
