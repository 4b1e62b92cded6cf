package terminal

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCleanSpellsOutWhatATerminalWouldObey(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]string{
		"\x1b[2Kpaid":      `\x1b[2Kpaid`,
		"one\r\ntwo\t\x7f": `one\r\ntwo\t\x7f`,
		"\u009b31m":        `\u009b31m`,
		"\x9b31m":          "\ufffd31m",
		"gpj.\u202eexe":    `gpj.\u202eexe`,
		"hid\U000e0041den": `hid\U000e0041den`,
		"Zoë 日本 👩\u200d💻":  "Zoë 日本 👩\u200d💻",
	} {
		assert.Equal(t, want, Clean(raw))
	}
}

func TestCleanJSONKeepsTheValue(t *testing.T) {
	t.Parallel()
	const raw = "a\x1b\x7f\u009b\u202e\U000e0041\né"
	encoded, err := json.Marshal(raw)
	require.NoError(t, err)
	cleaned := CleanJSON(string(encoded))
	assert.Equal(t, cleaned, Clean(cleaned))

	var decoded string
	require.NoError(t, json.Unmarshal([]byte(cleaned), &decoded))
	assert.Equal(t, raw, decoded)
}

func TestOnlyOurOwnStylesPass(t *testing.T) {
	t.Parallel()
	line := Sprintf("%s %v %03d", Green.Of("ok\x1b[0m"), errors.New("\x1b[31m"), 7)
	assert.EqualValues(t, "\x1b[32m"+`ok\x1b[0m`+"\x1b[0m"+` \x1b[31m 007`, line)

	var file strings.Builder
	printer := NewPrinter(&file)
	printer.Redraw("progress")
	printer.Print(line)
	assert.Equal(t, `ok\x1b[0m \x1b[31m 007`+"\n", file.String())
}

func TestTableMeasuresWhatIsSeen(t *testing.T) {
	t.Parallel()
	var lines []string
	for _, line := range Table([][]Text{{Bold.Of("a"), "1"}, {"日本", "2"}, {"a long line of its own"}}) {
		lines = append(lines, line.unstyled())
	}
	assert.Equal(t, []string{"a     1", "日本  2", "a long line of its own"}, lines)
}

func TestCutKeepsStylesWhole(t *testing.T) {
	t.Parallel()
	line := "ab " + Green.Of("matched")
	assert.Equal(t, line, line.cut(10))
	assert.EqualValues(t, "ab \x1b[32mma…\x1b[0m", line.cut(6))
	assert.Equal(t, "日…", Text("日本語").cut(4).unstyled())
}
