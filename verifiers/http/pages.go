package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	"github.com/readback/readback/verifiers/signs"
	"github.com/readback/readback/verifiers/web"
)

// Pages says how a list goes on. A Link header is followed without it.
type Pages struct {
	Items  string `json:"items,omitempty" jsonschema:"the field that holds each page's list, such as data or result.rows"`
	Next   string `json:"next,omitempty" jsonschema:"the field that holds the next page's link or cursor"`
	Param  string `json:"param,omitempty" jsonschema:"the query parameter that takes the cursor; without it, next is a link"`
	Offset string `json:"offset,omitempty" jsonschema:"instead of next: the query parameter that takes the number of items to skip"`
	Number string `json:"number,omitempty" jsonschema:"instead of next: the query parameter that takes the page's number; give the first in query"`

	FirstOnly   bool `json:"first_only,omitempty" jsonschema:"read one page, although there may be more"`
	IgnoreSigns bool `json:"ignore_signs,omitempty" jsonschema:"fields such as has_more or total do not mean that anything is missing"`
}

func (p Pages) validate(query map[string]task.Value) error {
	_, numbered := query[p.Number]
	switch {
	case p.Next != "" && p.Items == "":
		return errors.New("pages.items: is needed with next")
	case p.Next != "" && p.Offset+p.Number != "" || p.Offset != "" && p.Number != "":
		return errors.New("pages: give one of next, offset and number")
	case p.Number != "" && !numbered:
		return fmt.Errorf("pages.number: give the first page's number as query.%s, since some APIs count from 0 and some from 1", p.Number)
	}
	return nil
}

// gather reads every page, or fails: part of a list would pass for all of it.
// With pages.items, the state is the list alone.
func (h Reader) gather(ctx context.Context, reply web.Reply, pages Pages) (task.Value, *evidence.Gap, error) {
	all, size, first := []task.Value{}, 0, reply.URL
	for seen := []string{first.String()}; ; {
		body, err := h.result(reply)
		if err != nil {
			return task.Value{}, nil, err
		}
		items, isList := fieldAt(body, pages.Items).Items()
		next, err := pages.next(reply, body, len(items))
		switch size += len(reply.Body); {
		case err != nil:
			return task.Value{}, nil, err
		case !isList && (next != nil || len(seen) > 1 || pages.Items+pages.Offset+pages.Number != ""):
			return task.Value{}, nil, evidence.Errorf(evidence.Invalid, evidence.CodeIncomplete, "%s has pages, but pages.items (%q) does not name their list", first.EscapedPath(), pages.Items)
		case size > task.MaxObservedSize:
			return task.Value{}, nil, web.TooLarge(first)
		case next == nil:
			state := body
			if isList {
				state = task.ValueOf(append(all, items...))
			}
			gap, err := pages.gap(first, reply, body, state, all, len(seen)-1)
			return state, gap, err
		case len(seen) == web.MaxPages || slices.Contains(seen, next.String()):
			return task.Value{}, nil, evidence.Errorf(evidence.Invalid, "too_many_pages", "%s does not end within %d pages; narrow the query", first.EscapedPath(), web.MaxPages)
		}
		all, seen = append(all, items...), append(seen, next.String())
		if reply, err = h.get(ctx, next, false); err != nil {
			return task.Value{}, nil, web.NotSurelyMissing(err)
		} else if reply.Status != http.StatusOK {
			return task.Value{}, nil, fmt.Errorf("page %d of %s: %s", len(seen), first.EscapedPath(), reply)
		}
	}
}

// result is the body of a reply, unless that is an error. Where the settings
// say what an error looks like, nothing is guessed.
func (h Reader) result(reply web.Reply) (task.Value, error) {
	body, err := reply.JSON()
	if err == nil && h.ErrorIf == "" && signs.Failure(body) {
		err = fmt.Errorf("GET %s gave what looks like an error (error_if can say otherwise): %s", reply.URL.EscapedPath(), reply)
	}
	return body, err
}

// gap rules on any sign that there is more than the last page and the items before it.
func (p Pages) gap(first *url.URL, last web.Reply, body, state task.Value, earlier []task.Value, earlierPages int) (*evidence.Gap, error) {
	page := signs.Page{
		Body: body, Header: last.Header, EarlierItems: len(earlier), EarlierPages: earlierPages,
		Ended: !p.FirstOnly && (earlierPages > 0 || p.Next != "" || last.Header.Get("Link") != ""),
	}
	sign := cmp.Or(signs.More(page), signs.MoreInItems(task.ValueOf(earlier)))
	if nextLink(last.Header) != "" && p.FirstOnly {
		sign = "Link"
	} else if p.cursor(body) != "" {
		sign = p.Next
	}
	rule, without := signs.Pages{FirstOnly: p.FirstOnly, IgnoreSigns: p.IgnoreSigns}, func() task.Value { return signs.WithoutItems(state) }
	if sign != "" {
		return rule.Apply(first.EscapedPath(), sign, without)
	}
	asked := map[string]string{}
	for name, values := range first.Query() {
		asked[name] = values[0]
	}
	page.Asked = task.ValueOf(asked)
	return rule.Filled(first.EscapedPath(), page, without), nil
}

func (p Pages) cursor(body task.Value) (cursor string) {
	if p.Next != "" && fieldAt(body, p.Next) != task.ValueOf(false) {
		cursor, _ = web.ScalarText(fieldAt(body, p.Next))
	}
	return cursor
}

// next returns the address of the page after one with so many items, or nil after the last.
func (p Pages) next(reply web.Reply, body task.Value, items int) (*url.URL, error) {
	with := func(param, value string) *url.URL {
		next, query := *reply.URL, reply.URL.Query()
		query.Set(param, value)
		next.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
		return &next
	}
	at, _ := strconv.Atoi(reply.URL.Query().Get(p.Offset + p.Number)) // An offset that is left out is 0.
	switch cursor, link := p.cursor(body), nextLink(reply.Header); {
	case p.FirstOnly:
	case cursor != "" && p.Param != "":
		return with(p.Param, cursor), nil
	case cursor != "":
		return web.FollowLink(reply.URL, cursor)
	case p.Offset != "" && items > 0:
		return with(p.Offset, strconv.Itoa(at+items)), nil
	case p.Number != "" && items > 0:
		return with(p.Number, strconv.Itoa(at+1)), nil
	case link != "":
		return web.FollowLink(reply.URL, link)
	}
	return nil, nil //nolint:nilnil // No page follows.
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
