package http

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	"github.com/readback/readback/verifiers/web"
)

// Pages says how a list goes on. A Link header is followed without it.
type Pages struct {
	Items     string `json:"items,omitempty" jsonschema:"the field that holds each page's list, such as data or result.rows"`
	Next      string `json:"next,omitempty" jsonschema:"the field that holds the next page's link or cursor"`
	Param     string `json:"param,omitempty" jsonschema:"the query parameter that takes the cursor; without it, next is a link"`
	FirstOnly bool   `json:"first_only,omitempty" jsonschema:"read one page, although there may be more"`
}

// gather reads every page, or fails: part of a list would pass for all of it.
// With pages.items, the result is the list alone.
func (h Reader) gather(ctx context.Context, reply web.Reply, declared *Pages) (task.Value, error) {
	var pages Pages
	if declared != nil {
		pages = *declared
	}
	all, size, first := []task.Value{}, 0, reply.URL
	for seen := []string{first.String()}; ; {
		body, err := reply.JSON()
		if err != nil {
			return task.Value{}, err
		}
		next, err := pages.next(reply, body)
		if err != nil {
			return task.Value{}, err
		}
		if next == nil && len(seen) == 1 && pages.Items == "" {
			return body, nil
		}
		items, isList := fieldAt(body, pages.Items).Items()
		if !isList {
			return task.Value{}, evidence.Errorf(evidence.Invalid, "incomplete", "%s has pages, but pages.items (%q) does not name their list", first.EscapedPath(), pages.Items)
		}
		all, size = append(all, items...), size+len(reply.Body)
		switch {
		case size > task.MaxObservedSize:
			return task.Value{}, web.TooLarge(first)
		case next == nil:
			return task.ValueOf(all), nil
		case len(seen) == web.MaxPages || slices.Contains(seen, next.String()):
			return task.Value{}, evidence.Errorf(evidence.Invalid, "too_many_pages", "%s does not end within %d pages; narrow the query", first.EscapedPath(), web.MaxPages)
		}
		seen = append(seen, next.String())
		if reply, err = h.get(ctx, next, false); err != nil {
			return task.Value{}, web.NotSurelyMissing(err)
		} else if reply.Status != http.StatusOK {
			return task.Value{}, fmt.Errorf("page %d of %s: %s", len(seen), first.EscapedPath(), reply)
		}
	}
}

// next returns the address of the following page, or nil after the last.
func (p Pages) next(reply web.Reply, body task.Value) (*url.URL, error) {
	if p.FirstOnly {
		return nil, nil //nolint:nilnil // No page follows.
	}
	var cursor string
	if p.Next != "" && fieldAt(body, p.Next) != task.ValueOf(false) {
		cursor, _ = web.ScalarText(fieldAt(body, p.Next))
	}
	switch link := nextLink(reply.Header); {
	case cursor != "" && p.Param != "":
		next, query := *reply.URL, reply.URL.Query()
		query.Set(p.Param, cursor)
		next.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
		return &next, nil
	case cursor != "":
		return web.FollowLink(reply.URL, cursor)
	case link != "":
		return web.FollowLink(reply.URL, link)
	}
	if sign := signOfMore(body); sign != "" {
		return nil, evidence.Errorf(evidence.Invalid, "incomplete", "%s has more pages, says its field %s; declare pages, or set pages.first_only", reply.URL.EscapedPath(), sign)
	}
	return nil, nil //nolint:nilnil // No page follows.
}

// signOfMore names a field by which APIs commonly say that a list goes on.
func signOfMore(body task.Value) string {
	top, _ := body.Fields()
	for _, holder := range []string{"", "meta", "paging", "pagination", "links", "_links", "response_metadata"} {
		fields := top
		if holder != "" {
			fields, _ = top[holder].Fields()
		}
		for _, name := range task.SortedKeys(fields) {
			if slices.Contains([]string{"null", "false", `""`, "0"}, fields[name].String()) {
				continue
			}
			switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
			case "hasmore", "nextcursor", "nextpage", "nextpagetoken", "nexttoken", "nextlink", "@odata.nextlink":
				return strings.TrimPrefix(holder+"."+name, ".")
			case "next":
				// By itself this is too ordinary a name.
				if _, listed := top["results"].Items(); listed || holder != "" {
					return strings.TrimPrefix(holder+"."+name, ".")
				}
			}
		}
	}
	return ""
}

var (
	httpLink = regexp.MustCompile(`<([^>]*)>((?:"[^"]*"|[^,"])*)`)
	relation = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))`)
)

func nextLink(header http.Header) string {
	for _, link := range httpLink.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		if rel := relation.FindStringSubmatch(link[2]); rel != nil && slices.Contains(strings.Fields(strings.ToLower(rel[1]+rel[2])), "next") {
			return link[1]
		}
	}
	return ""
}

// fieldAt follows a path such as meta.next. A name may itself hold dots, as @odata.nextLink does.
func fieldAt(v task.Value, path string) task.Value {
	for path != "" {
		fields, _ := v.Fields()
		if whole, ok := fields[path]; ok {
			return whole
		}
		var name string
		name, path, _ = strings.Cut(path, ".")
		v = fields[name]
	}
	return v
}
