package signs_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/signs"
)

// parse reads JSON in which THREE is a list of three notes.
func parse(t *testing.T, body string) task.Value {
	t.Helper()
	v, err := task.ParseValue([]byte(strings.ReplaceAll(body, "THREE", `[{"text": "a"}, {"text": "b"}, {"text": "c"}]`)))
	require.NoError(t, err, body)
	return v
}

func TestSignsOfMore(t *testing.T) {
	for _, c := range [][2]string{
		{`{"items": THREE, "offset": 0, "limit": 3, "total": 5}`, "total"},
		{`{"startAt": 0, "maxResults": 3, "total": 5, "issues": THREE}`, "total"},
		{`{"items": THREE, "offset": 3, "limit": 5, "total": 6, "has_more": false}`, "total"},
		{`{"items": THREE, "limit": 3, "total": "4999"}`, "total"},
		{`{"items": THREE, "total": 5}`, "total"},
		{`{"items": [], "total": 5}`, "total"},
		{`{"items": THREE, "fields": [1, 2, 3, 4, 5, 6], "total_count": 5}`, "total_count"},
		{`{"items": THREE, "limit": 3, "offset": 0, "count": 3}`, "limit"},
		{`{"notes": {"a": {}, "b": {}}, "limit": 2, "offset": 0, "total": 5}`, "total"},
		{`{"data": THREE, "meta": {"pagination": {"total": 500}}}`, "meta.pagination.total"},
		{`{"data": {"notes": THREE}, "page": 1, "total_pages": 2}`, "total_pages"},
		{`{"_embedded": {"notes": THREE}, "page": {"size": 3, "totalElements": 5}}`, "page.totalElements"},
		{`{"hits": {"total": {"value": 5, "relation": "eq"}, "hits": THREE}}`, "hits.total"},
		{`{"value": THREE, "@odata.count": 5}`, "@odata.count"},
		{`{"values": THREE, "isLast": false}`, "isLast"},
		{`{"data": [], "has_more": true}`, "has_more"},
		{`{"incidents": THREE, "more": true}`, "more"},
		{`{"tree": THREE, "truncated": true}`, "truncated"},
		{`{"records": THREE, "done": false, "nextRecordsUrl": "/q/1"}`, "nextRecordsUrl"},
		{`{"records": THREE, "offset": "itr1/rec2"}`, "offset"},
		{`{"orders": THREE, "cursor": "b"}`, "cursor"},
		{`{"Items": THREE, "LastEvaluatedKey": {"id": {"S": "c"}}}`, "LastEvaluatedKey"},
		{`{"items": THREE, "metadata": {"continue": "b"}}`, "metadata.continue"},
		{`{"results": THREE, "paging": {"next": {"after": "3"}}}`, "paging.next"},
		{`{"notes": THREE, "links": [{"rel": "next", "href": "/2"}]}`, "links"},
		{`{"d": {"results": THREE, "__next": "/2"}}`, "d.__next"},
		{`{"a": {"b": {"c": {"notes": THREE, "nextPageToken": "b"}}}}`, "a.b.c.nextPageToken"},
		{`{"data": {"repo": {"issues": {"edges": THREE, "pageInfo": {"hasNextPage": true}}}}}`, "data.repo.issues.pageInfo.hasNextPage"},
		{`{"data": {"notes": {"nodes": THREE, "pageInfo": {"hasNextPage": false, "hasPreviousPage": true}}}}`, "data.notes.pageInfo.hasPreviousPage"},
		{`[{"id": 1}, {"id": 2, "comments": {"nodes": THREE, "totalCount": 4}}]`, "[1].comments.totalCount"},
	} {
		assert.Equal(t, c[1], signs.More(signs.Page{Body: parse(t, c[0])}), c[0])
	}
}

func TestWholeRepliesRaiseNoAlarm(t *testing.T) {
	for _, body := range []string{
		`null`, `"next"`, `THREE`, `{"n": 1, "next": "call"}`,
		`{"items": THREE, "offset": 0, "limit": 3, "total": 3}`,
		`{"items": THREE, "offset": 0, "limit": 50}`,
		`{"items": THREE, "limit": 3, "next_cursor": null}`,
		`{"items": [], "total": 0, "page": 1, "total_pages": 0}`,
		`{"items": THREE, "total": 4999}`,
		`{"id": "o1", "items": THREE, "total": 25}`,
		`{"items": [{"sku": "a", "quantity": 2}], "total": 25}`,
		`{"order": {"items": THREE, "currency": "usd", "total": 99}}`,
		`{"items": [{"items": THREE, "total": 50}], "total": 1}`,
		`{"scores": [10, 20], "total": 30}`,
		`{"data": THREE, "has_more": false, "next_cursor": "poll-from-here"}`,
		`{"data": THREE, "links": {"next": {"href": null}}, "meta": {"next_page": 0}}`,
		`{"data": {"notes": {"nodes": THREE, "totalCount": 3, "pageInfo": {"hasNextPage": false, "endCursor": "c"}}}}`,
		`{"data": THREE, "paging": {"cursors": {"before": "a", "after": "c"}}}`,
		`{"id": 1, "labels": [], "reactions": {"total_count": 3}}`,
		`{"title": "A book", "authors": ["a"], "page_count": 300}`,
		`[{"tags": [], "truncated": true, "next": "call", "after": "lunch"}, {"next_page": "/thanks"}]`,
	} {
		assert.Empty(t, signs.More(signs.Page{Body: parse(t, body)}), body)
	}
}

func TestSignsInHeaders(t *testing.T) {
	for name, values := range map[string][2]string{
		"X-Total-Count": {"5", "3"}, "X-Total": {"500", "3"}, "X-Wp-Totalpages": {"2", "1"}, "X-Next-Page": {"2", ""},
		"X-Has-More": {"true", "false"}, "Content-Range": {"0-2/5", "items 0-2/3"}, "X-Pagination": {`{"HasNext": true}`, `{"HasNext": false}`},
	} {
		more := func(value string) string {
			return signs.More(signs.Page{Body: parse(t, "THREE"), Header: http.Header{name: {value}, "X-Ratelimit-Limit": {"3"}}})
		}
		assert.Contains(t, more(values[0]), name)
		assert.Empty(t, more(values[1]), name)
	}
}

func TestEarlierPagesCount(t *testing.T) {
	last := parse(t, `{"items": THREE, "page": 2, "total_pages": 2, "total": 6, "hasPreviousPage": true}`)
	assert.Empty(t, signs.More(signs.Page{Body: last, EarlierItems: 3, EarlierPages: 1}))
	assert.Equal(t, "total", signs.More(signs.Page{Body: last, EarlierItems: 2, EarlierPages: 1}))
}

func TestSignsInText(t *testing.T) {
	for text, more := range map[string]bool{
		"Showing 3 of 5 notes\na": true, "a\n(showing 1-20 of 57)": true, "a\nPage 1 of 3": true, "a\n... and 5 more": true,
		"a\nNext cursor: abc": true, "a\n[output truncated]": true, "a\nMore results available.": true,
		"Showing 3 of 3 notes\na": false, "a\nPage 1 of 1": false, "a\nnext_cursor: None": false, "": false,
		"Buy 5 more": false, "Read page 1 of 3 books": false, "Fix the truncated title": false, "a\nPage 1 of 3\nb": false,
	} {
		assert.Equal(t, more, signs.MoreInText(text) != "", text)
	}
}

func TestFailure(t *testing.T) {
	for body, failed := range map[string]bool{
		`{"error": "down", "items": []}`: true, `{"data": {"notes": []}, "errors": [{"message": "timeout"}]}`: true,
		`{"ok": false}`: true, `{"success": false, "items": []}`: true, `{"status": "error"}`: true, `{"code": 503, "message": "later"}`: true,
		`{"jsonrpc": "2.0", "id": 1, "error": {"code": -32000}}`: true, `"Error: locked"`: true, `{"errorMessages": ["no"]}`: true,
		`{"error": null, "errors": [], "ok": true}`: false, `{"errcode": 0, "errmsg": "ok"}`: false, `{"errors": 3}`: false,
		`{"id": 7, "status": "error", "error": "out of memory"}`: false, `[{"error": "x"}]`: false, `{"items": [{"error": "x"}]}`: false,
		`{"status": "failed"}`: false, `{"code": 404}`: false,
	} {
		assert.Equal(t, failed, signs.Failure(parse(t, body)), body)
	}
}

func TestFailureInText(t *testing.T) {
	for _, text := range []string{
		"Error: database is locked", "  ERROR", "❌ **Error**: no", "[ERROR] no", "Error executing tool list_notes: no", "MCP error -32603: no",
		"sqlite3.OperationalError: locked", "Traceback (most recent call last):\n  File", "An error occurred while listing", "Error 500: no",
		"Internal Server Error", "Failed to list notes: timeout", "Request failed with status code 502", "401 Unauthorized", "ENOENT: no such file",
	} {
		assert.True(t, signs.FailureInText(text), text)
	}
	for _, text := range []string{
		"", "No notes.", "Fix the error in the report", "Error handling guide", "Error budget: review", "Errors: 0", "- Error: typo on page 2",
		"Buy milk\nError: typo", "Failed to call Ann\nBuy milk", "Forbidden fruit", "Exception requests for March",
	} {
		assert.False(t, signs.FailureInText(text), text)
	}
}
