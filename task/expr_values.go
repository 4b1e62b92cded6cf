package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// variables returns the scope as CEL takes it.
func (s Scope) variables() map[string]any {
	inputs := map[string]any{}
	for name, v := range s.Inputs {
		inputs[name] = v.native()
	}
	steps := map[string]any{}
	for _, results := range []map[string]Result{s.Steps, s.Local} {
		for id, r := range results {
			steps[id] = map[string]any{
				"observed": r.Observed.native(), "ref": r.Ref, "version": r.Version, "output": r.Output.native(), "skipped": r.Skipped,
			}
		}
	}
	return map[string]any{
		"inputs": inputs, "steps": steps, "item": s.Item.native(), "observed": s.Observed.native(),
		"args": s.Args.native(), "key": s.Key, "reply": s.Reply.native(),
		"task": map[string]any{
			"id": s.Task.ID, "started_at": s.Task.StartedAt.UTC(), "status": string(s.Task.Status), "code": string(s.Task.Code),
		},
	}
}

func (v Value) native() any {
	var tree any
	_ = v.Decode(&tree) // Canonical JSON always decodes.
	return withNativeNumbers(tree)
}

func withNativeNumbers(node any) any {
	switch n := node.(type) {
	case map[string]any:
		for key, child := range n {
			n[key] = withNativeNumbers(child)
		}
	case []any:
		for i, child := range n {
			n[i] = withNativeNumbers(child)
		}
	case json.Number:
		if i, err := n.Int64(); err == nil {
			return i
		}
		if f, err := n.Float64(); err == nil && strings.ContainsAny(string(n), ".eE") {
			return f
		}
		// CEL has no integer this large, and a float would change its digits.
		return string(n)
	}
	return node
}

func valueOfCEL(v ref.Val) (Value, error) {
	room := MaxObservedSize
	tree, err := treeOfCEL(v, &room)
	if err != nil {
		return Value{}, err
	}
	return NewValue(tree)
}

// treeOfCEL counts down room, since a cheap expression can repeat a large value many times.
func treeOfCEL(v ref.Val, room *int) (any, error) {
	if *room--; *room < 0 {
		return nil, fmt.Errorf("the result is over the limit of %d bytes", MaxObservedSize)
	}
	switch v := v.(type) {
	case types.Null:
		return json.RawMessage("null"), nil
	case types.String:
		*room -= len(v)
		return string(v), nil
	case types.Bytes:
		*room -= len(v)
		return []byte(v), nil
	case types.Bool, types.Int, types.Uint, types.Double:
		return v.Value(), nil
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano), nil
	case types.Duration:
		return Duration(v.Duration).String(), nil
	case *types.Optional:
		if !v.HasValue() {
			return treeOfCEL(types.NullValue, room)
		}
		return treeOfCEL(v.GetValue(), room)
	case traits.Lister:
		return listOfCEL(v, room)
	case traits.Mapper:
		return objectOfCEL(v, room)
	default:
		return nil, fmt.Errorf("a %s has no JSON form", v.Type().TypeName())
	}
}

func listOfCEL(list traits.Lister, room *int) ([]any, error) {
	items := []any{}
	for it := list.Iterator(); it.HasNext() == types.True; {
		item, err := treeOfCEL(it.Next(), room)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func objectOfCEL(m traits.Mapper, room *int) (map[string]any, error) {
	fields := map[string]any{}
	for _, key := range sortedKeys(m) {
		name, ok := key.(types.String)
		if !ok {
			return nil, errors.New("the keys of a map must be strings")
		}
		field, err := treeOfCEL(m.Get(key), room)
		if err != nil {
			return nil, err
		}
		fields[string(name)] = field
	}
	return fields, nil
}
