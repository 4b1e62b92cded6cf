// Package proptest runs property tests from a fixed seed, and makes JSON values for them.
package proptest

import (
	"encoding/json"
	"flag"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/readback/readback/task"
)

var seed = sync.OnceValue(func() error {
	if given := flag.Lookup("rapid.seed").Value; given.String() == "0" {
		return given.Set("1")
	}
	return nil
})

// Check is [rapid.Check] with the same cases on every run. To explore others,
// pass -rapid.seed and -rapid.checks.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := seed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}

// Texts makes strings that are rich in what JSON, YAML and templates treat specially.
func Texts() *rapid.Generator[string] {
	piece := rapid.OneOf(rapid.SampledFrom([]string{"${", "$", "}", `"`, `\`, "\n", "\r", "<", " #", ": ", "null", "1"}), rapid.StringN(0, 4, -1))
	return rapid.Map(rapid.SliceOfN(piece, 0, 5), func(pieces []string) string { return strings.Join(pieces, "") })
}

// Values makes any JSON value, up to three levels deep.
func Values() *rapid.Generator[task.Value] { return values(3) }

// Objects makes objects with at least one field.
func Objects() *rapid.Generator[map[string]task.Value] { return rapid.MapOfN(names(), values(2), 1, 4) }

func names() *rapid.Generator[string] {
	return rapid.OneOf(rapid.SampledFrom([]string{"a", "b", "A", "a.b", ""}), Texts())
}

func values(depth int) *rapid.Generator[task.Value] {
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?(e-?[0-9]{1,2})?`)
	kinds := []*rapid.Generator[task.Value]{
		rapid.Just(task.Value{}), valueOf(rapid.Bool()), valueOf(Texts()),
		valueOf(rapid.Map(number, func(digits string) json.Number { return json.Number(digits) })),
	}
	if depth > 0 {
		inner := values(depth - 1)
		kinds = append(kinds, valueOf(rapid.SliceOfN(inner, 0, 3)), valueOf(rapid.MapOfN(names(), inner, 0, 3)))
	}
	return rapid.OneOf(kinds...)
}

func valueOf[T any](g *rapid.Generator[T]) *rapid.Generator[task.Value] {
	return rapid.Map(g, func(from T) task.Value { return task.ValueOf(from) })
}
