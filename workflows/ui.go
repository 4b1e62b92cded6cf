package workflows

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/task"
)

// publish shows the status where no query is needed: in the memo, the search
// attributes and the web UI's current details.
func (r *reporter) publish(ctx workflow.Context) {
	const mostPending, longestText = 5, 200
	record := task.Record{Outcome: task.Outcome{Status: task.StatusRunning}, Goal: r.control.begun.Contract.Goal, Pending: r.gates.pending()}
	if r.final != nil {
		record = *r.final
	} else if len(record.Pending) > 0 {
		record.Status, record.NeedsHuman = task.StatusAwaitingConfirmation, true
	}
	headline := task.Headline{Status: record.Status, Code: record.Code, Goal: task.ClipText(record.Goal, longestText)}
	for _, request := range record.Pending[:min(len(record.Pending), mostPending)] {
		request.Question, request.Shown = task.ClipText(request.Question, longestText), task.Shown{}
		headline.Pending = append(headline.Pending, request)
	}
	workflow.SetCurrentDetails(ctx, r.details(record, record.Pending[:len(headline.Pending)]))
	if task.ValueOf(headline) == r.published {
		return
	}
	r.published = task.ValueOf(headline)

	// Both fail only for a value that does not encode, and these always do.
	_ = workflow.UpsertMemo(ctx, map[string]any{task.MemoKey: headline})
	if r.control.begun.SearchAttributes {
		_ = workflow.UpsertTypedSearchAttributes(ctx,
			temporal.NewSearchAttributeKeyKeyword(task.AttributeStatus).ValueSet(string(record.Status)),
			temporal.NewSearchAttributeKeyBool(task.AttributeNeedsHuman).ValueSet(record.NeedsHuman))
	}
}

// details is Markdown for the web UI.
func (r *reporter) details(record task.Record, pending []task.Request) string {
	var out strings.Builder
	paragraph := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n\n", args...) }
	// An indented block is code whatever its one line holds.
	code := func(line string) { paragraph("    %s", line) }

	paragraph("**%s** %s", plain(string(record.Status)), plain(task.ClipText(record.Goal, 500)))
	if record.Message != "" {
		paragraph("%s", plain(record.Message))
	}
	if evidence := record.Evidence; len(evidence) > 0 {
		paragraph("Evidence: %s", plain(task.ClipText(strings.Join(evidence, ", "), 1000)))
	}
	for _, request := range pending {
		paragraph("**%s** Answer by %s. The `status` query shows everything that an approval covers.", plain(request.Question), request.Deadline.Format(time.RFC3339))
		if shown := request.Shown; shown.Operation != "" {
			code(shown.Operation + " " + shown.Args.Clip(1000).String())
		} else if len(shown.Rows) > 0 {
			code(fmt.Sprintf("%d writes, total %s", len(shown.Rows), task.ValueOf(shown.Total)))
		}
		code(r.answerCommand(request))
	}
	if r.final != nil && record.NextAction != "" {
		paragraph("Next:")
		code(string(record.NextAction))
	}
	return out.String()
}

// plain makes text one line that Markdown shows as it is.
func plain(text string) string {
	var out strings.Builder
	for _, c := range strings.Join(strings.Fields(text), " ") {
		if strings.ContainsRune("\\`*_[]<>&~|!#", c) {
			out.WriteByte('\\')
		}
		out.WriteRune(c)
	}
	return out.String()
}

// summarise fits text to an activity's or a timer's summary. The server allows
// 400 bytes, after JSON and encryption.
func summarise(text string) string {
	const most = 150
	text = strings.Map(func(c rune) rune {
		if strings.ContainsRune("\\`*<>&\"", c) || c < ' ' {
			return ' '
		}
		return c
	}, strings.ReplaceAll(text, "](", "] ("))
	return task.ClipText(text, most)
}
