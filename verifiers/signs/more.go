// Package signs recognises a reply that looks like a whole answer and is not:
// one page of a list, or an error. HTTP, MCP and commands share it, so that none
// of them takes such a reply for proof that something is missing.
package signs

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/readback/readback/task"
)

// Page is the last reply of a read.
type Page struct {
	Body   task.Value
	Header http.Header
	// Asked holds the arguments of the request, among which may be the size of a page.
	Asked task.Value
	// EarlierItems and EarlierPages count what the read already has.
	EarlierItems, EarlierPages int
	// Ended means that the way in which this list goes on is known, and gave no next page.
	Ended bool
}

// More names a field or a header which says that a list in the reply, at any
// depth, is not all there. It is empty if there is none.
func More(page Page) string {
	tree := page.Body.Tree()
	object, isObject := tree.(map[string]any)
	if !isObject {
		object = map[string]any{"items": tree}
	}
	top := newListing(object, place{Page: page, top: true})
	top.addHeaders(page.Header)
	top.addSizes(page.Asked)
	if sign := top.sign(); sign != "" {
		return sign
	}
	return strings.TrimPrefix(moreBelow(tree, place{Page: page}), ".")
}

// MoreInItems is [More] for the members of a list that is itself whole.
func MoreInItems(items task.Value) string { return More(Page{Body: items}) }

// place is where in a reply an object is.
type place struct {
	Page
	top, inList bool
}

// moreBelow looks at every object below node, and returns the path to a sign.
func moreBelow(node any, at place) string {
	switch node := node.(type) {
	case []any:
		for i, item := range node {
			if sign := moreIn(item, place{inList: true}, false); sign != "" {
				return "[" + strconv.Itoa(i) + "]" + sign
			}
		}
	case map[string]any:
		for _, name := range task.SortedKeys(node) {
			if sign := moreIn(node[name], at, envelopes[plain(name)]); sign != "" {
				return "." + name + sign
			}
		}
	}
	return ""
}

func moreIn(node any, at place, envelope bool) string {
	if object, ok := node.(map[string]any); ok {
		// An envelope has been judged along with the list beside it, unless it has its own.
		if l := newListing(object, at); !envelope || l.usualName {
			if sign := l.sign(); sign != "" {
				return "." + sign
			}
		}
	}
	return moreBelow(node, at)
}

var moreInWords = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`^\W*(?:showing|displaying|returned|listing|results|first)\D{0,12}(?:\d+ ?(?:-|–|to) ?)?(\d+)(?: \w+)? (?:of|out of) (\d+)`,
	`(?:^\W*|[(\[])page (\d+) ?(?:of|/) ?(\d+)\W*$`,
	`^\W*(?:and |plus )?[1-9]\d* more(?: \w+)?(?: not shown| available| omitted)?\W*$`,
	`^\W*(?:there are )?more (?:results|items|pages|records|rows)(?: are)? available`,
	`\bnext[ _]?(?:cursor|page[ _]?token)["']? ?[:=] ?["']?([\w+/=-]+)`,
	`\bhas[ _]?more["']? ?[:=] ?true`,
	`[\[(<](?:\w+ )?truncated\b|^\W*(?:output|results?|response|content|list) (?:was |were |is |has been )?truncated\b`,
}, "|"))

// MoreInText is [More] for plain text. It returns the first or the last line,
// which is where a tool says such things, if that tells of more.
func MoreInText(text string) string {
	const longestRemark = 500
	text = strings.TrimSpace(text)
	first, _, _ := strings.Cut(text, "\n")
	for _, line := range []string{first, text[strings.LastIndex(text, "\n")+1:]} {
		if len(line) > longestRemark {
			continue
		}
		for _, m := range moreInWords.FindAllStringSubmatch(line, -1) {
			shown, all, cursor := m[1]+m[3], m[2]+m[4], strings.ToLower(m[5])
			if (all == "" || shown != all) && cursor != "null" && cursor != "none" {
				return line
			}
		}
	}
	return ""
}

// InOutput looks for both kinds of sign in what a tool or a program printed, which may be JSON.
func InOutput(text string) (more string, failed bool) {
	if body, err := task.ParseValue([]byte(text)); err == nil {
		return More(Page{Body: body}), Failure(body)
	}
	return MoreInText(text), FailureInText(text)
}
