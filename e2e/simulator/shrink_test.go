package simulator

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/readback/readback/e2e/simulator/oracle"
	"github.com/readback/readback/e2e/simulator/scenario"
)

// shrink has rapid draw a scenario again and make it as small as it can while
// it breaks the same rule, and describes the result.
func (h *host) shrink(t *testing.T, number int, rule string) (example string) {
	t.Helper()
	for name, value := range map[string]string{"seed": strconv.Itoa(number), "checks": "1", "nofailfile": "true", "shrinktime": shrinking.String()} {
		require.NoError(t, flag.Set("rapid."+name, value))
	}
	example = "It did not break again."
	rapid.Check(&quiet{T: t}, func(t *rapid.T) {
		history := h.history(scenario.Generator().Draw(t, "scenario"))
		breaks := oracle.Judge(history)
		if at := slices.IndexFunc(breaks, func(b oracle.Break) bool { return b.Rule == rule }); at >= 0 {
			// The last scenario that rapid runs is its smallest.
			example = fmt.Sprintf("%s\n%sAs a file for testdata: %s", breaks[at].Detail, describe(history), compact(history.Scenario))
			t.Fatal(rule)
		}
	})
	return example
}

// quiet keeps rapid's log of every draw, and its verdict, out of the test.
type quiet struct{ *testing.T }

func (*quiet) Log(...any)            {}
func (*quiet) Logf(string, ...any)   {}
func (*quiet) Errorf(string, ...any) {}
func (*quiet) Failed() bool          { return false }
