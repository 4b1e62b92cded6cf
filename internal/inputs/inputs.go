// Package inputs applies the flag --input to a task.
package inputs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/internal/claims"
	"github.com/readback/readback/task"
)

// Usage is the help of the flag.
const Usage = "set an input, as `name=value`; JSON unless the file's value is text, and @FILE reads a list or an object from CSV, JSON or YAML"

// Set applies each name=value to the task. The task's own value decides the type, so that
// an order number that is text there does not turn into an integer.
func Set(t *task.Task, flags []string) (problems task.Problems) {
	for _, flag := range flags {
		name, text, ok := strings.Cut(flag, "=")
		value, err := valueOf(text, t.Inputs[name])
		var problem *task.Problem
		switch {
		case !ok:
			problem = &task.Problem{Message: "it has no value", Suggestion: "write name=value"}
		case err != nil:
			problem = &task.Problem{Message: err.Error()}
		case t.Use == "": // Otherwise only the worker knows the inputs.
			problem = t.CheckInput(name, value)
		case t.Inputs == nil:
			t.Inputs = map[string]task.Value{}
		}
		if problem == nil {
			t.Inputs[name] = value
			continue
		}
		problem.Field = "--input " + name
		problems = append(problems, *problem)
	}
	return problems
}

var (
	documents = []string{".json", ".yaml", ".yml"}
	tables    = []string{".csv", ".tsv"}
)

func valueOf(text string, declared task.Value) (task.Value, error) {
	if _, isText := declared.Text(); isText {
		return task.ValueOf(text), nil
	}
	// Where any type will do, @ann is a name.
	path, marked := strings.CutPrefix(text, "@")
	extension := strings.ToLower(filepath.Ext(path))
	if marked && (!declared.IsZero() || slices.Contains(slices.Concat(documents, tables), extension)) {
		value, err := readFile(path, slices.Contains(documents, extension), declared)
		if err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
		return value, err
	}
	value, err := task.ParseValue([]byte(text))
	if err != nil {
		value = task.ValueOf(text)
	}
	return value, nil
}

func readFile(path string, isDocument bool, declared task.Value) (task.Value, error) {
	file, err := os.Open(path)
	if err != nil {
		return task.Value{}, errors.Unwrap(err)
	}
	defer func() { _ = file.Close() }()
	source, err := io.ReadAll(io.LimitReader(file, task.MaxFileSize+1))
	switch {
	case err != nil:
		return task.Value{}, err
	case len(source) > task.MaxFileSize:
		return task.Value{}, fmt.Errorf("it is over the limit of %d MiB", task.MaxFileSize>>20)
	case isDocument:
		return task.ParseAs[task.Value](source)
	}
	examples, _ := declared.Items()
	example, _ := cmp.Or(examples...).Fields()
	if len(example) == 0 {
		return task.Value{}, errors.New(`the task must show the columns and their types by one row, as in [{payment: pi_123, amount: 2500}]`)
	}
	return readTable(source, example)
}

// A whole number has no separator. An amount of 25.00 or 1,000 is more likely to be in other units than to be 25 or 1000.
var wholeNumber = regexp.MustCompile(`^-?\d{1,18}$`)

// readTable takes the columns and their types from an example of a row. One that is null there may be empty.
func readTable(source []byte, example map[string]task.Value) (task.Value, error) {
	columns, whole := map[string]task.ColumnType{}, map[string]bool{}
	for name, value := range example {
		whole[name] = wholeNumber.MatchString(value.String())
		switch kind := value.Kind(); {
		case whole[name]:
			columns[name] = task.ColumnText
		case kind == task.ValueOf("").Kind(), value.IsZero():
			columns[name] = task.ColumnText + "?"
		case kind == task.ValueOf(0).Kind():
			columns[name] = task.ColumnNumber
		case kind == task.ValueOf(true).Kind():
			columns[name] = task.ColumnBoolean
		default:
			columns[name] = task.ColumnJSON
		}
	}
	everyColumn := task.ClaimCheck{Check: task.Check{With: task.ValueOf("${item}")}}
	table, err := claims.Open(bytes.NewReader(source), task.Mapping{Columns: columns, Checks: []task.ClaimCheck{everyColumn}})
	if problems, ok := errors.AsType[task.Problems](err); ok && strings.Contains(problems[0].Suggestion, "mapping") {
		problems[0].Suggestion = "" // There is none to correct.
		return task.Value{}, problems[0]
	} else if err != nil {
		return task.Value{}, err
	}
	var rows []map[string]task.Value
	var faults []error
	for line, err := range table.All() {
		if err != nil {
			return task.Value{}, err
		}
		row, _ := line.Item.Fields()
		for _, name := range task.SortedKeys(row) {
			text, _ := row[name].Text()
			if _, isText := example[name].Text(); isText {
				row[name] = task.ValueOf(text)
			} else if whole[name] {
				var number int64
				if _, err := fmt.Sscanf(text, "%d", &number); err != nil || !wholeNumber.MatchString(text) {
					line.Problem = strings.TrimSuffix(fmt.Sprintf("%s: %q is not a whole number in plain digits; %s", name, task.ClipText(text, 50), task.AmountAdvice(name)), "; ")
				}
				row[name] = task.ValueOf(number)
			}
		}
		if rows = append(rows, row); line.Problem != "" && len(faults) < task.MaxProblems {
			faults = append(faults, fmt.Errorf("line %d: %s", line.Line, line.Problem))
		}
	}
	return task.ValueOf(rows), errors.Join(faults...)
}
