package mcpserver

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback/task"
)

// maxReceiptEvidence bounds the evidence that a receipt lists.
const maxReceiptEvidence = 3

const secondEffect = "Only if the user wants a second one, call again with a new " + keyArgument + "."

// receipt is the short result of a write that completed. Its fields are the record's.
func receipt(record task.Record) *mcp.CallToolResult {
	short := struct {
		TaskID      string        `json:"task_id"`
		Status      task.Status   `json:"status"`
		Code        task.Code     `json:"code,omitempty"`
		ResultRef   task.Nullable `json:"result_ref"`
		Evidence    []string      `json:"evidence"`
		Omitted     int           `json:"omitted,omitempty"`
		Replayed    bool          `json:"replayed,omitempty"`
		CompletedAt time.Time     `json:"completed_at,omitzero"`
		Message     string        `json:"message,omitempty"`
	}{TaskID: record.TaskID, Status: record.Status, Code: record.Code, ResultRef: record.ResultRef, Replayed: record.Replayed}
	short.Evidence = record.Evidence[:min(len(record.Evidence), maxReceiptEvidence)]
	short.Omitted = record.Omitted + len(record.Evidence) - len(short.Evidence)
	said := "completed, and read back. " + statusTool + " has the full record."
	if record.Replayed || record.Code != "" {
		said = advice(record)
		short.CompletedAt, short.Message = record.EndedAt.Truncate(time.Second), said
	}
	return answer(true, said, task.ValueOf(short))
}

// report marks everything but completed as an error, because many agents take
// any other result for success.
func report(record task.Record) *mcp.CallToolResult {
	return answer(record.Status == task.StatusCompleted, advice(record), shown(record))
}

// shown keeps from an agent that also has a shell what it would need to approve itself.
func shown(record task.Record) task.Value {
	record.NextAction = ""
	for i := range record.Pending {
		record.Pending[i].ID = ""
	}
	return task.ValueOf(record)
}

// outdated answers for a completed task that a fresh read does not bear out.
func outdated(record task.Record, now task.Finding) *mcp.CallToolResult {
	said := fmt.Sprintf("An earlier call completed this at %s, and this one sent nothing. ", dateOf(record))
	if changed(now) || now.Verdict == task.VerdictDuplicate {
		record.Status, record.Code = task.StatusFailed, task.CodeChangedSince
		said += fmt.Sprintf("It has changed since (%s", now.Verdict)
		if len(now.Diff) > 0 {
			said += ": " + task.ValueOf(now.Diff).Clip(500).String()
		}
		said += "). Tell the user. "
	} else {
		record.Status, record.Code = task.StatusUnknown, task.Code(now.Verdict)
		said += fmt.Sprintf("Whether it still stands cannot be read now (%s). The same call later reads it again. ", cmp.Or(now.Message, string(now.Verdict)))
	}
	record.Message, record.Verification = said+secondEffect, now.Verdict
	return answer(false, record.Message, shown(record))
}

func dateOf(record task.Record) string { return record.EndedAt.UTC().Format(time.RFC3339) }

func advice(record task.Record) string {
	switch status := record.Status; {
	case status == task.StatusCompleted && record.Replayed:
		return fmt.Sprintf("completed, by an earlier call at %s, and it still stands. This call sent nothing. %s", dateOf(record), secondEffect)
	case status == task.StatusCompleted:
		return strings.TrimSpace(fmt.Sprintf("completed: read from the system of record at %s. %s", dateOf(record), record.Message))
	case status == task.StatusAwaitingConfirmation:
		return fmt.Sprintf("%s: not done yet, a person has to answer. Do not retry. Tell the user about task %s, and call %s later.", status, record.TaskID, statusTool)
	case status.Open():
		return fmt.Sprintf("%s: not done yet. Do not retry. Call %s with task_id %s.", status, statusTool, record.TaskID)
	case status == task.StatusUnknown && len(record.Effects) > 0:
		return fmt.Sprintf("unknown: the effect may or may not exist. Do not retry, by this tool or any other. Tell the user about task %s.", record.TaskID)
	case status == task.StatusUnknown:
		return fmt.Sprintf("unknown: %s. Do not retry with other arguments or by other means. Tell the user about task %s.", cmp.Or(record.Message, string(record.Code)), record.TaskID)
	case len(record.Effects) > 0:
		return fmt.Sprintf("%s: not done as asked, but what is under effects stands, so another call could double it. Tell the user. %s", status, cmp.Or(record.Message, string(record.Code)))
	default:
		return fmt.Sprintf("%s: not done. %s", status, cmp.Or(record.Message, string(record.Code)))
	}
}

// wayOn tells a caller whose key is taken what to do, given the task that has it.
func wayOn(earlier task.Record) string {
	switch status := earlier.Status; {
	case status.Open(), status == task.StatusUnknown:
		return fmt.Sprintf("Its effect may exist, so do not retry under another key. Follow it with %s and task_id %s, or tell the user.", statusTool, earlier.TaskID)
	case status == task.StatusCompleted, len(earlier.Effects) > 0:
		return fmt.Sprintf("Its effect of %s stands, and %s shows it. %s", dateOf(earlier), statusTool, secondEffect)
	case status == task.StatusRejected, status == task.StatusCancelled:
		return "A person stopped it. Ask the user before you call again with a new " + keyArgument + "."
	default:
		return "It had no effect, so send the corrected call with a new " + keyArgument + "."
	}
}

func answer(ok bool, said string, body task.Value) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: !ok, StructuredContent: body, Content: textBlocks(said, body.String())}
}

func failure(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: textBlocks(fmt.Sprintf(format, args...))}
}

func textBlocks(texts ...string) (blocks []mcp.Content) {
	for _, text := range texts {
		blocks = append(blocks, &mcp.TextContent{Text: text})
	}
	return blocks
}
