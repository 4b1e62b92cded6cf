package slack

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

func slackAnswering(t *testing.T, scopes, body string) *Reader {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-OAuth-Scopes", scopes)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return NewReader("xoxb-test", server.URL+"/")
}

func TestSlackCheckNamesAMissingScope(t *testing.T) {
	t.Parallel()
	check := func(scopes string) error {
		return slackAnswering(t, scopes, `{"ok":true,"user_id":"U1"}`).Check(t.Context())
	}
	assert.NoError(t, check("chat:write, groups:history"))
	assert.ErrorContains(t, check("channels:history"), "chat:write")
	assert.ErrorContains(t, check("chat:write,channels:read"), "channels:history")
}

func TestSlackSearchWithNoEndIsUnreadable(t *testing.T) {
	t.Parallel()
	endless := slackAnswering(t, "", `{"ok":true,"user_id":"U1","messages":[],"channels":[],"has_more":true,"response_metadata":{"next_cursor":"again"}}`)
	for _, channel := range []Channel{"C01", "#support"} {
		finding := evidence.Compare(endless.VerifyPost(t.Context(), evidence.Write[Post]{Args: Post{Channel: channel, Text: "Hi"}, Key: "k", Search: true}))
		assert.Equal(t, "search_too_long", finding.Code)
	}
}

func TestSlackNamesForEmojiOfSeveralCharacters(t *testing.T) {
	t.Parallel()
	for stored, sent := range map[string]string{
		":flag-de:": "🇩🇪", ":female-technologist::skin-tone-4:": "👩🏽\u200d💻", ":man-woman-boy:": "👨\u200d👩\u200d👦",
		":one:": "1\ufe0f\u20e3", "#:hash:1:one:": "##\ufe0f\u20e311\ufe0f\u20e3", ":copyright:": "©",
		":people_holding_hands::skin-tone-3:": "🧑🏼\u200d🤝\u200d🧑🏼", ":handshake::skin-tone-2-6:": "🫱🏻\u200d🫲🏿", ":handshake::skin-tone-2:": "🤝🏻",
		":runner::skin-tone-4:": "🏃🏽", ":information_desk_person:": "💁",
	} {
		assert.True(t, sameSlackText(stored, sent), stored)
		assert.False(t, sameSlackText(stored, sent+sent), stored)
		assert.GreaterOrEqual(t, slackLength(sent), len(stored), stored)
	}
}

func TestSlackEmojiNewerThanTheLibrary(t *testing.T) {
	t.Parallel()
	assert.True(t, sameSlackText(":next_years_face:", "\U0001FAFF"))
	assert.False(t, sameSlackText(":tada:", "\U0001FAFF"))
	assert.False(t, sameSlackText(":next_years_face:", "🎉"))
}

func TestSlackLinksThatSayWhereTheyLead(t *testing.T) {
	t.Parallel()
	for stored, sent := range map[string]string{
		"<http://example.com/|Example.com>": "Example.com", "<https://xn--mnchen-3ya.de/a|https://münchen.de/a>": "https://münchen.de/a",
		"<https://a.test/caf%C3%A9|https://a.test/café>": "https://a.test/café", "<https://a.test/caf%C3%A9>": "https://a.test/café",
		"<tel:+15550100|+1 (555) 01-00>": "+1 (555) 01-00", "<mailto:Ops@example.com|Ops@Example.com>": "Ops@Example.com",
		"<https://a.test/%F0%9F%8E%89|https://a.test/:tada:>": "https://a.test/🎉",
	} {
		text := parseSlackText(stored)
		assert.True(t, sameSlackText(text.plain, sent), stored)
		assert.Empty(t, text.markup, stored)
	}
	for _, stored := range []string{
		"<https://a.test/A|https://a.test/a>", "<http://a.test|https://a.test>", "<https://a.test@evil.test|https://a.test>",
		"<https://a.test/a%2Fb|a.test/a/b>", "<tel:911|112>", "<ftp://a.test|a.test>", "<https://a.test/a|a.test>",
	} {
		assert.Equal(t, []string{stored}, parseSlackText(stored).markup)
	}
}

func TestSlackHistoryThatThePlanHidesIsNotEmpty(t *testing.T) {
	t.Parallel()
	free := slackAnswering(t, "", `{"ok":true,"user_id":"U1","messages":[],"is_limited":true}`)
	for age, want := range map[time.Duration]task.Verdict{time.Hour: task.VerdictAbsent, 100 * 24 * time.Hour: task.VerdictUnreadable} {
		w := evidence.Write[Post]{Args: Post{Channel: "C01", Text: "Hi"}, Key: "k", Search: true, Since: time.Now().Add(-age)}
		assert.Equal(t, want, evidence.Compare(free.VerifyPost(t.Context(), w)).Verdict)
	}
}
