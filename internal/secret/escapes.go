package secret

import (
	"encoding/json"
	"html"
	"net/url"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

// escapeEnd is where one escape ends, in the unescaped text and in the original.
type escapeEnd struct{ undone, original int }

type escapeEnds []escapeEnd

// origin turns a position in the unescaped text into one in the original.
func (e escapeEnds) origin(at int) int {
	next := sort.Search(len(e), func(i int) bool { return e[i].undone > at })
	if next == 0 {
		return at
	}
	return e[next-1].original + at - e[next-1].undone
}

// unescape undoes one layer of JSON, URL and HTML escapes. Encoders differ in
// which characters they escape, so no list of a secret's spellings would be whole.
func unescape(text string) (string, escapeEnds) {
	var out strings.Builder
	var ends escapeEnds
	for copied, at := 0, 0; ; {
		skip := strings.IndexAny(text[at:], `\%&`)
		if skip < 0 && ends == nil {
			return text, nil
		} else if skip < 0 {
			return out.String() + text[copied:], ends
		}
		at += skip
		meaning, size := escapeAt(text[at:])
		if size == 0 {
			at++
			continue
		}
		out.WriteString(text[copied:at])
		out.WriteString(meaning)
		at += size
		copied, ends = at, append(ends, escapeEnd{out.Len(), at})
	}
}

// escapeAt reads the escape that text starts with. The size is 0 if there is none.
func escapeAt(text string) (meaning string, size int) {
	const longestEntity, surrogatePair = len("&#x0010FFFF;"), len(`\ud83d\ude00`)
	switch {
	case text[0] == '%':
		if meaning, err := url.PathUnescape(text[:min(len(text), 3)]); err == nil {
			return meaning, 3
		}
	case text[0] == '&':
		entity := text[:strings.IndexByte(text[:min(len(text), longestEntity)], ';')+1]
		if meaning := html.UnescapeString(entity); utf8.RuneCountInString(meaning) == 1 {
			return meaning, len(entity)
		}
	case strings.HasPrefix(text, `\/`), strings.HasPrefix(text, `\'`):
		return text[1:2], 2
	default:
		if r, _, rest, err := strconv.UnquoteChar(text, '"'); err == nil {
			return string(r), len(text) - len(rest)
		}
		pair := text[:min(len(text), surrogatePair)]
		if strings.HasPrefix(pair, `\u`) && json.Unmarshal([]byte(`"`+pair+`"`), &meaning) == nil && utf8.RuneCountInString(meaning) == 1 {
			return meaning, len(pair)
		}
	}
	return "", 0
}
