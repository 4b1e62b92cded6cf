package inputs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/readback/readback/internal/inputs"
	"github.com/readback/readback/task"
)

func set(t *testing.T, flag string) (string, task.Problems) {
	t.Helper()
	parsed, err := task.Parse([]byte(`inputs: {rows: [{order: "1", amount: 1, note: x, rush: false}], empty: [], who: ann, any: null}`))
	require.NoError(t, err)
	problems := inputs.Set(&parsed, []string{flag})
	name, _, _ := strings.Cut(flag, "=")
	return parsed.Inputs[name].String(), problems
}

func fromFile(t *testing.T, name, content string) (string, task.Problems) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return set(t, "rows=@"+path)
}

func TestAFileGivesTheSameRowsHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	const (
		clean = "order,amount,note,rush\n007,2500,\"né, or\",true\n8,010,,false\n"
		want  = `[{"amount":2500,"note":"né, or","order":"007","rush":true},{"amount":10,"note":"","order":"8","rush":false}]`
	)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, content := range map[string]string{
		"clean.csv": clean, "windows.CSV": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") + ",,,\r\n", "wide.csv": wide,
		"excel.csv": "sep=;\nRush;Order;Amount;Other;Note\nTRUE;007; 2500 ;x;né, or\n\nno;8;10;y;",
		"tabs.tsv":  "order\tamount\tnote\trush\n007\t2500\tné, or\tyes\n8\t10\t\t0\n",
		"a.json":    "\ufeff" + want,
		"a.yaml":    "- {order: '007', amount: 2500, note: 'né, or', rush: true}\r\n- {order: '8', amount: 10, note: '', rush: false}\r\n",
	} {
		got, problems := fromFile(t, name, content)
		assert.Empty(t, problems, name)
		assert.Equal(t, want, got, name)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	t.Parallel()
	const header = "order,amount,note,rush\n"
	for content, want := range map[string]string{
		header + "1,25.00,x,no\n2,\"1,000\",x,no": `(?s)line 2: amount: "25.00" is not a whole number.*minor units.*line 3: amount: "1,000"`,
		header + "1,,x,no":                        `line 2: amount: it is empty`,
		header + "1,5,x":                          `line 2: the header has 4 cells, and this row has 3`,
		header + "1,5,n\xe9,no":                   `line 2: note: it is not UTF-8`,
		header:                                    `there are no rows`,
		"order,note,rush\n1,x,no":                 `no column amount`,
		"PK\x03\x04":                              `a workbook`,
	} {
		_, problems := fromFile(t, "a.csv", content)
		assert.Regexp(t, want, problems.Error())
	}
	_, problems := fromFile(t, "a.json", `{"order": 1}`)
	assert.Contains(t, problems.Error(), "is not a JSON list")
	_, problems = set(t, "rows=@missing.csv")
	assert.Contains(t, problems.Error(), "missing.csv: ")
}

func TestAnAtSignInTextIsNoFile(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"who=@rows.csv": `"@rows.csv"`, "any=@ann": `"@ann"`} {
		got, problems := set(t, flag)
		assert.Empty(t, problems)
		assert.Equal(t, want, got)
	}
}
