package task

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

var amountName = regexp.MustCompile(`(?i)(^|[_.])(amount|cents)(_\w+)?$`)

// AmountAdvice says how to write an argument whose name marks it as money, such
// as amount or fee_cents. It is empty for any other.
func AmountAdvice(argument string) string {
	if !amountName.MatchString(argument) {
		return ""
	}
	return "amounts are whole minor units, so 25.00 is 2500; convert a decimal with int(math.round(x * 100.0))"
}

// SameArgs reports whether two sets of arguments are equal, taking an amount of 25.0
// for 25. A ledger can hold a write that was resolved without [Scope.CheckAmounts].
func SameArgs(a, b Value) bool {
	pointless := func(field string, node any) any {
		if number, ok := node.(json.Number); ok && amountName.MatchString(field) {
			return json.Number(strings.TrimSuffix(string(number), ".0"))
		}
		return node
	}
	return a == b || a.rewrite(pointless) == b.rewrite(pointless)
}

// wholeNumbers holds the decimals that an expression has itself made into a count
// of minor units. Any other 25.0 might mean 25 cents or 25 dollars.
type wholeNumbers map[types.Double]bool

func (w wholeNumbers) note(call *callSite, args []ref.Val, result ref.Val) {
	number, ok := result.(types.Double)
	if w == nil || !ok || len(args) == 0 {
		return
	}
	a, _ := args[0].(types.Double)
	b, _ := args[len(args)-1].(types.Double)
	var whole bool
	switch call.function {
	case "double":
		whole = args[0].Type() == types.IntType
	case "_*_": // Major units are converted, or a share of a count is taken.
		whole = call.hundred || w[a] && b < 1 || w[b] && a < 1
	case "_/_":
		whole = w[a] && !call.hundred
	case "_+_", "_-_":
		whole = w[a] && w[b]
	default:
		whole = slices.Contains([]string{"math.round", "math.ceil", "math.floor", "math.trunc"}, call.function)
	}
	if whole {
		w[number] = true
	}
}
