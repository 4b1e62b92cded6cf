package view_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/terminal"
	"github.com/readback/readback/internal/view"
	"github.com/readback/readback/task"
)

func render(lines []terminal.Text) string {
	var out strings.Builder
	terminal.NewPrinter(&out).Print(lines...)
	return out.String()
}

// fill sets every string in v, so that a field which is added later is covered too.
func fill(v reflect.Value, text func() string) {
	switch {
	case !v.CanSet():
	case v.Type() == reflect.TypeFor[task.Value]():
		v.Set(reflect.ValueOf(task.ValueOf(map[string]string{text(): text()})))
	case v.Kind() == reflect.String:
		v.SetString(text())
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case v.Kind() == reflect.Map && v.Type().Key() == reflect.TypeFor[string]():
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(text()), reflect.Zero(v.Type().Elem()))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), text)
		}
	}
}

func TestNoFieldReachesTheTerminalRaw(t *testing.T) {
	t.Parallel()
	var all struct {
		Record task.Record
		Letter task.DeadLetter
	}
	fill(reflect.ValueOf(&all).Elem(), func() string { return "x\x1b[2J\r\u009b\u202e\nforged" })
	all.Record.Steps[0].State, all.Record.Authority.Kind = task.StepStopped, task.AuthorityHuman

	out := render(slices.Concat(view.Record(all.Record), view.Request(all.Record.Pending[0]), view.Letter(all.Letter)))
	assert.Contains(t, out, `x\x1b[2J`)
	for line := range strings.SplitSeq(out, "\n") {
		assert.Equal(t, terminal.Clean(line), line)
		assert.NotEqual(t, "forged", strings.TrimSpace(line))
	}
}

func TestRequestLeavesOutNothingThatIsApproved(t *testing.T) {
	t.Parallel()
	var request task.Request
	var words []string
	word := func() string {
		words = append(words, fmt.Sprintf("word%d-%s", len(words), strings.Repeat("long", 200)))
		return words[len(words)-1]
	}
	fill(reflect.ValueOf(&request.Shown).Elem(), word)
	for range 200 {
		request.Shown.Rows = append(request.Shown.Rows, task.Row{Item: word(), Args: task.ValueOf(word())})
	}
	// Templates only say how to show the rest, and a row is known by its item and operation.
	labels := task.ValueOf(request.Shown.Describe).String() + request.Shown.Rows[0].Step
	out := strings.ToLower(render(view.Request(request)))
	for _, word := range words {
		if !strings.Contains(labels, word) {
			require.Contains(t, out, word)
		}
	}
}

func TestLongRecordKeepsWhatWentWrong(t *testing.T) {
	t.Parallel()
	record := task.Record{Omitted: 5, Steps: []task.StepRecord{{
		ID: "refund", Kind: task.KindWrite, Operation: "stripe.refund", State: task.StepStopped, Sends: 1, Reply: task.ReplyAccepted,
		Verification: task.VerdictMismatch, Diff: []task.Difference{{Path: "amount", Expected: task.ValueOf(25), Observed: task.ValueOf(20)}},
	}}}
	for i := range 100 {
		record.Steps = append(record.Steps, task.StepRecord{ID: fmt.Sprint("s", i), State: task.StepDone})
	}
	assert.Contains(t, render(view.Steps(record)), `  … 66 finished steps not shown
  ✗ refund  stripe.refund  1 send · reply accepted · read back mismatch
      amount: expected 25, observed 20
  ✓ s61`)
}
