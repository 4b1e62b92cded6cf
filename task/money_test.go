package task_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/readback/readback/task"
)

func TestMoneySumAndBase64(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		`money(2500, "usd")`: "$25.00", `money(5, "EUR")`: "€0.05", `money(-123456789, "gbp")`: "-£1,234,567.89", `money(2500, "jpy")`: "2,500 JPY",
		`money(2500, "kwd")`: "2.500 KWD", `money(100000, "chf")`: "1,000.00 CHF", `money(500, "ugx")`: "500 minor units of UGX",
		`sum([9007199254740993, 1])`: "9007199254740994", `[1, 0.5].sum()`: "1.5", `sum([])`: "0",
		`base64.encode(bytes("né"))`: "bsOp", `string(base64.decode("bsOp"))`: "né",
	} {
		got, err := task.Scope{}.Render("${" + source + "}")
		assert.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
	for _, source := range []string{`sum([9223372036854775807, 1])`, `sum([1, "2"])`, `money(dyn(25.5), "usd")`} {
		_, err := task.Scope{}.Render("${" + source + "}")
		assert.Error(t, err, source)
	}
}

func TestAChangeIsShownWhereItIs(t *testing.T) {
	t.Parallel()
	type list = []any
	long := task.ValueOf(make([]int, 300)).String()
	assert.Equal(t, "changed at [1].a from 1 to 2", task.DescribeChange(task.ValueOf(list{long, map[string]int{"a": 1}}), task.ValueOf(list{long, map[string]int{"a": 2}})))
	assert.Equal(t, "changed at [1] from null to 2", task.DescribeChange(task.ValueOf(list{long}), task.ValueOf(list{long, 2})))
	assert.Regexp(t, `from "….*\]old" to "….*\]new"`, task.DescribeChange(task.ValueOf(long+"old"), task.ValueOf(long+"new")))
}
