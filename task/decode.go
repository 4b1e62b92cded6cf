package task

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Decode reads the workflow's input. Unlike encoding/json, it refuses a field
// that is unknown, given twice or in the wrong letter case. The problems have no
// line, since the JSON is rarely the file that somebody wrote.
//
//workflowcheck:ignore
func Decode(raw []byte) (Task, Problems) {
	switch {
	case len(raw) > MaxFileSize:
		return Task{}, Problems{taskTooLarge(len(raw))}
	case strings.TrimSpace(string(raw)) == "":
		return Task{}, Problems{{Message: "the input is empty", Suggestion: "pass the task as one JSON object"}}
	case !utf8.Valid(raw):
		return Task{}, Problems{{Message: "the input is not UTF-8 text", Suggestion: "pass the task as one JSON object"}}
	}
	var t Task
	root, problems := readJSON(string(raw))
	if problems == nil {
		t, problems = decodeTask(root)
	}
	for i := range problems {
		problems[i].Line, problems[i].Column = 0, 0
	}
	return t, problems
}

func taskTooLarge(size int) Problem {
	return Problem{Message: fmt.Sprintf("the task takes %d bytes as JSON, and the limit is %d", size, MaxTaskSize), Suggestion: shrinkAdvice}
}

func decodeTask(root *docNode) (Task, Problems) {
	if root.kind != docObject {
		return Task{}, root.at.problem("", "a task is an object, not "+string(root.kind), "give it fields such as goal, steps and accept")
	}
	// Editors find the schema through this field, which is no part of the task.
	root.members = slices.DeleteFunc(root.members, func(m docMember) bool { return m.name == "$schema" })
	var d docDecoder
	var t Task
	if d.decode(root, "", root.at, reflect.ValueOf(&t).Elem()); d.problems != nil {
		return Task{}, d.problems
	}
	if size := ValueOf(t).Size(); size > MaxTaskSize {
		p := taskTooLarge(size)
		return Task{}, root.at.problem("", p.Message, p.Suggestion)
	}
	return t, nil
}

// docDecoder fills Go values by their json tags, and goes on after a problem.
type docDecoder struct{ problems Problems }

func (d *docDecoder) report(at position, field, message, suggestion string) {
	if len(d.problems) < MaxProblems {
		d.problems = append(d.problems, at.problem(field, message, suggestion)...)
	}
}

func (d *docDecoder) decode(n *docNode, field string, at position, into reflect.Value) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch target := into.Addr().Interface().(type) {
	case *Value:
		*target, _ = valueOfTree(n.tree()) // A document holds only what JSON can.
	case *Cost:
		var err error
		if *target, err = ParseCost(n.text); err != nil {
			d.report(at, field, n.describe()+" is not a cost", "write it like 2.50, with up to nine digits on each side of the point")
		}
	case encoding.TextUnmarshaler:
		if n.kind == docString && target.UnmarshalText([]byte(n.text)) == nil {
			return
		}
		if _, isTime := target.(*time.Time); isTime {
			d.report(at, field, n.describe()+" is not a time", "write it like 2026-01-31T09:00:00Z")
		} else {
			d.report(at, field, fmt.Sprintf("%s is not a duration from 0s to %s", n.describe(), MaxDuration), "write it like 90s, 4h or 7d")
		}
	default:
		if want, suggestion := d.decodeKind(n, field, into); want != "" {
			d.report(at, field, fmt.Sprintf("must be %s, not %s", want, n.describe()), suggestion)
		}
	}
}

// decodeKind returns what n should have been, if it is something else.
func (d *docDecoder) decodeKind(n *docNode, field string, into reflect.Value) (want docKind, suggestion string) {
	switch kind := into.Kind(); {
	case kind == reflect.String:
		if n.kind != docString && (!n.plain || n.kind == docNull) {
			return docString, "put it in quotes"
		}
		into.SetString(n.text)
	case kind == reflect.Bool:
		if n.kind != docBool {
			return docBool, "write true or false, without quotes"
		}
		into.SetBool(strings.EqualFold(n.text, "true"))
	case into.CanInt():
		number, err := strconv.ParseInt(n.text, 10, into.Type().Bits())
		if n.kind != docNumber || err != nil {
			return "a whole number", "write up to 18 digits and nothing else; money is in minor units, so 25.00 is 2500"
		}
		into.SetInt(number)
	case into.CanFloat():
		number, err := strconv.ParseFloat(n.text, 64)
		if n.kind != docNumber || err != nil {
			return docNumber, "write it like 0.5, without quotes"
		}
		into.SetFloat(number)
	case kind == reflect.Slice:
		if n.kind != docList {
			return docList, "put it in [ ], or start each entry with -"
		}
		into.Set(reflect.MakeSlice(into.Type(), len(n.items), len(n.items)))
		for i, item := range n.items {
			d.decode(item, element(field, i), item.at, into.Index(i))
		}
	case n.kind != docObject:
		return docObject, "write it as {name: value}, with a space after the colon"
	case kind == reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		for _, m := range n.members {
			entry := reflect.New(into.Type().Elem()).Elem()
			d.decode(m.value, subfield(field, m.name), m.at, entry)
			into.SetMapIndex(reflect.ValueOf(m.name).Convert(into.Type().Key()), entry)
		}
	default:
		d.decodeStruct(n, field, into)
	}
	return "", ""
}

func (d *docDecoder) decodeStruct(n *docNode, field string, into reflect.Value) {
	fields := jsonFieldsOf(into.Type())
	for _, m := range n.members {
		if len(d.problems) >= MaxProblems {
			return
		}
		name := subfield(field, m.name)
		i := slices.IndexFunc(fields, func(f jsonField) bool { return f.name == m.name })
		if i < 0 {
			d.report(m.at, name, "unknown field", didYouMean(m.name, namesOfFields(fields)))
			continue
		}
		target, before := into.FieldByIndex(fields[i].Index), len(d.problems)
		if m.value.blank() {
			// Taken as absent, a bare "approve:" would let the write go ahead unasked.
			d.report(m.at, name, "has no value", "give it one, or remove the line")
		} else if m.value.kind != docNull {
			d.decode(m.value, name, m.at, target)
			if target.CanInt() && target.IsZero() && fields[i].optional && len(d.problems) == before {
				d.report(m.at, name, "must be more than zero", "leave it out for the default")
			}
		}
	}
}

func (n *docNode) describe() string {
	switch n.kind {
	case docString:
		return strconv.Quote(ClipText(n.text, 60))
	case docNumber, docBool:
		return ClipText(n.text, 60)
	default:
		return string(n.kind)
	}
}

// jsonField is a struct field under the name that a task file gives it.
type jsonField struct {
	reflect.StructField
	name     string
	optional bool
}

func jsonFieldsOf(t reflect.Type) []jsonField {
	var fields []jsonField
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, jsonField{f, name, strings.Contains(options, "omit")})
		}
	}
	return fields
}

func namesOfFields(fields []jsonField) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}
