package claims

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/task"
)

// maxRowLines bounds the lines of one row, so that a quote which is never closed spoils one row only.
const maxRowLines = 500

// header is a line that is tried as the header.
type header struct {
	line      int
	delimiter rune
	names     []string
	// places gives the place in names of each column of the mapping, but for the missing.
	places    []int
	missing   []string
	ambiguity error
}

// header splits a line at whichever delimiter gives the most of the mapping's columns.
func (f *File) header(l line) (best header) {
	for _, delimiter := range ",;\t|" {
		t := table{header: header{line: l.number, delimiter: delimiter}}
		if t.names, _ = t.split(l.text, true); t.names == nil {
			t.names = []string{""}
		}
		for _, c := range f.columns {
			t.place(c)
		}
		if best.names == nil || len(t.missing) < len(best.missing) || len(t.missing) == len(best.missing) && len(t.names) > len(best.names) {
			best = t.header
		}
	}
	return best
}

func (h *header) place(c *column) {
	var near, exact []int
	for i, name := range h.names {
		if fold(name) == c.folded {
			near = append(near, i)
		}
		if strings.TrimSpace(name) == c.name {
			exact = append(exact, i)
		}
	}
	switch {
	case len(exact) == 1:
		h.places = append(h.places, exact[0])
	case len(near) == 1:
		h.places = append(h.places, near[0])
	case len(near) == 0:
		h.missing = append(h.missing, c.name)
	default:
		h.ambiguity = problemAt(h.line, "rename one", "columns %d (%q) and %d (%q) could both be %s", near[0]+1, h.names[near[0]], near[1]+1, h.names[near[1]], c.name)
	}
}

func (h *header) lacks() error {
	if len(h.names) == 0 || len(h.names) == 1 && strings.TrimSpace(h.names[0]) == "" {
		return problemAt(0, "", "there are no rows")
	}
	return problemAt(h.line, "give the file a header, or name its columns in the mapping",
		"the header has no column %s; it has %s", strings.Join(h.missing, ", "), task.ClipText(fmt.Sprintf("%q", h.names), 300))
}

// table reads the rows below a header.
type table struct {
	header
	in     *lines
	buffer bufio.Reader
}

func (t *table) row(l line) (row, bool) {
	fields, err := t.record(l)
	r := row{line: l.number}
	if err != nil {
		r.problem = "a quote is not closed, or text follows one"
		return r, true
	}
	blank := func(field string) bool { return strings.TrimSpace(field) == "" }
	comment := len(fields) == 1 && len(t.names) > 1 && strings.HasPrefix(l.text, "#")
	if strings.Trim(strings.Join(fields, ""), " \t\u00a0") == "" || comment || slices.EqualFunc(fields, t.names, strings.EqualFold) {
		return r, false
	}
	// With a cell too many or too few, the others may have slipped into the wrong columns.
	if !all(fields[min(len(fields), len(t.names)):], blank) || !all(t.names[min(len(fields), len(t.names)):], blank) {
		r.problem = fmt.Sprintf("the header has %d cells, and this row has %d", len(t.names), len(fields))
		return r, true
	}
	for _, place := range t.places {
		r.cells = append(r.cells, cell{text: fields[place]})
	}
	return r, true
}

func all(items []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !holds(item) })
}

// record reads a row, and its further lines if a quoted cell has any.
func (t *table) record(first line) ([]string, error) {
	fields, err := t.split(first.text, false)
	if errors.Is(err, csv.ErrBareQuote) {
		return t.split(first.text, true) // As in 5" disk.
	}
	if err == nil {
		return fields, nil
	}
	texts, more := []string{first.text}, []line{}
	for quotes, size := strings.Count(first.text, `"`), 0; quotes%2 == 1 && len(more) < maxRowLines && size < maxLineSize; {
		l, ok := t.in.next()
		if !ok {
			break
		}
		texts, more, quotes, size = append(texts, l.text), append(more, l), quotes+strings.Count(l.text, `"`), size+len(l.text)
	}
	if fields, err = t.split(strings.Join(texts, "\n"), false); err != nil || len(fields) != len(t.names) {
		t.in.unread(more...)
	}
	return fields, err
}

var paddedQuote = regexp.MustCompile(`" +([,;|\t]|$)`)

func (t *table) split(text string, lazy bool) ([]string, error) {
	if !strings.Contains(text, `"`) {
		return strings.Split(text, string(t.delimiter)), nil
	}
	read := func(text string) ([]string, error) {
		t.buffer.Reset(strings.NewReader(text))
		reader := csv.NewReader(&t.buffer)
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = t.delimiter, lazy, t.delimiter != '\t'
		return reader.Read()
	}
	fields, err := read(text)
	if errors.Is(err, csv.ErrQuote) && paddedQuote.MatchString(text) {
		return read(paddedQuote.ReplaceAllString(text, `"$1`))
	}
	return fields, err
}
