package task

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// readJSON refuses what encoding/json lets by: of two equal keys it keeps the
// last, so a reviewer and a worker could each see another task.
func readJSON(text string) (*docNode, Problems) {
	var raw json.RawMessage
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), &raw)); ok {
		at := fileStart.advance(text[:max(bad.Offset-1, 0)])
		if strings.Contains(bad.Error(), "exceeded max depth") {
			return nil, at.tooDeep("")
		}
		return nil, at.problem("", "not valid JSON: "+bad.Error(), "check the commas, quotes and brackets up to here")
	}
	r := jsonReader{text: text, tokens: json.NewDecoder(strings.NewReader(text)), at: fileStart}
	r.tokens.UseNumber()
	return r.value("", 1)
}

// jsonReader walks text that is known to be valid JSON.
type jsonReader struct {
	text   string
	tokens *json.Decoder
	// at is the position of offset.
	offset int
	at     position
	// values counts what has been read. Each takes at least two bytes, with its comma.
	values int
}

func (r *jsonReader) next() (json.Token, position) {
	start := len(r.text) - len(strings.TrimLeft(r.text[r.tokens.InputOffset():], " \t\r\n,:"))
	r.at, r.offset = r.at.advance(r.text[r.offset:start]), start
	token, _ := r.tokens.Token()
	return token, r.at
}

func (r *jsonReader) value(field string, depth int) (*docNode, Problems) {
	token, at := r.next()
	if r.values++; r.values > MaxTaskSize/2 {
		return nil, at.tooLarge(field)
	}
	switch token := token.(type) {
	case string:
		return &docNode{kind: docString, at: at, text: token}, nil
	case json.Number:
		return &docNode{kind: docNumber, at: at, text: string(token)}, nil
	case bool:
		return &docNode{kind: docBool, at: at, text: strconv.FormatBool(token)}, nil
	case json.Delim:
		if depth > MaxDepth {
			return nil, at.tooDeep(field)
		}
		if token == '[' {
			return r.list(at, field, depth)
		}
		return r.object(at, field, depth)
	default:
		return &docNode{kind: docNull, at: at, text: "null"}, nil
	}
}

func (r *jsonReader) list(at position, field string, depth int) (*docNode, Problems) {
	list := &docNode{kind: docList, at: at}
	for r.tokens.More() {
		item, problems := r.value(element(field, len(list.items)), depth+1)
		if problems != nil {
			return nil, problems
		}
		list.items = append(list.items, item)
	}
	r.next()
	return list, nil
}

func (r *jsonReader) object(at position, field string, depth int) (*docNode, Problems) {
	object, seen := &docNode{kind: docObject, at: at}, map[string]position{}
	for r.tokens.More() {
		key, at := r.next()
		name, _ := key.(string)
		if first, twice := seen[name]; twice {
			return nil, at.duplicate(subfield(field, name), first)
		}
		seen[name] = at
		value, problems := r.value(subfield(field, name), depth+1)
		if problems != nil {
			return nil, problems
		}
		object.members = append(object.members, docMember{name, at, value})
	}
	r.next()
	return object, nil
}
