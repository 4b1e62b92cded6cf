package task

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yamlDocuments returns the root of each document that is not empty, up to two.
func yamlDocuments(text string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); len(roots) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.Kind != yaml.ScalarNode || root.Value != "" {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

var yamlErrorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// yamlSyntaxProblem places an error. The library gives no column, and often the
// line on which the enclosing block began, so this looks for the character that
// brings the same error about.
func yamlSyntaxProblem(text string, err error) Problems {
	message := yamlErrorPrefix.ReplaceAllString(err.Error(), "")
	// Each round parses the text again, so in a large file the library's line must do.
	effort := 2 * MaxFileSize
	offset := sort.Search(len(text), func(i int) bool {
		if effort -= i; effort < 0 {
			return true
		}
		_, cut := yamlDocuments(strings.ToValidUTF8(text[:i+1], "") + "\n")
		return cut != nil && cut.Error() == err.Error()
	})
	at := fileStart.advance(text[:offset])
	if effort < 0 {
		at = fileStart
		_, _ = fmt.Sscanf(err.Error(), "yaml: line %d", &at.line) // It names no line for the first.
	}
	if strings.Contains(message, "exceeded max depth") {
		return at.tooDeep("")
	}
	lines := strings.Split(text, "\n")
	return at.problem("", "not valid YAML: "+ClipText(message, 200), yamlAdvice(message, lines[:min(at.line, len(lines))]))
}

var oddSpace = regexp.MustCompile(`^[\s-]*(\w+:)?\x{A0}`)

// yamlAdvice guesses the cause from the lines up to the error.
func yamlAdvice(message string, lines []string) string {
	if i := slices.IndexFunc(lines, oddSpace.MatchString); i >= 0 {
		return fmt.Sprintf("line %d has a no-break space; replace it with an ordinary one", i+1)
	}
	line := lines[len(lines)-1]
	inBrackets := strings.Contains(message, "expected ','")
	switch margin := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case strings.Contains(margin, "\t"):
		return "indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "remove the Markdown fence around the task"
	case strings.HasPrefix(strings.TrimSpace(lines[0]), "//"):
		return "a comment starts with #, not //"
	case inBrackets && strings.Contains(line, "${"):
		return `inside { } and [ ], write "${…}" in quotes, and close every bracket`
	case inBrackets:
		return "close every bracket, and put text that holds a comma or # in quotes"
	case strings.Contains(message, "end of stream"):
		return "close the quote"
	case strings.Contains(message, "escape"):
		return `use single quotes, in which \ is an ordinary character`
	default:
		return `check the indentation, and put a value in quotes if it holds ": " or starts with a symbol`
	}
}
