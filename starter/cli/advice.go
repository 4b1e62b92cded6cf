package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/shell"
	"github.com/readback/readback/task"
)

// ownAdvice restates a next action that resumes a task with the Temporal CLI,
// which someone who runs readback may not have. Any other is left as it is.
func ownAdvice(cmd *cobra.Command, id string, next task.Nullable) task.Nullable {
	line := string(next)
	if strings.HasPrefix(line, "readback dlq close "+shell.Quote(id)) {
		return task.Nullable(commandLine(cmd, "dlq close", id))
	}
	start, end := strings.LastIndex(line, ` --input '{"resume":`), strings.LastIndex(line, "}'")
	if !strings.HasPrefix(line, "temporal workflow start ") || start < 0 || end < start {
		return next
	}
	var input struct {
		Resume struct {
			By            string            `json:"by"`
			Budget        task.Value        `json:"budget"`
			Resolve       []task.Resolution `json:"resolve"`
			AcceptPartial bool              `json:"accept_partial"`
		} `json:"resume"`
	}
	value, err := task.ParseValue([]byte(line[start+len(" --input '") : end+1]))
	if err != nil || value.Decode(&input) != nil {
		return next
	}
	flags := budgetFlags("", input.Resume.Budget)
	for _, resolution := range input.Resume.Resolve {
		flags = append(flags, "--resolve", resolution.Step+"="+string(resolution.Outcome))
	}
	if input.Resume.AcceptPartial {
		flags = append(flags, "--accept-partial")
	}
	return task.Nullable(commandLine(cmd, "resume", id, flags...))
}

// budgetFlags is the reverse of setBudget.
func budgetFlags(path string, budget task.Value) []string {
	if budget.IsZero() {
		return nil
	}
	fields, nested := budget.Fields()
	if !nested {
		return []string{"--budget", path + "=" + strings.Trim(budget.String(), `"`)}
	}
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		flags = append(flags, budgetFlags(strings.TrimPrefix(path+"."+name, "."), fields[name])...)
	}
	return flags
}
