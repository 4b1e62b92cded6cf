// Package mcp reads the results of an MCP server's tools. It never writes.
package mcp

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	"github.com/readback/readback/verifiers/web"
)

// Result is what a tool returned, as expressions see it.
type Result struct {
	// Text is the text content, one block a line.
	Text string `json:"text"`
	// Data is the structured content, or else Text if that is JSON, or else null.
	Data    task.Value `json:"data"`
	IsError bool       `json:"is_error"`
}

// NewResult refuses a result that is not the tool's final, exact answer.
func NewResult(result *mcp.CallToolResult) (Result, error) {
	// The SDK shows a result's type only in its JSON.
	bare := *result
	bare.Content, bare.StructuredContent = nil, nil
	wire, err := task.NewValue(&bare)
	if err != nil {
		return Result{}, err
	}
	if kind, _ := wire.Field("resultType").Text(); kind != "" && kind != "complete" {
		return Result{}, evidence.Errorf(evidence.Invalid, "unfinished", "the tool answered %q, and Readback neither gives input nor follows tasks", kind)
	}

	var blocks []string
	for _, content := range result.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			blocks = append(blocks, content.Text)
		case *mcp.EmbeddedResource:
			if content.Resource != nil {
				blocks = append(blocks, content.Resource.Text)
			}
		}
	}
	out := Result{Text: strings.Join(blocks, "\n"), IsError: result.IsError}
	out.Data, _ = task.ParseValue([]byte(out.Text)) // plain text leaves it null

	// The SDK reads structured content through floats. Where the text is the
	// same JSON, as the protocol advises, that has every digit.
	var same any
	if result.StructuredContent == nil || json.Unmarshal([]byte(out.Text), &same) == nil && reflect.DeepEqual(same, result.StructuredContent) {
		return out, nil
	}
	if lostDigits(result.StructuredContent) {
		return Result{}, evidence.Errorf(evidence.Invalid, "imprecise_number", "the tool's structured content holds a number of 2^53 or more, which cannot be read exactly")
	}
	out.Data, err = task.NewValue(result.StructuredContent)
	return out, err
}

func lostDigits(node any) bool {
	switch node := node.(type) {
	case float64:
		return math.Abs(node) >= 1<<53
	case []any:
		return slices.ContainsFunc(node, lostDigits)
	case map[string]any:
		for _, member := range node {
			if lostDigits(member) {
				return true
			}
		}
	}
	return false
}

// Object is the result of a read. A tool's error means that the thing is
// missing only if notFoundIf says so.
func (r Result) Object(ref string, args task.Value, notFoundIf string) (evidence.Object, error) {
	if !r.IsError {
		return evidence.Object{Ref: ref + task.ClipText(refArgs(args), 200), State: task.ValueOf(map[string]any{"text": r.Text, "data": r.Data})}, nil
	}
	if notFoundIf != "" {
		missing, err := task.Scope{Args: args, Reply: task.ValueOf(r)}.Test(notFoundIf)
		if err != nil {
			return evidence.Object{}, fmt.Errorf("%s failed: %s; not_found_if: %w", ref, task.ClipText(r.Text, 300), err)
		} else if missing {
			return evidence.Object{}, evidence.Errorf(evidence.NotFound, string(task.CodeNotFound), "%s: %s", ref, task.ClipText(r.Text, 300))
		}
	}
	return evidence.Object{}, fmt.Errorf("%s failed: %s", ref, task.ClipText(r.Text, 300))
}

// refArgs tells one read of a tool from another, as in ?path=/srv/a.txt.
func refArgs(args task.Value) string {
	fields, _ := args.Fields()
	var parts []string
	for _, name := range task.SortedKeys(fields) {
		if text, ok := web.ScalarText(fields[name]); ok {
			parts = append(parts, name+"="+text)
		}
	}
	return strings.TrimSuffix("?"+strings.Join(parts, "&"), "?")
}
