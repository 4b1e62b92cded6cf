package slack

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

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
	check := func(scopes string) error { return slackAnswering(t, scopes, `{"ok":true}`).Check(t.Context()) }
	assert.NoError(t, check("chat:write, groups:history"))
	assert.ErrorContains(t, check("channels:history"), "chat:write")
	assert.ErrorContains(t, check("chat:write,channels:read"), "channels:history")
}

func TestSlackSearchWithNoEndIsUnreadable(t *testing.T) {
	t.Parallel()
	endless := slackAnswering(t, "", `{"ok":true,"has_more":true,"response_metadata":{"next_cursor":"again"}}`)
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
	} {
		assert.True(t, sameSlackText(stored, sent), stored)
		assert.False(t, sameSlackText(stored, sent+sent), stored)
		assert.GreaterOrEqual(t, slackLength(sent), len(stored), stored)
	}
}
