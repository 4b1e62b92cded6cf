package task

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzShortcutsAgreeWithDecoding holds the functions that walk canonical text to what encoding/json makes of it.
func FuzzShortcutsAgreeWithDecoding(f *testing.F) {
	for _, seed := range []string{
		`null`, `{}`, `[]`, `""`, `1.50`, `-0`, `[true,false,-1.5E+3,{"n":1e2}]`, `[null,[],{},"",[[1,2],{"a":"]"}]]`, `{"":1,"a":{"b":2},"a!":null,"ab":"x,y:z"}`,
		`{"b":1,"a":2}`, `{"a":1,"a":2}`, `{"a!":1,"a":2}`, `{"a":{"z":1},"b":[{"y":1},{"x":1}]}`, `{"a" :1}`, ` 1`, `{"\n":1,"A":2}`, `{"A":1,"\n":2}`,
		`"\u0041"`, `"\/"`, `"\\u0041"`, `"a\\"`, `"\"\b\f\n\r\t"`, `"<&>"`, `"\u0026"`, "\"\u2028\"", "\"\xff\"", "\"\ufffd\x7f\"", `"\ud800"`, `{"é":1,"z":2}`, `[1,`, `1 2`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want, wantErr := canonicalise(data)
		got, err := ParseValue(data)
		require.Equal(t, wantErr, err)
		require.Equal(t, want, got)

		var tree any
		require.NoError(t, got.Decode(&tree))
		require.Equal(t, tree, got.Tree())

		decode := func(raw json.RawMessage) Value {
			v, err := canonicalise(raw)
			require.NoError(t, err)
			return v
		}
		if fields, ok := got.Fields(); ok {
			var members map[string]json.RawMessage
			require.NoError(t, got.Decode(&members))
			require.Len(t, fields, len(members))
			for name, raw := range members {
				require.Equal(t, decode(raw), fields[name])
			}
		}
		if items, ok := got.Items(); ok {
			var elements []json.RawMessage
			require.NoError(t, got.Decode(&elements))
			require.Len(t, items, len(elements))
			for i, raw := range elements {
				require.Equal(t, decode(raw), items[i])
			}
		}
		if text, ok := got.Text(); ok {
			var decoded string
			require.NoError(t, got.Decode(&decoded))
			require.Equal(t, decoded, text)
		}
	})
}
