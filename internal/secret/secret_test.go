package secret_test

import (
	"encoding/base64"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/secret"
	"github.com/readback/readback/task"
)

const token = "tok/en+Zx81?~k=="

func TestEncodingsAreStruck(t *testing.T) {
	inJSON := func(s string) string { return strings.ReplaceAll(strings.Trim(strconv.Quote(s), `"`), "/", `\/`) }
	inBase64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	for name, encode := range map[string]func(string) string{
		"plain":            func(s string) string { return s },
		"JSON":             inJSON,
		"JSON in JSON":     func(s string) string { return inJSON(inJSON(s)) },
		"JSON by number":   strings.NewReplacer("+", `\u002B`, "=", `\u003d`, "é", `\u00e9`, "🔑", `\ud83d\udd11`).Replace,
		"query":            url.QueryEscape,
		"path":             url.PathEscape,
		"query in a query": func(s string) string { return url.QueryEscape(url.QueryEscape(s)) },
		"lower-case hex":   strings.NewReplacer("/", "%2f", "+", "%2b").Replace,
		"HTML":             html.EscapeString,
		"HTML by number":   strings.NewReplacer("/", "&#x2F;", "+", "&#43;", "=", "&equals;").Replace,
		"base64":           inBase64,
		"base64 for URLs":  func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
		"basic, 4 before":  func(s string) string { return inBase64("bob:" + s) },
		"basic, 5 before":  func(s string) string { return inBase64("user:" + s) },
		"basic, as user":   func(s string) string { return inBase64(s + ":x") },
		"base64 in JSON":   func(s string) string { return inJSON(inBase64(s)) },
		"base64 in a URL":  func(s string) string { return url.QueryEscape(inBase64(s)) },
	} {
		for _, value := range []string{token, `pa"ss <wo&rd> é🔑!`, "100%25/sure?"} {
			set := secret.NewSet(secret.Shortest, value)
			assert.Equal(t, `a\n%20 [secret], [secret] &amp;`, set.Text(`a\n%20 `+encode(value)+", "+encode(value)+" &amp;"), "%s of %s", name, value)
		}
	}
}

func TestOtherTextStays(t *testing.T) {
	set := secret.NewSet(secret.Shortest, token, "short", "")
	for _, text := range []string{"", "short", `100% \ & &; \u12 \ud83d %zz &amp; \/ tok/en`, `\`, "%", "&", "\xff"} {
		assert.Equal(t, text, set.Text(text))
	}
}

func TestSecretsThatOverlap(t *testing.T) {
	assert.Equal(t, "<[secret]>", secret.NewSet(4, "abcdef", "defghi", "cdef").Text("<abcdefghi>"))
}

func TestAMessageIsStruckBeforeItIsCut(t *testing.T) {
	for lead := 980; lead < 1005; lead++ {
		message := secret.NewSet(secret.Shortest, token).Message(strings.Repeat(".", lead) + token + strings.Repeat(".", 500))
		assert.NotContains(t, message, "tok")
		assert.Less(t, len(message), 1100)
	}
}

func TestWhatALibraryLeftOfASecretIsStruckFromAMessage(t *testing.T) {
	set := secret.NewSet(secret.Shortest, token)
	for cut, want := range map[string]string{`"tok/en+Z..."`: `"[secret]..."`, `tok\/en ...`: "[secret] ...", "tok%2Fen%2…": "[secret]%2…", "it took...": "it took..."} {
		assert.Equal(t, want, set.Message(cut))
	}
	assert.Equal(t, "tok/en...", set.Text("tok/en..."), "data is changed only for a whole secret")
}

func TestValue(t *testing.T) {
	v, err := task.ParseValue([]byte(`{"` + token + `": [{"in": "{\"a\": \"tok\\/en+Zx81?~k==\"}"}, 9007199254740993, 1234567890, null]}`))
	require.NoError(t, err)
	assert.Equal(t, `{"[secret]":[{"in":"{\"a\": \"[secret]\"}"},9007199254740993,"[secret]",null]}`,
		secret.NewSet(secret.Shortest, token, "1234567890").Value(v).String())
}
