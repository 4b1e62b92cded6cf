package signs

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/readback/readback/task"
)

// The names that APIs use, as [plain] spells them.
var (
	// envelopes hold what is said about a list beside them.
	envelopes = names(`meta metadata paging pagination paginator pager page pageinfo links link responsemetadata resultinfo
		additionaldata info pagecontext pagemeta pages cursor`)
	usualLists = names(`items data results result records rows values value entries nodes edges elements content list objects hits resources`)
	otherLists = names(`links link errors warnings included schemas sort`)
	// positions say where a page is in its list, and sizes how long it may be.
	positions  = names(`offset startat skip start startindex page currentpage pagenumber`)
	sizes      = names(`limit perpage pagesize maxresults itemsperpage resultsperpage`)
	askedSizes = names(`page[size] page[limit] top first`)

	moreFlags = names(`hasmore hasnext hasnextpage hasmorepages hasmoreresults hasmoreitems hasmoredata hasmorepage moreresults moreitems
		moreavailable morerecords moreitemsincollection istruncated`)
	lastFlags = names(`islast islastpage lastpage`)
	tokens    = names(`nextcursor nextpage nextpagetoken nexttoken nextlink odatanextlink nexturl nexturi nexthref nextpageurl nextpageuri
		nextpagelink nextpagecursor nextrecordsurl nextoffset nextmarker continuation continuationtoken nextcontinuationtoken lastevaluatedkey`)
	// These mean other things too, and count only in what is otherwise like a page.
	looseFlags  = names(`more truncated partial incompleteresults timedout`)
	looseTokens = names(`next cursor after aftercursor afterurl marker continue`)

	counts = names(`totalcount totalitems totalelements totalresults totalrecords totalentries totalrows totalhits totalitemcount
		totalresultcount totalrecordcount odatacount numfound nbhits`)
	looseCounts = names(`total count totalsize`)
	pageCounts  = names(`totalpages pagecount lastpage pages numpages nbpages`)
	money       = names(`currency subtotal tax shipping discount price unitprice amount cents quantity qty sku`)
)

func names(list string) map[string]bool {
	set := map[string]bool{}
	for name := range strings.FieldsSeq(list) {
		set[name] = true
	}
	return set
}

var punctuation = strings.NewReplacer("_", "", "-", "", "@", "", ".", "", "$", "")

// plain gives has_more, hasMore and Has-More one spelling.
func plain(name string) string { return strings.ToLower(punctuation.Replace(name)) }

type field struct {
	name, path string
	value      any
	enveloped  bool
}

// listing is an object that may be a page: its list, and its fields with those of its envelopes.
type listing struct {
	place
	fields            []field
	list              []any
	listed, usualName bool
	// record means that the object has an ID, as a thing has and a page has not.
	record, priced bool
}

func newListing(object map[string]any, at place) *listing {
	l := &listing{place: at}
	l.add(object, "", 2)
	l.findList(object, 2)
	return l
}

func (l *listing) add(object map[string]any, prefix string, depth int) {
	for _, key := range task.SortedKeys(object) {
		name := plain(key)
		l.record = l.record || prefix == "" && name == "id"
		l.priced = l.priced || money[name]
		if inner, ok := object[key].(map[string]any); ok && envelopes[name] && depth > 0 {
			l.add(inner, prefix+key+".", depth-1)
			continue
		}
		if links, ok := object[key].([]any); ok && envelopes[name] {
			for _, item := range links {
				if link, _ := item.(map[string]any); link["rel"] == "next" || link["relation"] == "next" {
					l.fields = append(l.fields, field{"next", prefix + key, []any{link["href"], link["url"], link["uri"]}, true})
				}
			}
		}
		l.fields = append(l.fields, field{name, prefix + key, object[key], prefix != ""})
	}
}

// findList prefers a list with a usual name, then the longest, then one further down, as in _embedded.notes.
func (l *listing) findList(object map[string]any, depth int) {
	for key, value := range object {
		list, ok := value.([]any)
		if !ok || otherLists[plain(key)] {
			continue
		}
		if usual := usualLists[plain(key)]; !l.listed || usual && !l.usualName || usual == l.usualName && len(list) > len(l.list) {
			l.list, l.listed, l.usualName = list, true, usual
		}
	}
	for _, key := range []string{"_embedded", "data", "result", "results", "response"} {
		if inner, ok := object[key].(map[string]any); ok && !l.listed && depth > 0 && inner["id"] == nil {
			l.findList(inner, depth-1)
		}
	}
}

var (
	pagingHeader = regexp.MustCompile(`(?i)^(?:x-)?(?:wp-|ms-|pagination-|paging-)?(total.*|next.*|has-.*|page-count|continuation.*)$`)
	contentRange = regexp.MustCompile(`^(?:(\w+)[ =])?[\d*-]+/(\d+)$`)
)

func (l *listing) addHeaders(header http.Header) {
	for _, key := range task.SortedKeys(header) {
		var value any = header.Get(key)
		if flag := strings.ToLower(header.Get(key)); flag == "true" || flag == "false" {
			value = flag == "true"
		}
		if m := pagingHeader.FindStringSubmatch(key); m != nil {
			l.fields = append(l.fields, field{plain(m[1]), key, value, true})
		}
	}
	if m := contentRange.FindStringSubmatch(header.Get("Content-Range")); m != nil && m[1] != "bytes" {
		l.fields = append(l.fields, field{"totalcount", "Content-Range", m[2], true})
	}
	var told map[string]any
	if value, err := task.ParseValue([]byte(header.Get("X-Pagination"))); err == nil && value.Decode(&told) == nil {
		l.add(told, "X-Pagination.", 0)
	}
}

func (l *listing) addSizes(asked task.Value) {
	args, _ := asked.Tree().(map[string]any) // Anything else asks for no size.
	for _, key := range task.SortedKeys(args) {
		if name := plain(key); sizes[name] || askedSizes[name] {
			l.fields = append(l.fields, field{"limit", "the request's " + key, args[key], false})
		}
	}
}

// paging counts the fields that give a page's position and size.
func (l *listing) paging() (n int) {
	for _, f := range l.fields {
		if _, ok := number(f.value); ok && (positions[f.name] || sizes[f.name]) {
			n++
		}
	}
	return n
}

// sign is the path of a field which says that the list is not all there.
func (l *listing) sign() string {
	if !l.listed && !l.top {
		return ""
	}
	paging := l.paging()
	page := paging >= 2 || l.listed && !l.record && (!l.inList || l.usualName)
	var last, later bool
	for _, f := range l.fields {
		if l.flagsMore(f, page) {
			return f.path
		}
		last = last || (moreFlags[f.name] || f.name == "more") && f.value == false || lastFlags[f.name] && f.value == true
		// Some APIs count from 0 and some from 1.
		n, _ := number(f.value)
		later = later || positions[f.name] && n > 1
	}
	// A list that says that it ends here may still give a cursor, for polling.
	for _, f := range l.fields {
		if !last && isToken(f, page, l.top) && !empty(f.value) {
			return f.path
		}
	}
	if !page || last && !later {
		return ""
	}
	return l.shortfall(paging > 0, last)
}

func (l *listing) flagsMore(f field, page bool) bool {
	if f.value == false {
		return page && lastFlags[f.name]
	}
	// A query for the last few of a list is as partial as one for the first.
	earlier := f.name == "haspreviouspage" && l.EarlierPages == 0
	return moreFlags[f.name] && (f.value == "true" || f.value == json.Number("1")) ||
		f.value == true && (moreFlags[f.name] || earlier || page && looseFlags[f.name])
}

func isToken(f field, page, top bool) bool {
	if _, isText := f.value.(string); f.name == "offset" {
		_, isNumber := number(f.value)
		return page && isText && !isNumber
	}
	return tokens[f.name] || page && looseTokens[f.name] || top && f.enveloped && f.name == "next"
}

// shortfall holds the list's length to the totals, or without any to the page's size.
func (l *listing) shortfall(paged, ended bool) string {
	held, full := len(l.list), ""
	for _, f := range l.fields {
		n, _ := number(f.value)
		switch {
		case !sizes[f.name] || n <= 0:
		case !l.listed:
			held = n // The items are keyed by ID, or otherwise cannot be counted.
		case n == held:
			full = f.path
		}
	}
	for _, f := range l.fields {
		n, isNumber := number(f.value)
		switch {
		case !isNumber:
			ended = ended || isToken(f, true, l.top)
		case counts[f.name], looseCounts[f.name] && (paged || f.enveloped || l.countsItems(n)):
			if n > held+l.EarlierItems {
				return f.path
			}
			ended = ended || f.name != "count" // which may be that of this page
		case pageCounts[f.name] && (paged || f.enveloped || l.usualName):
			if n > 1+l.EarlierPages {
				return f.path
			}
			ended = true
		}
	}
	if ended || l.Ended {
		return ""
	}
	return full
}

// countsItems tells a list's total from an order's, where nothing else says
// which it is. An order has prices, and few lines for its cents.
func (l *listing) countsItems(total int) bool {
	const shortestUsualPage, cheapestOrder = 10, 100
	if l.priced || l.inList || len(l.list) < shortestUsualPage && total >= cheapestOrder {
		return false
	}
	for _, item := range l.list {
		object, ok := item.(map[string]any)
		if !ok {
			return false
		}
		for key := range object {
			if money[plain(key)] && object["id"] == nil {
				return false
			}
		}
	}
	return true
}

// number reads a whole number, also from text and from {"value": 5, "relation": "eq"}.
func number(value any) (int, bool) {
	var text string
	switch value := value.(type) {
	case json.Number:
		text = value.String()
	case string:
		text = value
	case map[string]any:
		if value["relation"] != nil {
			return number(value["value"])
		}
	}
	n, err := strconv.Atoi(text)
	return n, err == nil
}

// empty reports whether a value is one of the ways to say "none".
func empty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range value {
			if !empty(member) {
				return false
			}
		}
		return true
	case []any:
		for _, item := range value {
			if !empty(item) {
				return false
			}
		}
		return true
	}
	n, isNumber := number(value)
	return value == nil || value == false || value == "" || isNumber && (n == 0 || n == -1)
}
