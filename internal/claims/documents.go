package claims

import (
	"encoding/json"
	"io"
	"iter"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/readback/readback/internal/textfile"
)

// maxJSONSize bounds a file that is read whole: a JSON array, or an agent's log.
const maxJSONSize = 256 << 20

// jsonFile is JSON values one after another, or in arrays, laid out in any way.
type jsonFile struct {
	text string
	// lineEnds holds the offset of each newline.
	lineEnds []int
}

func readJSONFile(source io.ReadSeeker) (*jsonFile, error) {
	if _, err := source.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	var text strings.Builder
	if size, err := io.Copy(&text, io.LimitReader(textfile.NewReader(source), maxJSONSize+1)); err != nil {
		return nil, err
	} else if size > maxJSONSize {
		return nil, problemAt(0, "split the file", "the file is larger than the limit of %d MiB", maxJSONSize>>20)
	}
	f := &jsonFile{text: text.String()}
	for i := range len(f.text) {
		if f.text[i] == '\n' {
			f.lineEnds = append(f.lineEnds, i)
		}
	}
	return f, nil
}

func (f *jsonFile) lineAt(offset int) int { return sort.SearchInts(f.lineEnds, offset) + 1 }

// document is one value, or why what stands at offset is none.
type document struct {
	offset        int
	text, problem string
}

// documents gives the values from a line on, and of an array its elements. After
// one that is broken it goes on at the next object with the same indentation.
func (f *jsonFile) documents(line int) iter.Seq[document] {
	return func(yield func(document) bool) {
		at, open := 0, 0
		if line > 1 {
			at = f.lineEnds[line-2] + 1
		}
		for {
			rest := strings.TrimLeft(f.text[at:], " \t\n,`\ufeff")
			switch at = len(f.text) - len(rest); {
			case rest == "" && open > 0:
				yield(document{offset: at - 1, problem: "the file ends before its list does"})
				return
			case rest == "":
				return
			case rest[0] == '[':
				at, open = at+1, open+1
			case rest[0] == ']' && open > 0:
				at, open = at+1, open-1
			default:
				d, size := f.documentAt(at)
				if !yield(d) {
					return
				}
				if at += size; at == len(f.text) && d.problem != "" {
					return
				}
			}
		}
	}
}

func (f *jsonFile) documentAt(offset int) (d document, size int) {
	rest := f.text[offset:]
	var raw json.RawMessage
	switch err := json.NewDecoder(strings.NewReader(rest)).Decode(&raw); {
	case err != nil:
		d.problem = "it is not JSON: " + err.Error()
	case !utf8.Valid(raw):
		return document{offset: offset, problem: errNotText.Error()}, len(raw)
	case raw[0] != '{':
		d.problem = "it is not a JSON object"
	default:
		return document{offset: offset, text: rest[:len(raw)]}, len(raw)
	}
	line := f.text[strings.LastIndexByte(f.text[:offset], '\n')+1 : offset]
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	if d.offset, size = offset, strings.Index(rest, "\n"+indent+"{"); size < 0 {
		size = len(rest)
	}
	return d, size
}
