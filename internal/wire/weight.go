package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/readback/readback/task"
)

// Weigh says about how many bytes Temporal's default converter makes of a value,
// without encoding it. Text counts with its escapes, and an empty field not at all.
// The order in which a map is added up cannot show.
//
//workflowcheck:ignore
func Weigh(value any) int { return weigh(reflect.ValueOf(value)) }

func weigh(v reflect.Value) (size int) {
	const scalar, fieldName, timestamp = 20, 20, 40
	switch v.Kind() {
	case reflect.String:
		return WeighText(v.String())
	case reflect.Pointer, reflect.Interface:
		return weigh(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return base64.StdEncoding.EncodedLen(v.Len())
		}
		for i := range v.Len() {
			size += 1 + weigh(v.Index(i))
		}
	case reflect.Map:
		for members := v.MapRange(); members.Next(); {
			size += 2 + weigh(members.Key()) + weigh(members.Value())
		}
	case reflect.Struct:
		switch v.Type() {
		case reflect.TypeFor[time.Time]():
			return timestamp
		case reflect.TypeFor[task.Value]():
			return weighJSON(v.Field(0).String())
		}
		for i := range v.NumField() {
			if field := v.Field(i); !field.IsZero() {
				size += fieldName + weigh(field)
			}
		}
	default:
		return scalar
	}
	return size + 2
}

// WeighText is [Weigh] for a string.
func WeighText(text string) int {
	size := 2 + len(text)
	for _, c := range text {
		switch {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
			size++
		case c < ' ', c == '<', c == '>', c == '&', c == '\u2028', c == '\u2029', c == '\ufffd':
			size += 5
		}
	}
	return size
}

// WeighValue is [Weigh] for a value.
func WeighValue(v task.Value) int { return weighJSON(v.String()) }

// weighJSON adds the only escapes that a [task.Value] lacks.
func weighJSON(text string) int {
	size := len(text)
	for i := range len(text) {
		if c := text[i]; c == '<' || c == '>' || c == '&' {
			size += 5
		}
	}
	return size
}

// Compact returns what to give a converter for a value that cannot be a parcel,
// because a client reads or writes it. A large one is encoded here, with <, > and &
// as one byte each and not six. It is the same JSON to a reader, and a codec still applies.
func Compact(value any) any {
	if Weigh(value) <= MaxResult/4 {
		return value
	}
	return converter.NewRawValue(&commonpb.Payload{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)}, Data: plainJSON(value),
	})
}

// plainJSON is for types that always encode. It sorts the keys of maps.
//
//workflowcheck:ignore
func plainJSON(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("wire: %T does not encode: %v", value, err))
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
