package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/readback/readback/internal/textfile"
)

// The limits on a task file, besides [MaxTaskSize].
const (
	// MaxFileSize bounds the file as saved, in bytes, comments included.
	MaxFileSize = 4 << 20
	// MaxDepth bounds how deeply lists and objects nest.
	MaxDepth = 64
	// MaxProblems bounds how many problems are reported at once.
	MaxProblems = 100
)

// Parse reads a task file: YAML or JSON, in any usual encoding. It checks field
// names and types; [Task.Validate] checks the rest. The error is [Problems].
func Parse(source []byte) (Task, error) {
	root, problems := readDocument(source)
	if problems != nil {
		return Task{}, problems
	}
	t, problems := decodeTask(root)
	if problems != nil {
		return Task{}, problems
	}
	return t, nil
}

// Locate returns the problems with the line and column of each field in source.
// A field that is missing gets the place of whatever should hold it.
func (ps Problems) Locate(source []byte) Problems {
	if len(ps) == 0 {
		return ps
	}
	root, problems := readDocument(source)
	if problems != nil {
		return ps
	}
	located := slices.Clone(ps)
	for i, p := range located {
		if p.Line == 0 {
			at, _ := root.find(p.Field, root.at)
			located[i].Line, located[i].Column = at.line, at.column
		}
	}
	return located
}

func readDocument(source []byte) (*docNode, Problems) {
	if len(source) > MaxFileSize {
		return nil, fileStart.problem("", fmt.Sprintf("the file has %d bytes, and the limit is %d", len(source), MaxFileSize), shrinkAdvice)
	}
	text, err := textfile.Decode(source)
	if bad, ok := errors.AsType[*textfile.Error](err); ok {
		return nil, position{bad.Line, bad.Column}.problem("", fmt.Sprintf("the byte 0x%02X is not UTF-8 text", bad.Byte), "save the file as UTF-8")
	} else if err != nil {
		return nil, fileStart.problem("", err.Error(), "")
	}
	// YAML parsers refuse some JSON, such as a surrogate pair or a tab in the margin.
	if json.Valid([]byte(text)) {
		return readJSON(text)
	}
	root, problems := readYAML(text)
	if root == nil && strings.HasPrefix(strings.Join(strings.Fields(text[:min(len(text), 100)]), ""), `{"`) && problems[0].Field == "" {
		return readJSON(text) // It was meant as JSON, so JSON's error is the clearer one.
	}
	return root, problems
}

const shrinkAdvice = "keep large data in a file or a table, and read it in a step"
