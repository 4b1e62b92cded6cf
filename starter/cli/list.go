package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/terminal"
	"github.com/readback/readback/internal/view"
	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

func listCommand() *cobra.Command {
	var (
		filter   client.Filter
		statuses []string
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List recent tasks, and what waits for a person",
		Args:  cobra.NoArgs,
		RunE: WithClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			if filter.Limit < 1 {
				return errors.New("--limit must be at least 1")
			}
			for _, status := range statuses {
				filter.Statuses = append(filter.Statuses, task.Status(status))
			}
			filter.TaskQueue = Options(cmd).TaskQueue
			list, err := c.List(cmd.Context(), filter)
			switch {
			case err != nil:
				return err
			case len(list) == 0:
				return output(cmd, list, "No tasks to list.")
			case len(list) == filter.Limit:
				defer stderr(cmd).Printf("These are the first %d; --limit shows more.", filter.Limit)
			}
			return output(cmd, list, view.Paragraphs(taskTable(list), inbox(cmd, list))...)
		}),
	}
	cmd.Flags().BoolVar(&filter.NeedsHuman, "inbox", false, "only tasks that go no further until a person acts")
	cmd.Flags().StringSliceVar(&statuses, "status", nil, "only tasks with these `statuses`, separated by commas")
	cmd.Flags().IntVar(&filter.Limit, "limit", 50, "list at most this `many`")
	var names []cobra.Completion
	for _, status := range task.Statuses() {
		names = append(names, string(status))
	}
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func taskTable(list []client.Summary) []terminal.Text {
	rows := [][]terminal.Text{view.Header("TASK", "STATUS", "STARTED", "GOAL")}
	for _, line := range list {
		rows = append(rows, []terminal.Text{
			terminal.Plain(line.TaskID), view.Status(line.Status, line.Code), terminal.Plain(view.When(line.StartedAt)), brief(line.Goal),
		})
	}
	return terminal.Table(rows)
}

// inbox leaves --request out of its commands, so that approve shows the whole request first.
func inbox(cmd *cobra.Command, list []client.Summary) []terminal.Text {
	var lines []terminal.Text
	for _, line := range list {
		for _, request := range line.Pending {
			lines = append(lines,
				terminal.Sprintf("%s %s  %s", terminal.Yellow.Of("?"), terminal.Bold.Of(line.TaskID), request.Question),
				terminal.Sprintf("  asks %s, expires %s: %s", view.Asked(request), view.When(request.Deadline),
					terminal.Cyan.Of(commandLine(cmd, "approve", line.TaskID, approverFlags(request)...))))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return append(view.Header("WAITING FOR AN ANSWER"), lines...)
}

// brief fits text into the last column of a table.
func brief(text string) terminal.Text {
	const most = 60
	if runes := []rune(strings.Join(strings.Fields(text), " ")); len(runes) > most {
		text = string(runes[:most-1]) + "…"
	} else {
		text = string(runes)
	}
	return terminal.Plain(text)
}
