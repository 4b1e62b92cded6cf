package connector

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// resolveSchema compiles the operation's schema, inferring it from the type of
// the arguments if none was given.
func (op *Operation) resolveSchema(args reflect.Type) (err error) {
	schema := new(jsonschema.Schema)
	if op.Schema.IsZero() {
		schema, err = jsonschema.ForType(args, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[task.Value]():    {},
			reflect.TypeFor[task.Duration](): {Type: "string"},
		}})
		if err == nil {
			markStatements(schema, args)
			op.Schema, err = task.NewValue(schema)
		}
	} else {
		err = json.Unmarshal([]byte(op.Schema.String()), schema)
	}
	if err != nil {
		return err
	}
	op.schema, err = schema.Resolve(nil)
	return err
}

// markStatements marks the arguments whose field has the tag readback:"statement".
func markStatements(schema *jsonschema.Schema, args reflect.Type) {
	if args.Kind() != reflect.Struct {
		return
	}
	for _, field := range reflect.VisibleFields(args) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if property := schema.Properties[name]; property != nil && field.Tag.Get("readback") == "statement" {
			property.Extra = map[string]any{task.KeywordStatement: true}
		}
	}
}

// Check holds arguments to the operation's type, its Validate method and its schema.
func (op *Operation) Check(args task.Value) (Plan, error) {
	limit := task.MaxArgsSize
	if op.Kind == task.KindRead {
		limit = task.MaxObservedSize // It may be given what an earlier read observed.
	}
	if args.Size() > limit {
		return Plan{}, fmt.Errorf("the arguments take %d bytes, and the limit is %d", args.Size(), limit)
	}
	planned, err := op.plan(args)
	if err != nil {
		return Plan{}, err
	}
	// The floats in this copy serve the schema alone and are never sent.
	var tree any
	if err := json.Unmarshal([]byte(orEmpty(args).String()), &tree); err != nil {
		return Plan{}, err
	}
	if err := op.schema.Validate(tree); err != nil {
		return Plan{}, errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
	}
	return planned, nil
}

func decodeArgs[A any](raw task.Value) (A, error) {
	var args A
	err := orEmpty(raw).Decode(&args)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s: want %s, not %s", cmp.Or(goNames.ReplaceAllString(wrong.Field, ""), "with"), kindName(wrong.Type), wrong.Value)
		if advice := task.AmountAdvice(wrong.Field); advice != "" && kindName(wrong.Type) == "an integer" {
			err = fmt.Errorf("%w; %s", err, advice)
		}
	}
	if validated, ok := any(&args).(interface{ Validate() error }); ok && err == nil {
		err = validated.Validate()
	}
	if err != nil {
		return args, evidence.Errorf(evidence.Invalid, string(task.CodeInvalidArguments), "%s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return args, nil
}

// goNames matches the embedded structs that encoding/json puts in a field's path.
var goNames = regexp.MustCompile(`^([A-Z]\w*\.)+`)

// kindName names a Go type as the writer of a task knows it.
func kindName(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return "an integer"
	case kind == reflect.Slice:
		return "a list"
	case kind == reflect.Map || kind == reflect.Struct:
		return "an object"
	default:
		return "a " + kind.String()
	}
}

func orEmpty(args task.Value) task.Value {
	if args.IsZero() {
		return task.ValueOf(struct{}{})
	}
	return args
}
