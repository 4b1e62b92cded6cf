package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/task"
)

// decoder fills structs by their json tags. Unlike a YAML library's, it reports
// every mistake with its key and line, and never quotes a value.
type decoder struct {
	variables
	// dir is where relative paths start.
	dir      string
	problems task.Problems
	// where holds the position of every key, for mistakes that are found later.
	where map[string]position
}

// place is where in the settings a value goes.
type place struct {
	path string
	// key is the nearest field of a struct, such as headers for one header.
	key string
	// template is true where ${…} is a CEL template, not a variable.
	template bool
	// database is true where a url is PostgreSQL's.
	database bool
}

// templateKeys hold CEL. A secret that was expanded there would reach a history, or be run as code.
var templateKeys = []string{"operations", "tools", "error_if"}

func (p place) child(name string) place {
	p.path = strings.TrimPrefix(p.path+"."+printable(name), ".")
	return p
}

func (d *decoder) fail(n *node, at place, message, suggestion string) {
	d.problems = append(d.problems, n.problem(at.path, message, suggestion))
}

func (d *decoder) decode(n *node, at place, into reflect.Value) {
	if n.shape == null {
		// Read as left out, these would quietly drop a guard or start a second ledger.
		if at.path == "ledger" || strings.HasPrefix(at.path, "policy[") {
			d.fail(n, at, "is empty", "give it a value, or remove the key")
		}
		return
	}
	switch target := into.Addr().Interface().(type) {
	case *connection:
		d.connection(n, at, target)
		return
	case *task.Policy, *task.Check:
		at.template = true
	case json.Unmarshaler:
		d.decodeJSON(n, at, target)
		return
	case encoding.TextUnmarshaler:
		d.decodeText(n, at, target)
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.decode(n, at, into.Elem())
	case reflect.Struct:
		d.decodeStruct(n, at, into)
	case reflect.Map:
		d.decodeMap(n, at, into)
	case reflect.Slice:
		d.decodeList(n, at, into)
	default:
		if text, ok := d.scalar(n, at); ok {
			if want := setScalar(into, text); want != "" {
				d.fail(n, at, "must be "+want, "")
			}
		}
	}
}

func (d *decoder) decodeJSON(n *node, at place, into json.Unmarshaler) {
	data, err := json.Marshal(n.json())
	if err == nil {
		err = into.UnmarshalJSON(data)
	}
	if err != nil {
		d.fail(n, at, err.Error(), "")
	}
}

func (d *decoder) decodeText(n *node, at place, into encoding.TextUnmarshaler) {
	text, ok := d.scalar(n, at)
	if !ok {
		return
	}
	if err := into.UnmarshalText([]byte(text)); err != nil {
		d.fail(n, at, strings.ReplaceAll(err.Error(), strconv.Quote(text), "this"), "")
	}
}

func (d *decoder) scalar(n *node, at place) (string, bool) {
	if n.shape != scalar {
		d.fail(n, at, "must be a single value", "")
		return "", false
	}
	if at.template {
		if capitals.MatchString(n.text) {
			d.fail(n, at, "is a template, in which environment variables are not expanded", "write the value out; a secret belongs in the connection's own settings")
		}
		return n.text, true
	}
	text, unset := d.expand(n.text, at)
	for _, name := range unset {
		if !d.offline {
			d.fail(n, at, "the environment variable "+name+" is not set", "set it, or write ${"+name+":-default}")
		}
	}
	if len(unset) > 0 {
		return d.placeholder(at), d.offline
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
	case into.CanFloat():
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || value < 0 || math.IsInf(value, 0) || math.IsNaN(value) {
			return "a number, 0 or more, such as 2.5"
		}
		into.SetFloat(value)
	default:
		panic(fmt.Sprintf("config: no setting can have the type %s", into.Type()))
	}
	return ""
}

// decodeStruct fills several structs from one mapping, since a connection's own
// keys sit beside those that all connections have.
func (d *decoder) decodeStruct(n *node, at place, structs ...reflect.Value) {
	if !d.isMapping(n, at) {
		return
	}
	known := map[string]reflect.Value{}
	for _, s := range structs {
		for _, f := range reflect.VisibleFields(s.Type()) {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			if f.IsExported() && !f.Anonymous && name != "-" {
				known[cmp.Or(name, strings.ToLower(f.Name))] = s.FieldByIndex(f.Index)
			}
		}
	}
	for _, f := range n.fields {
		child := at.child(f.name)
		child.key, child.template = f.name, at.template || slices.Contains(templateKeys, f.name)
		d.where[child.path] = f.position
		if into, ok := known[f.name]; ok {
			d.decode(f.value, child, into)
		} else if at.path != "" || !strings.HasPrefix(f.name, "x-") { // x- keys hold anchors, as in Compose.
			d.problems = append(d.problems, f.problem(child.path, "unknown key", suggest(f.name, slices.Sorted(maps.Keys(known)))))
		}
	}
}

func (d *decoder) decodeMap(n *node, at place, into reflect.Value) {
	if !d.isMapping(n, at) {
		return
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, f := range n.fields {
		child, value := at.child(f.name), reflect.New(into.Type().Elem()).Elem()
		d.where[child.path] = f.position
		d.decode(f.value, child, value)
		into.SetMapIndex(reflect.ValueOf(f.name).Convert(into.Type().Key()), value)
	}
}

func (d *decoder) decodeList(n *node, at place, into reflect.Value) {
	if n.shape != list {
		d.fail(n, at, "must be a list", "write [a, b], or start each entry with a dash")
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(n.items), len(n.items)))
	for i, item := range n.items {
		child := at
		child.path = fmt.Sprintf("%s[%d]", at.path, i)
		d.where[child.path] = item.position
		d.decode(item, child, into.Index(i))
	}
}

func (d *decoder) isMapping(n *node, at place) bool {
	if n.shape != mapping {
		d.fail(n, at, "must be a mapping of keys to values", "write key: value, with a space after the colon")
	}
	return n.shape == mapping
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
	if near := task.Suggest(word, among); near != "" {
		return "did you mean " + near + "?"
	}
	return "use one of " + strings.Join(among, ", ")
}
