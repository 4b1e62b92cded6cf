// Package mcpserver offers a worker's operations and task templates as MCP
// tools, so that an existing agent gets verified writes.
//
// Each call is a task whose ID comes from the call, so a repeat has one effect.
// There is no tool that approves, resumes or raises a budget.
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

const (
	// defaultWait is under the minute after which common clients give a call up.
	defaultWait = 30 * time.Second
	// lookTimeout bounds each request to Temporal besides that wait.
	lookTimeout = 10 * time.Second
	// idPrefix marks the tasks that callers may look at.
	idPrefix   = "mcp-"
	statusTool = "task_status"
)

const instructions = `Each tool runs a task that reads its writes back from the system of record. ` +
	`Only the status "completed" means that it happened. While a task is open or unknown, do not retry it ` +
	`with other arguments or by other means: call ` + statusTool + `, or tell the user.`

// Options say what is offered.
type Options struct {
	Catalog task.Catalog
	// Operations holds names, in which * stands for any run of characters.
	Operations []string
	// Templates maps a tool's name to a task, whose inputs are the tool's arguments.
	Templates map[string]task.Task
	// Wait is how long a call waits for its task to end. The default is 30 seconds.
	Wait time.Duration
	// Version is reported to clients.
	Version string
}

// New returns a server that runs tasks through c.
func New(c *client.Client, options Options) (*mcp.Server, error) {
	tools, err := options.tools()
	if err != nil {
		return nil, err
	}
	r := runner{client: c, wait: cmp.Or(options.Wait, defaultWait)}
	server := mcp.NewServer(&mcp.Implementation{Name: "readback", Version: options.Version}, &mcp.ServerOptions{Instructions: instructions})
	for _, t := range tools {
		server.AddTool(t.describe(), func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return r.call(ctx, t, request.Params.Arguments), nil
		})
	}
	mcp.AddTool(server, &mcp.Tool{
		Name: statusTool, Description: "Waits briefly for the task of an earlier call, and returns its record. It sends nothing.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, r.status)
	return server, nil
}

type runner struct {
	client *client.Client
	wait   time.Duration
}

func (r runner) call(ctx context.Context, t tool, arguments []byte) *mcp.CallToolResult {
	contract, err := t.taskFor(arguments)
	if err != nil {
		return failure("Nothing was sent: %v", err)
	}
	starting, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	_, unseen := r.client.Temporal().DescribeWorkflowExecution(starting, contract.ID, "")
	switch _, err := r.client.Start(starting, contract); {
	case errors.Is(err, client.ErrRunning):
		return failure("This call sent nothing: task %s is still open with other input. Do not retry. Call %s.", contract.ID, statusTool)
	case err != nil:
		return failure("Task %s may or may not have started (%v). Do not retry with other arguments. Call %s.", contract.ID, err, statusTool)
	}
	record, err := r.follow(ctx, contract.ID)
	if err != nil {
		return failure("Task %s has started, but how it stands is unknown (%v). Do not retry. Call %s.", contract.ID, err, statusTool)
	}
	// The ledger remembers a task for longer than Temporal does.
	repeated := unseen == nil || !record.EndedAt.IsZero() && time.Since(record.EndedAt) > time.Hour
	return report(record, repeated)
}

type statusArgs struct {
	TaskID string `json:"task_id" jsonschema:"the task_id of an earlier result"`
}

func (r runner) status(ctx context.Context, _ *mcp.CallToolRequest, args statusArgs) (*mcp.CallToolResult, any, error) {
	if !strings.HasPrefix(args.TaskID, idPrefix) {
		return failure("%q is not the task of a call to this server.", args.TaskID), nil, nil
	}
	record, err := r.follow(ctx, args.TaskID)
	if err != nil {
		return nil, nil, err
	}
	return report(record, false), nil, nil
}

// follow returns a task's final record, or the one that it has when the wait is over.
func (r runner) follow(ctx context.Context, id string) (task.Record, error) {
	waiting, cancel := context.WithTimeout(ctx, r.wait)
	defer cancel()
	if record, err := r.client.Wait(waiting, id); err == nil || errors.Is(err, client.ErrNotFound) {
		return record, err
	}
	looking, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	return r.client.Status(looking, id)
}

// report marks everything but completed as an error, because many agents take
// any other result for success.
func report(record task.Record, repeated bool) *mcp.CallToolResult {
	// An agent that also has a shell is not handed what it would need to approve itself.
	record.NextAction = ""
	for i := range record.Pending {
		record.Pending[i].ID = ""
	}
	body := task.ValueOf(record)
	return &mcp.CallToolResult{
		IsError: record.Status != task.StatusCompleted, StructuredContent: body,
		Content: []mcp.Content{&mcp.TextContent{Text: advice(record, repeated)}, &mcp.TextContent{Text: body.String()}},
	}
}

func advice(record task.Record, repeated bool) string {
	switch status := record.Status; {
	case status == task.StatusCompleted && repeated:
		return fmt.Sprintf("completed, by an earlier call: nothing was sent twice. The evidence is from %s, and later writes may have changed things. "+
			"To do it once more on purpose, pass a new %s.", record.EndedAt.Format(time.RFC3339), keyArgument)
	case status == task.StatusCompleted:
		return "completed: read back from the system of record."
	case status == task.StatusAwaitingConfirmation:
		return fmt.Sprintf("%s: not done yet, a person has to answer. Do not retry. Tell the user about task %s, and call %s later.", status, record.TaskID, statusTool)
	case status.Open():
		return fmt.Sprintf("%s: not done yet. Do not retry. Call %s with task_id %s.", status, statusTool, record.TaskID)
	case status == task.StatusUnknown:
		return fmt.Sprintf("unknown: the effect may or may not exist. Do not retry, by this tool or any other. Tell the user about task %s.", record.TaskID)
	default:
		return fmt.Sprintf("%s: not done, though anything under effects stands. %s", status, cmp.Or(record.Message, string(record.Code)))
	}
}

func failure(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}
}
