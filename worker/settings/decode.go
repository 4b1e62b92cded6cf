package settings

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/internal/document"
	"github.com/readback/readback/task"
)

const maxFileSize = 1 << 20

var format = document.Format{MaxSize: 4 * maxFileSize, MaxValues: 100_000, MaxDepth: 200, Settings: true}

// parse returns the one document of a file. Its error is a [task.Problem].
func parse(source []byte) (*document.Node, error) {
	root, err := format.Read(source)
	switch {
	case err == nil:
		return root, nil
	case err.Repeated != "":
		return nil, problemAt(err.Position, "", fmt.Sprintf("mapping key %q already defined", format.Subfield("", err.Repeated)), "it "+err.Message)
	}
	return nil, problemAt(err.Position, err.Field, err.Message, err.Suggestion)
}

func problemAt(at document.Position, path, message, suggestion string) task.Problem {
	return task.Problem{Field: path, Message: message, Suggestion: suggestion, Line: at.Line, Column: at.Column}
}

// decoder reads single values, with their variables. It never quotes one.
type decoder struct {
	variables
	// dir is where relative paths start.
	dir      string
	problems task.Problems
}

// decodeStructs fills several structs from one mapping, since a connection's own
// keys sit beside those that all connections have.
func (d *decoder) decodeStructs(n *document.Node, at document.Place, structs ...reflect.Value) {
	if n.Kind != document.Object {
		d.misfit(n, at, document.Object)
		return
	}
	document.Decoder{Format: format, Take: d.take, Misfit: d.misfit, Unknown: d.unknown}.Structs(n, at, structs...)
}

func (d *decoder) fail(n *document.Node, path, message, suggestion string) {
	if len(d.problems) < task.MaxProblems {
		d.problems = append(d.problems, problemAt(n.At, path, message, suggestion))
	}
}

func (d *decoder) misfit(n *document.Node, at document.Place, want document.Kind) {
	if want == document.List {
		d.fail(n, at.Path, "must be a list", "write [a, b], or start each entry with a dash")
	} else {
		d.fail(n, at.Path, "must be a mapping of keys to values", "write key: value, with a space after the colon")
	}
}

func (d *decoder) unknown(name string, at document.Place, known []string) {
	// At the top, x- keys hold anchors, as in Compose.
	if !strings.HasPrefix(at.Path, "x-") && len(d.problems) < task.MaxProblems {
		d.problems = append(d.problems, problemAt(at.At, at.Path, "unknown key", suggest(name, slices.Compact(slices.Sorted(slices.Values(known))))))
	}
}

func (d *decoder) take(n *document.Node, at document.Place, into reflect.Value) bool {
	if n.Kind == document.Null {
		// Read as left out, these would quietly drop a guard or start a second ledger.
		if at.Path == "ledger" || strings.HasPrefix(at.Path, "policy[") {
			d.fail(n, at.Path, "is empty", "give it a value, or remove the key")
		}
		return true
	}
	switch target := into.Addr().Interface().(type) {
	case *connection:
		d.connection(n, at, target)
	case json.Unmarshaler:
		if err := target.UnmarshalJSON([]byte(task.ValueOf(n.Tree()).String())); err != nil {
			d.fail(n, at.Path, err.Error(), "")
		}
	case encoding.TextUnmarshaler:
		if text, ok := d.scalar(n, at); ok {
			if err := target.UnmarshalText([]byte(text)); err != nil {
				d.fail(n, at.Path, strings.ReplaceAll(err.Error(), strconv.Quote(text), "this"), "")
			}
		}
	default:
		if kind := into.Kind(); kind == reflect.Struct || kind == reflect.Map || kind == reflect.Slice {
			return false
		} else if text, ok := d.scalar(n, at); ok {
			if want := setScalar(into, text); want != "" {
				d.fail(n, at.Path, "must be "+want, "")
			}
		}
	}
	return true
}

// holdsTemplates reports whether ${…} is CEL in a field. A secret that was expanded
// there would reach a history, or be run as code.
func holdsTemplates(f document.Field) bool {
	return slices.Contains([]string{"operations", "tools", "error_if", "describe"}, f.Name) ||
		slices.Contains([]reflect.Type{reflect.TypeFor[task.Policy](), reflect.TypeFor[task.Check](), reflect.TypeFor[*task.Check]()}, f.Type)
}

func (d *decoder) scalar(n *document.Node, at document.Place) (string, bool) {
	if !n.Scalar() {
		d.fail(n, at.Path, "must be a single value", "")
		return "", false
	}
	if slices.ContainsFunc(at.Within, holdsTemplates) {
		if capitals.MatchString(n.Text) {
			d.fail(n, at.Path, "is a template, in which environment variables are not expanded", "write the value out; a secret belongs in the connection's own settings")
		}
		return n.Text, true
	}
	key := at.Within[len(at.Within)-1].Name // For one header, that is headers.
	text, unset := d.expand(n.Text, key)
	for _, name := range unset {
		if !d.offline {
			d.fail(n, at.Path, "the environment variable "+name+" is not set", "set it, or write ${"+name+":-default}")
		}
	}
	if len(unset) > 0 {
		return d.placeholder(key), d.offline
	}
	return text, true
}

// setScalar returns what the text should have been, if it does not fit.
func setScalar(into reflect.Value, text string) (want string) {
	if into.Kind() == reflect.String {
		into.SetString(text)
		return ""
	}
	if text == "" || text == unsetValue {
		return ""
	}
	switch {
	case into.Kind() == reflect.Bool:
		value, known := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(text)]
		if !known {
			return "true or false"
		}
		into.SetBool(value)
	case into.CanInt():
		value, err := strconv.ParseInt(text, 10, into.Type().Bits())
		if err != nil || value < 0 {
			return "a whole number, 0 or more"
		}
		into.SetInt(value)
	case into.CanUint():
		value, err := strconv.ParseUint(text, 10, into.Type().Bits())
		if err != nil {
			return fmt.Sprintf("a whole number, 0 or more, that fits in %d bits", into.Type().Bits())
		}
		into.SetUint(value)
	case into.CanFloat():
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || value < 0 || math.IsInf(value, 0) || math.IsNaN(value) {
			return "a number, 0 or more, such as 2.5"
		}
		into.SetFloat(value)
	default:
		return fmt.Sprintf("left out, since its connector gives it the Go type %s, which no setting can have", into.Type())
	}
	return ""
}

// resolve makes a path independent of where the worker was started.
func (d *decoder) resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(d.dir, path)
}

func suggest(word string, among []string) string {
	if strings.Contains(word, ":") {
		return "put a space after the colon"
	}
	if len(among) == 0 {
		return "this program knows none"
	}
	if near := task.Suggest(word, among); near != "" {
		return "did you mean " + near + "?"
	}
	return "use one of " + strings.Join(among, ", ")
}
