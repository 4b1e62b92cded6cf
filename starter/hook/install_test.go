package hook

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tailscale/hujson"
)

const command = "readback hook --task task.yaml"

// commands lists each event's hooks as an agent would read them.
func commands(t *testing.T, settings []byte) map[string][]string {
	t.Helper()
	plain, err := hujson.Standardize([]byte(string(settings)))
	require.NoError(t, err)
	var parsed struct {
		Hooks map[string][]struct{ Hooks []entry }
	}
	require.NoError(t, json.Unmarshal(plain, &parsed))
	found := map[string][]string{}
	for event, groups := range parsed.Hooks {
		for _, group := range groups {
			for _, hook := range group.Hooks {
				found[event] = append(found[event], hook.Command)
			}
		}
	}
	return found
}

func TestInstallingKeepsWhatPeopleHaveSaved(t *testing.T) {
	for name, c := range map[string]struct{ saved, kept string }{
		"nothing":           {},
		"blank lines":       {saved: "\n\n"},
		"one line":          {`{"z":1e400,"a":"<é\u00e9>"}`, `{"z":1e400,"a":"<é\u00e9>",`},
		"tabs":              {"{\n\t\"model\": \"opus\"\n}\n", "{\n\t\"model\": \"opus\",\n\t\"hooks\": {\n\t\t\"User"},
		"Windows":           {"\ufeff{\r\n    \"a\": 1\r\n}", "{\r\n    \"a\": 1,\r\n    \"hooks\": {\r\n"},
		"UTF-16":            {"\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00", `"a":1`},
		"comments":          {"// mine\n{\n  \"a\": 1 // why\n  /* more */\n}\n", "// mine\n{\n  \"a\": 1, // why\n  /* more */\n"},
		"a trailing comma":  {"{\n  \"a\": [1,],\n}", `"a": [1,],`},
		"null":              {saved: `{"hooks": null}`},
		"hooks given twice": {saved: `{"hooks": {}, "hooks": {"Stop": []}}`},
	} {
		t.Run(name, func(t *testing.T) {
			once, err := withHooks([]byte(c.saved), agents[0], command)
			require.NoError(t, err)
			assert.Contains(t, string(once), c.kept)
			assert.Equal(t, map[string][]string{"UserPromptSubmit": {command}, "Stop": {command}}, commands(t, once))
			assert.Equal(t, name != "comments" && name != "a trailing comma", json.Valid(once), "plain JSON stays plain")
			twice, err := withHooks(once, agents[0], command)
			require.NoError(t, err)
			assert.Equal(t, string(once), string(twice))
		})
	}
}

func TestInstallingAgainChangesOnlyItsOwnCommand(t *testing.T) {
	saved := `{"hooks": {"AfterAgent": [{"hooks": [{"command": "/src/readback/notify hook"}, {"command": "'/my tools/readback' hook --task old.yaml", "timeout": 5}]}]}}`
	after, err := withHooks([]byte(saved), agents[2], command)
	require.NoError(t, err)
	assert.Equal(t, map[string][]string{"BeforeAgent": {command}, "AfterAgent": {"/src/readback/notify hook", command}}, commands(t, after))
	assert.Contains(t, string(after), `"timeout": 5}`)
	assert.Contains(t, string(after), `"timeout": 600000`)
}

func TestSettingsThatCannotBeUnderstoodAreRefused(t *testing.T) {
	for saved, want := range map[string]string{
		"{\n\"a\" 1}": "line 2", "[]": "JSON object", `{"hooks": []}`: "not an object", `{"hooks": {"Stop": {}}}`: "hooks.Stop", "{\"a\": \"\xe9\"}": "UTF-8",
	} {
		_, err := withHooks([]byte(saved), agents[0], command)
		assert.ErrorContains(t, err, want)
	}
}

func TestInstallingKeepsALinkAndAMode(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("shared.json", []byte("{}"), 0o600))
	require.NoError(t, os.Mkdir(".claude", 0o700))
	require.NoError(t, os.Symlink("../shared.json", agents[0].file))
	for _, want := range []bool{true, false} {
		changed, err := install(agents[0], command)
		require.NoError(t, err)
		assert.Equal(t, want, changed)
	}
	shared, err := os.ReadFile("shared.json")
	require.NoError(t, err)
	assert.Equal(t, 2, strings.Count(string(shared), command))
	info, err := os.Stat("shared.json")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}
