package evidence_test

import (
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/readback/readback/internal/testkit/testenv/proptest"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

func jsonValue(t *testing.T, text string) task.Value {
	t.Helper()
	v, err := task.ParseValue([]byte(text))
	require.NoError(t, err)
	return v
}

func TestDiffNamesEachPath(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		expected, observed string
		paths              []string
	}{
		{`{"a":1}`, `{"a":1,"more":2}`, nil},
		{`{"a":[100,{"b":0.5}]}`, `{"a":[1e2,{"b":0.50}]}`, nil},
		{`{"a":1,"b":{"c":2}}`, `{"a":2,"b":{"c":3}}`, []string{"a", "b.c"}},
		{`{"a":{"b":1}}`, `{"a":{"b":1,"more":2}}`, []string{"a.more"}},
		{`{"a":[{"b":1}]}`, `{"a":[{"b":1,"more":2}]}`, []string{"a"}},
		{`{"":{"b":1}}`, `{"":{"b":1,"more":2}}`, []string{""}},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, []string{"a"}},
		{`{"a":null}`, `{}`, []string{"a"}},
		{`{"a":[]}`, `{"a":null}`, []string{"a"}},
		{`{"a":1}`, `{"a":"1"}`, []string{"a"}},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, []string{"a"}},
		{`{"a":1}`, `{"a":1e999999999}`, []string{"a"}},
		{`{"a":1}`, `null`, []string{""}},
	} {
		var paths []string
		for _, d := range evidence.Diff(jsonValue(t, c.expected), jsonValue(t, c.observed)) {
			paths = append(paths, d.Path)
		}
		assert.Equal(t, c.paths, paths, "%s against %s", c.expected, c.observed)
	}
}

func TestCompareGivesEachVerdict(t *testing.T) {
	t.Parallel()
	right, wrong := jsonValue(t, `{"n":1}`), jsonValue(t, `{"n":2}`)
	type found = []evidence.Object
	for name, c := range map[string]struct {
		found   found
		verdict task.Verdict
		ref     string
	}{
		"nothing":                  {nil, task.VerdictAbsent, ""},
		"as asked":                 {found{{Ref: "a", State: right}}, task.VerdictMatched, "a"},
		"altered":                  {found{{Ref: "a", State: wrong}}, task.VerdictMismatch, "a"},
		"still working":            {found{{Ref: "a", State: right, Pending: true}}, task.VerdictPending, "a"},
		"declined":                 {found{{Ref: "a", State: right, Void: "declined"}}, task.VerdictMismatch, "a"},
		"declined, and then taken": {found{{Ref: "a", State: right, Void: "declined"}, {Ref: "b", State: right}}, task.VerdictMatched, "b"},
		"found by ID and by key":   {found{{Ref: "a", State: right}, {Ref: "a", State: right}}, task.VerdictMatched, "a"},
		"twice":                    {found{{Ref: "a", State: right}, {Ref: "b", State: wrong, Pending: true}}, task.VerdictDuplicate, "a"},
		"twice, with no names":     {found{{State: right}, {State: right}}, task.VerdictDuplicate, ""},
	} {
		finding := evidence.Compare(evidence.Observation{Expected: right, Found: c.found}, nil)
		assert.Equal(t, c.verdict, finding.Verdict, name)
		assert.Equal(t, c.ref, finding.Ref, name)
		assert.Equal(t, name == "declined", finding.Void, name)
	}

	for _, nothing := range []string{"null", "{}", "1"} {
		seen := evidence.Observation{Expected: jsonValue(t, nothing), Found: found{{State: jsonValue(t, nothing)}}}
		assert.Equal(t, task.VerdictUnreadable, evidence.Compare(seen, nil).Verdict, "expecting %s proves nothing", nothing)
	}
	denied := evidence.Compare(evidence.Observation{}, fmt.Errorf("list: %w", &evidence.Error{Kind: evidence.Denied, Code: "scope", RetryAfter: time.Second}))
	denied.Message = ""
	assert.Equal(t, task.Finding{Verdict: task.VerdictUnreadable, Code: "scope", Denied: true, RetryAfter: task.Duration(time.Second)}, denied)
}

// spoil changes, adds or removes one thing somewhere in v.
func spoil(t *rapid.T, v task.Value) task.Value {
	if fields, ok := v.Fields(); ok && len(fields) > 0 {
		switch name := rapid.SampledFrom(task.SortedKeys(fields)).Draw(t, "field"); rapid.IntRange(0, 2).Draw(t, "how") {
		case 0:
			fields[name] = spoil(t, fields[name])
		case 1:
			delete(fields, name)
		default:
			fields["a name longer than any that is generated"] = task.Value{}
		}
		return task.ValueOf(fields)
	}
	if items, ok := v.Items(); ok && len(items) > 0 {
		i := rapid.IntRange(0, len(items)-1).Draw(t, "item")
		items[i] = spoil(t, items[i])
		return task.ValueOf(items)
	}
	return rapid.SampledFrom([]task.Value{task.ValueOf(v.String()), task.ValueOf([]task.Value{v})}).Draw(t, "other")
}

func TestDiffFindsAnyChangeToAnExpectedField(t *testing.T) {
	t.Parallel()
	proptest.Check(t, func(t *rapid.T) {
		expected, observed := proptest.Objects().Draw(t, "expected"), proptest.Objects().Draw(t, "extra")
		maps.Copy(observed, expected)
		require.Empty(t, evidence.Diff(task.ValueOf(expected), task.ValueOf(observed)))

		name := rapid.SampledFrom(task.SortedKeys(expected)).Draw(t, "name")
		observed[name] = spoil(t, observed[name])
		require.Len(t, evidence.Diff(task.ValueOf(expected), task.ValueOf(observed)), 1)
		delete(observed, name)
		require.Equal(t, []task.Difference{{Path: name, Expected: expected[name]}}, evidence.Diff(task.ValueOf(expected), task.ValueOf(observed)))
	})
}

func TestOnlyOneSettledAndEqualCopyMatches(t *testing.T) {
	t.Parallel()
	proptest.Check(t, func(t *rapid.T) {
		seen := evidence.Observation{Expected: task.ValueOf(proptest.Objects().Draw(t, "expected"))}
		var standing, good int
		for i := range rapid.IntRange(0, 3).Draw(t, "copies") {
			object := evidence.Object{Ref: fmt.Sprint("ref:", i), State: seen.Expected}
			switch rapid.SampledFrom([]string{"good", "void", "pending", "altered"}).Draw(t, "state") {
			case "good":
				good++
			case "void":
				object.Void = "declined"
				standing--
			case "pending":
				object.Pending = true
			default:
				object.State = task.ValueOf(struct{}{})
			}
			standing++
			seen.Found = append(seen.Found, object)
		}
		finding := evidence.Compare(seen, nil)
		require.Equal(t, standing == 1 && good == 1, finding.Verdict == task.VerdictMatched)
		require.Equal(t, standing > 1, finding.Verdict == task.VerdictDuplicate && len(finding.Copies) == standing)
		require.Equal(t, len(seen.Found) == 0, finding.Verdict == task.VerdictAbsent)
		require.Equal(t, task.VerdictUnreadable, evidence.Compare(seen, errors.New("page 2 failed")).Verdict)
	})
}
