package task_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/task"
)

// FuzzParse checks that a file is either refused with a place, or reaches the
// workflow as the task that was validated.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{refundFile(f), contract, loop(""), `{"resume": {"by": "a"}}`, "inputs: &a {<<: {b: 1}, c: *a}", "\xff\xfeg\x00", "a: [\"", "? "} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		var problems task.Problems
		if parsed, err := task.Parse(source); err != nil {
			require.ErrorAs(t, err, &problems)
			require.NotEmpty(t, problems)
		} else {
			raw, err := json.Marshal(parsed)
			require.NoError(t, err)
			decoded, refused := task.Decode(raw)
			require.Nil(t, refused)
			require.Equal(t, task.ValueOf(parsed), task.ValueOf(decoded))
			if problems = parsed.Validate(newCatalog()).Locate(source); problems == nil {
				require.Nil(t, decoded.Validate(newCatalog()))
				require.Nil(t, decoded.ChangesFrom(parsed, []string{"a", "refund"}))
			}
		}
		for _, p := range problems {
			require.Positive(t, min(p.Line, p.Column), p.Error())
		}
	})
}

// FuzzDecode checks that whatever Decode accepts means the same to encoding/json.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(task.ValueOf(mustParse(f, contract)).String()))
	f.Add([]byte(`{"inputs": {"a": [1e400, null, "\ud800"]}, "confirm": null, "budget": {"cost": 1.5, "privacy": {"bytes": 0}}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if strict, problems := task.Decode(raw); problems == nil {
			var lenient task.Task
			require.NoError(t, json.Unmarshal(raw, &lenient))
			require.Equal(t, task.ValueOf(lenient), task.ValueOf(strict))
		}
	})
}

// FuzzTemplate checks that escaping makes any text literal, and that a template
// needs no more of its scope than UsesOf says.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"a ${inputs.n} $${b}", "$$${", `${{"}": r'\'}}`, `${"""`, "${steps[key]}", "${item.all(inputs, .inputs.n > 0)}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, template string) {
		if !utf8.ValidString(template) {
			t.Skip("a task holds only UTF-8")
		}
		literal, err := task.Scope{}.Render(strings.ReplaceAll(template, "${", "$${"))
		require.NoError(t, err)
		require.Equal(t, template, literal)

		whole, wholeErr := fullScope().Render(template)
		part, partErr := fullScope().Only(task.UsesOf(task.ValueOf(template))).Render(template)
		require.Equal(t, wholeErr, partErr)
		require.Equal(t, whole, part)
	})
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"90s", "1d12h", "1h0m1ns", "10m0s", "3650d", "0d", "1.5µs", "d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if d, err := task.ParseDuration(text); err == nil {
			require.True(t, d >= 0 && d <= task.MaxDuration, "%s is out of range", d)
			again, err := task.ParseDuration(d.String())
			require.NoError(t, err)
			require.Equal(t, d, again)
		}
	})
}
