package task

import (
	"errors"
	"io"
	"regexp"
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
	// A search in a large file stops after a few rounds, and is only near the place.
	effort := 2 * MaxFileSize
	offset := sort.Search(len(text), func(i int) bool {
		if effort -= i; effort < 0 {
			return true
		}
		_, cut := yamlDocuments(strings.ToValidUTF8(text[:i+1], "") + "\n")
		return cut != nil && cut.Error() == err.Error()
	})
	at := fileStart.advance(text[:offset])
	if strings.Contains(message, "exceeded max depth") {
		return at.tooDeep("")
	}
	line, _, _ := strings.Cut(text[strings.LastIndex(text[:offset], "\n")+1:], "\n")
	return at.problem("", "not valid YAML: "+ClipText(message, 200), yamlAdvice(message, line))
}

func yamlAdvice(message, line string) string {
	inBrackets := strings.Contains(message, "expected ','")
	switch margin := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case strings.Contains(margin, "\t"):
		return "indent with spaces, not tabs"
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
