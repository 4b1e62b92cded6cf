package cli

import (
	"encoding/json"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/terminal"
	"github.com/readback/readback/internal/view"
	"github.com/readback/readback/task"
)

// JSON reports whether --json was given.
func JSON(cmd *cobra.Command) bool { return flagValue(cmd, "json") == "true" }

// PrintJSON writes v to standard output as JSON that is safe on a terminal.
func PrintJSON(cmd *cobra.Command, v any) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(cmd.OutOrStdout(), terminal.CleanJSON(encoded.String()))
	return err
}

// output prints a command's result: v with --json, and otherwise the lines.
func output(cmd *cobra.Command, v any, lines ...terminal.Text) error {
	if JSON(cmd) {
		return PrintJSON(cmd, v)
	}
	stdout := terminal.NewPrinter(cmd.OutOrStdout())
	stdout.Print(lines...)
	return stdout.Err()
}

// stderr is for what is not the result: progress, warnings and questions.
func stderr(cmd *cobra.Command) *terminal.Printer { return terminal.NewPrinter(cmd.ErrOrStderr()) }

// report prints a record and returns its status as the exit code.
func report(cmd *cobra.Command, record task.Record) error {
	shown := record
	shown.NextAction = ownAdvice(cmd, record.TaskID, record.NextAction)
	if err := output(cmd, record, view.Paragraphs(view.Record(shown), questions(cmd, record.TaskID, record.Pending))...); err != nil {
		return err
	}
	return Exit(record.Status)
}

// questions shows requests in full, each with the commands that answer it and nothing else.
func questions(cmd *cobra.Command, id string, requests []task.Request) []terminal.Text {
	groups := make([][]terminal.Text, len(requests))
	for i, request := range requests {
		flags := append([]string{"--request", request.ID}, approverFlags(request)...)
		groups[i] = view.Request(request, commandLine(cmd, "approve", id, flags...), commandLine(cmd, "reject", id, flags...))
	}
	return view.Paragraphs(groups...)
}

// approverFlags names the approver only where there is no doubt who that is.
func approverFlags(request task.Request) []string {
	var flags []string
	if len(request.By) == 1 {
		flags = append(flags, "--by", request.By[0])
	}
	if request.Proof == task.ProofVerified {
		flags = append(flags, "--ssh-agent")
	}
	return flags
}

// blankRecord is the record of a task about which no worker has said anything.
func blankRecord(id string, outcome task.Outcome) task.Record {
	return task.Record{
		TaskID: id, Outcome: outcome, Authority: task.Authority{Kind: task.AuthorityNone},
		SuccessCriteria: []string{}, Evidence: []string{}, Remaining: []string{},
		Effects: []task.Effect{}, Steps: []task.StepRecord{}, Pending: []task.Request{},
	}
}
