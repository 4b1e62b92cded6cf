package activities_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

func endlessReply(w http.ResponseWriter, _ *http.Request) {
	for chunk := []byte(strings.Repeat("[1,", 1<<14)); ; {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

func TestHTTPGetCallsOnlyARealMissNotFound(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handle http.HandlerFunc
		want   string
	}{
		"404":                 {canned(404, `{}`), "not_found/not_found"},
		"410":                 {canned(410, ``), "not_found/not_found"},
		"a proxy's 404":       {canned(404, `<h1>nginx</h1>`, "Content-Type", "text/html"), "invalid/unclear_404"},
		"401":                 {canned(401, `{}`), "denied/http_401"},
		"403 with a wait":     {canned(403, `{}`, "Retry-After", "5"), "throttled/http_403"},
		"429":                 {canned(429, `{}`), "throttled/http_429"},
		"502":                 {canned(502, ``), "passing"},
		"part of a body":      {canned(206, `[]`), "invalid/http_206"},
		"error inside a 200":  {canned(200, `{"error": "down", "items": []}`), "passing"},
		"a sign-in page":      {canned(200, `<html>Sign in</html>`), "invalid/not_json"},
		"an empty 200":        {canned(200, ``), "invalid/not_json"},
		"two values":          {canned(200, `{} {}`), "invalid/not_json"},
		"Latin-1":             {canned(200, "{\"a\": \"\xe9\"}"), "invalid/not_json"},
		"nested without end":  {canned(200, strings.Repeat("[", 1<<20)), "invalid/not_json"},
		"cut short":           {canned(200, `[]`, "Content-Length", "100"), "passing"},
		"endless":             {endlessReply, "invalid/too_large"},
		"a redirect loop":     {canned(302, ``, "Location", "/v1/x"), "invalid/too_many_redirects"},
		"undeclared pages":    {canned(200, `{"data": [], "has_more": true}`), "invalid/incomplete"},
		"an undeclared token": {canned(200, `{"data": [], "meta": {"next_cursor": "b"}}`), "invalid/incomplete"},
		"pages of no list":    {canned(200, `{"data": []}`, "Link", `</v1/y>; rel=next`), "invalid/incomplete"},
		"pages in a circle":   {canned(200, `[]`, "Link", `</v1/x>; rel="next"`), "invalid/too_many_pages"},
		"pages without end": {func(w http.ResponseWriter, r *http.Request) {
			canned(200, `[]`, "Link", "<?"+r.URL.RawQuery+`a>; rel="next"`)(w, r)
		}, "invalid/too_many_pages"},
		"404 after a redirect": {func(w http.ResponseWriter, r *http.Request) {
			canned(map[bool]int{true: 302, false: 404}[r.URL.Path == "/v1/x"], `{}`, "Location", "/login")(w, r)
		}, "invalid/unclear_404"},
		"404 on the second page": {func(w http.ResponseWriter, r *http.Request) {
			canned(map[bool]int{true: 200, false: 404}[r.URL.RawQuery == ""], `[]`, "Link", `<?page=2>; rel="next"`)(w, r)
		}, "passing"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := httpBench(t, `error_if: type(reply.body) == map && has(reply.body.error)`, c.handle)
			assert.Equal(t, c.want, b.failure("get", `path: /x`))
		})
	}
}

func TestHTTPGetEndsWithItsContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	b := httpBench(t, `{}`, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "[")
		_ = http.NewResponseController(w).Flush()
		cancel()
		<-r.Context().Done()
	})
	_, err := b.Read(ctx, "api.get", fromYAML[task.Value](t, `path: /x`))
	require.ErrorIs(t, err, context.Canceled)
}

func TestHTTPGetObserves(t *testing.T) {
	t.Parallel()
	object := httpBench(t, `{}`, canned(200, "\uFEFF"+`{"n": 9007199254740993, "next": "call"}`, "ETag", `"v7"`)).mustGet("get", `path: /x`)
	assert.Equal(t, verifiers.Object{Ref: "api:/x", Version: `"v7"`, State: fromYAML[task.Value](t, `{n: 9007199254740993, next: call}`)}, object)

	assert.True(t, httpBench(t, `{}`, canned(202, ``)).mustGet("get", `path: /x`).Pending)
	assert.True(t, httpBench(t, `{}`, canned(404, `{}`)).mustGet("get", `{path: /x, missing_ok: true}`).State.IsZero())

	document := httpBench(t, `{}`, canned(200, "# Brief")).mustGet("get", `{url: brief.md, format: text}`)
	assert.Equal(t, "api:/brief.md", document.Ref)
	assert.Equal(t, task.ValueOf(fmt.Sprintf("%x", sha256.Sum256([]byte("# Brief")))), document.State.Field("sha256"))
}

func TestHTTPGetReadsEveryPage(t *testing.T) {
	t.Parallel()
	b := httpBench(t, `operations: {list: {method: GET, path: /cursor, query: {q: "${args.q}"}, pages: {items: result.rows, next: meta.after, param: page}}}`,
		func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.URL.Query().Get("page"))
			rows, next, link := fmt.Sprintf("[%d]", page), "null", "null"
			if page == 1 {
				rows = "[]" // an empty page is not the last
			}
			if assert.Equal(t, "a b", r.URL.Query().Get("q")); page < 2 {
				next, link = strconv.Itoa(page+1), fmt.Sprintf(`"?q=a%%20b&page=%d"`, page+1)
			}
			switch r.URL.Path {
			case "/v1/cursor":
				canned(200, `{"result": {"rows": `+rows+`}, "meta": {"after": `+next+`}}`)(w, r)
			case "/v1/odata":
				canned(200, `{"value": `+rows+`, "@odata.nextLink": `+link+`}`)(w, r)
			default:
				if page < 2 {
					w.Header().Set("Link", `</v1/first>; title="a, b"; rel="first", <`+strings.Trim(link, `"`)+`>; rel="last next"`)
				}
				canned(200, rows)(w, r)
			}
		})
	assert.Equal(t, "[0,2]", b.mustGet("list", `q: a b`).State.String())
	assert.Equal(t, "[0,2]", b.mustGet("get", `{path: /odata, query: {q: a b}, pages: {items: value, next: "@odata.nextLink"}}`).State.String())
	assert.Equal(t, "[0,2]", b.mustGet("get", `{path: /link, query: {q: a b}}`).State.String())
	assert.Equal(t, "[0]", b.mustGet("get", `{path: /link, query: {q: a b}, pages: {first_only: true}}`).State.String())
}

func TestHTTPRetryAfter(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "-1": 0, "soon": 0, "NaN": 0, "99999999999999999999": 24 * time.Hour,
		"Tue, 01 Jan 2030 00:02:00 GMT": 2 * time.Minute, "Mon, 01 Jan 2029 00:00:00 GMT": 0,
	} {
		header := http.Header{"Retry-After": {value}, "Date": {"Tue, 01 Jan 2030 00:00:00 GMT"}}
		assert.Equal(t, want, verifiers.HTTPReply{Header: header}.RetryAfter(), value)
	}
}

func TestHTTPStaysOnItsHost(t *testing.T) {
	t.Parallel()
	var strays atomic.Int32
	other := serveForTest(t, func(w http.ResponseWriter, r *http.Request) {
		strays.Add(1)
		canned(200, `[]`)(w, r)
	}).URL
	b := httpBench(t, `
operations:
  post: {method: POST, path: "/{kind}", effect: create, poll: {done_if: "true"}, verify: {read: api.get, with: {url: "${reply.location}"}, expect: "true"}}`,
		func(w http.ResponseWriter, r *http.Request) {
			status, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/v1/"))
			canned(max(status, 200), `[]`, "Location", other+"/v1/x", "Link", "<"+other+`/v1/x>; rel="next"`)(w, r)
		})
	host := strings.TrimPrefix(other, "http://")
	for args, want := range map[string]string{
		`path: /302`:                 "invalid/other_host",
		`path: /200`:                 "invalid/other_host",
		`url: ` + other + `/v1/x`:    "invalid/other_host",
		`url: //` + host + `/v1/x`:   "invalid/other_host",
		`url: /admin`:                "invalid/bad_link",
		`url: ../admin`:              "invalid/bad_link",
		`url: /v1/%2e%2e/admin`:      "invalid/bad_link",
		`path: //` + host:            "invalid/invalid_arguments",
		`path: "@` + host + `"`:      "invalid/invalid_arguments",
		`path: ` + other:             "invalid/invalid_arguments",
		`path: /a/../../admin`:       "invalid/invalid_arguments",
		`path: /a/..;/admin`:         "invalid/invalid_arguments",
		`path: "/a?b=c"`:             "invalid/invalid_arguments",
		`{path: /a, query: {b: []}}`: "invalid/invalid_arguments",
	} {
		assert.Equal(t, want, b.failure("get", args), args)
	}
	b.write("post", `kind: 307`).classed(task.ReplyRejected, "http_307")
	b.write("post", `kind: 302`).classed(task.ReplyUnknown, "http_302")
	assert.Equal(t, "other_host", b.write("post", `kind: 201`).reads(task.VerdictUnreadable).Code)
	assert.Equal(t, "other_host", b.write("post", `kind: 202`).reads(task.VerdictUnreadable).Code)
	assert.Zero(t, strays.Load())
}

// httpBench connects to a server of the test's own, as api, below /v1.
func httpBench(t *testing.T, settings string, handle http.HandlerFunc) webBench {
	t.Helper()
	config := fromYAML[activities.HTTPConfig](t, settings)
	config.URL = serveForTest(t, handle).URL + "/v1"
	connection, err := activities.NewHTTP("api", config)
	return newWebBench(t, connection, err)
}
