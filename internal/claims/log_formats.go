package claims

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/readback/readback/task"
)

// maxEnvelopes is how deep in a log's own wrapping a call is looked for.
const maxEnvelopes = 24

// minUniqueID is the length from which an ID is taken to name one call in all
// conversations. Some servers number each conversation's from call_0.
const minUniqueID = 12

// call is one use of a tool, in whichever format it was logged.
type call struct {
	offset     int
	id, tool   string
	at         time.Time
	args       task.Value
	reply      task.Value
	answered   bool
	failed     bool
	unreadable string
}

// callFinder collects the calls of a log.
type callFinder struct {
	calls []*call
	// byID holds the latest call with each ID.
	byID map[string]*call
	// base is the offset of the document at hand.
	base int
}

// visit finds calls and results by their shape, whatever wraps them. It never
// looks inside one, where a tool's data could pass for a call.
func (f *callFinder) visit(node gjson.Result, at time.Time, depth int) {
	if node.IsObject() {
		fields := map[string]gjson.Result{}
		node.ForEach(func(name, value gjson.Result) bool {
			fields[name.Str] = value
			return true
		})
		at = cmp.Or(timeOf(fields["timestamp"]), timeOf(fields["created_at"]), timeOf(fields["created"]), at)
		if f.take(fields, call{offset: f.base + node.Index, at: at}) {
			return
		}
	}
	if node.Type == gjson.JSON && depth < maxEnvelopes {
		node.ForEach(func(_, child gjson.Result) bool {
			f.visit(child, at, depth+1)
			return true
		})
	}
}

func (f *callFinder) take(fields map[string]gjson.Result, c call) bool {
	c.id, c.tool = fields["id"].Str, fields["name"].Str
	switch kind := fields["type"].Str; {
	case fields["attributes"].IsArray() && (fields["spanId"].Exists() || fields["startTimeUnixNano"].Exists()):
		f.span(fields, c)
	case fields["function"].Get("arguments").Exists():
		c.tool = fields["function"].Get("name").Str
		f.add(c, fields["function"].Get("arguments"))
	case kind == "function_call", kind == "custom_tool_call":
		c.id = fields["call_id"].Str
		f.add(c, first(fields["arguments"], fields["input"]))
	case kind == "mcp_call":
		f.add(c, fields["arguments"])
		f.answer(c.id, fields["output"], fields["error"].Type != gjson.Null)
	case kind == "tool_use", kind == "mcp_tool_use", kind == "server_tool_use":
		f.add(c, fields["input"])
	case fields["role"].Str == "tool" && fields["tool_call_id"].Exists():
		f.answer(fields["tool_call_id"].Str, fields["content"], false)
	case kind == "function_call_output", kind == "custom_tool_call_output":
		f.answer(fields["call_id"].Str, fields["output"], false)
	case strings.HasSuffix(kind, "tool_result"):
		f.answer(fields["tool_use_id"].Str, fields["content"], fields["is_error"].Bool())
	default:
		return false
	}
	return true
}

func (f *callFinder) span(fields map[string]gjson.Result, c call) {
	attributes := map[string]gjson.Result{}
	for _, pair := range fields["attributes"].Array() {
		attributes[pair.Get("key").Str] = pair.Get("value")
	}
	get := func(names ...string) (found gjson.Result) {
		for _, name := range names {
			if value, ok := attributes[name]; ok {
				return gjson.Parse(task.ValueOf(anyValue(value, 0)).String())
			}
		}
		return found
	}
	if get("gen_ai.operation.name").Str != "execute_tool" && !strings.EqualFold(get("openinference.span.kind").Str, "TOOL") {
		return
	}
	c.tool = cmp.Or(get("gen_ai.tool.name", "tool.name").Str, strings.TrimPrefix(c.tool, "execute_tool "))
	if c.id = get("gen_ai.tool.call.id", "tool.id", "tool_call.id").Str; len(c.id) < minUniqueID {
		c.id = cmp.Or(fields["spanId"].Str, c.id)
	}
	if nanos := first(fields["endTimeUnixNano"], fields["startTimeUnixNano"]).Int(); nanos > 0 {
		c.at = time.Unix(0, nanos)
	}
	f.add(c, get("gen_ai.tool.call.arguments", "input.value"))
	code := fields["status"].Get("code").String()
	f.answer(c.id, get("gen_ai.tool.call.result", "output.value"), code == "2" || code == "STATUS_CODE_ERROR" || get("error.type").Exists())
}

// anyValue turns OTLP's AnyValue into the value that it stands for.
func anyValue(v gjson.Result, depth int) any {
	switch list, object := v.Get("arrayValue"), v.Get("kvlistValue"); {
	case depth > task.MaxDepth:
		return nil
	case list.Exists():
		items := []any{}
		for _, item := range list.Get("values").Array() {
			items = append(items, anyValue(item, depth+1))
		}
		return items
	case object.Exists():
		members := map[string]any{}
		for _, pair := range object.Get("values").Array() {
			members[pair.Get("key").Str] = anyValue(pair.Get("value"), depth+1)
		}
		return members
	case v.Get("intValue").Exists():
		return v.Get("intValue").Int()
	default:
		return json.RawMessage(cmp.Or(first(v.Get("stringValue"), v.Get("boolValue"), v.Get("doubleValue"), v.Get("bytesValue")).Raw, "null"))
	}
}

// add leaves out a call that is known: a log of requests repeats the whole conversation in each.
func (f *callFinder) add(c call, args gjson.Result) {
	c.args = valueOf(args)
	if known := f.byID[c.id]; known != nil && len(c.id) >= minUniqueID && known.tool == c.tool {
		if known.args = cmp.Or(known.args, c.args); c.args.IsZero() || known.args == c.args {
			return
		}
	}
	f.calls, f.byID[c.id] = append(f.calls, &c), &c
}

// answer keeps a call's first result. Later copies of a conversation may have it shortened.
func (f *callFinder) answer(id string, result gjson.Result, failed bool) {
	c := f.byID[id]
	if c == nil || c.answered && !c.failed && !c.reply.IsZero() {
		return
	}
	c.answered, c.failed, c.reply = true, failed, valueOf(result)
	if blocks := result.Array(); result.IsArray() && result.Get("0.type").Exists() && result.Get("0.text").Exists() {
		var text strings.Builder
		for _, block := range blocks {
			text.WriteString(block.Get("text").Str)
		}
		c.reply = parseText(text.String())
	}
}

func valueOf(v gjson.Result) task.Value {
	if v.Type == gjson.String {
		return parseText(v.Str)
	}
	parsed, _ := task.ParseValue([]byte(v.Raw)) // What is absent is null.
	return parsed
}

// parseText gives the object or the list that a text spells, or else the text.
func parseText(text string) task.Value {
	if v, err := task.ParseValue([]byte(text)); err == nil && strings.ContainsAny(v.String()[:1], "{[") {
		return v
	}
	return task.ValueOf(text)
}

func first(choices ...gjson.Result) (none gjson.Result) {
	for _, choice := range choices {
		if choice.Exists() {
			return choice
		}
	}
	return none
}

// timeOf reads RFC 3339, or Unix seconds up to the year 2286.
func timeOf(v gjson.Result) time.Time {
	if v.Type == gjson.Number && v.Num > 0 && v.Num < 1e10 {
		return time.Unix(v.Int(), 0)
	}
	at, _ := time.Parse(time.RFC3339, v.Str)
	return at
}
