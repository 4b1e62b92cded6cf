package supervise

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/keeper"
	"github.com/readback/readback/starter/cli"
	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/starter/mcpserver"
	"github.com/readback/readback/task"
)

// cancelLimit bounds the wait for an interrupted task, whose write in flight is still read back.
const cancelLimit = 2 * time.Minute

// supervisor runs one agent for one task.
type supervisor struct {
	cmd       *cobra.Command
	client    *client.Client
	taskID    string
	args, env []string
}

// run returns the task's final record. By then none of the agent's processes is left.
func (s supervisor) run(ctx context.Context, t task.Task) (task.Record, error) {
	handle, err := s.client.Start(ctx, t)
	if err != nil {
		return task.Record{}, err
	}
	// The task's end stops the agent, which is how one that hangs is stopped.
	open, stop := context.WithCancel(ctx)
	defer stop()
	worked := make(chan error, 1)
	go func() {
		err := s.work(open)
		if open.Err() != nil {
			err = nil
		} else if err != nil {
			stop()
		}
		worked <- err
	}()
	record, err := cli.Await(open, s.cmd, handle)
	stop()
	switch failure := <-worked; {
	case err == nil:
		return record, nil
	case failure != nil:
		cli.Notef(s.cmd, "%v", failure)
	case ctx.Err() == nil:
		return record, err
	}
	return s.cancel(ctx, handle)
}

// cancel ends a task that no agent will work on any more.
func (s supervisor) cancel(ctx context.Context, handle *client.Handle) (task.Record, error) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelLimit)
	defer stop()
	cli.Notef(s.cmd, "cancelling %s", s.taskID)
	if _, err := s.client.Cancel(ctx, s.taskID); err != nil && !errors.Is(err, client.ErrClosed) {
		return task.Record{}, err
	}
	record, err := handle.Wait(ctx)
	if err != nil {
		err = fmt.Errorf("the task has not ended yet; follow it with `%s`: %w", cli.CommandLine(s.cmd, "status", s.taskID), err)
	}
	return record, err
}

// work runs the agent for each step that wants one.
func (s supervisor) work(ctx context.Context) error {
	for {
		assignment, err := s.client.Assignment(ctx, s.taskID)
		switch {
		case errors.Is(err, client.ErrNoAssignment):
			return nil
		case err == nil:
			if err := s.workOn(ctx, assignment); err != nil {
				return err
			}
		case !client.Temporary(err):
			return err
		default:
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(time.Second):
			}
		}
	}
}

// workOn runs the agent until its step takes no more moves. The task's budget bounds the rounds.
func (s supervisor) workOn(ctx context.Context, assignment task.Assignment) error {
	prompt := assignment.Instructions
	for {
		cli.Notef(s.cmd, "running %s for step %s of %s", s.args[0], assignment.Step, s.taskID)
		code, err := s.runAgent(ctx, prompt)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err == nil && code != 0 {
			err = fmt.Errorf("%s exited with code %d", s.args[0], code)
		}
		if err != nil {
			_, err = s.client.ReportCrash(ctx, s.taskID, assignment.Step, err.Error())
			return err
		}
		answer, err := s.client.Act(ctx, s.taskID, task.AgentMove{
			ID: rand.Text(), Step: assignment.Step, Tool: task.ToolDone,
			Args: task.ValueOf(map[string]string{"summary": "The agent's command exited with code 0."}),
		})
		if err != nil || answer.Over {
			return err
		}
		if cli.WantsOutput(assignment) {
			_, err = s.client.ReportCrash(ctx, s.taskID, assignment.Step, s.args[0]+" exited without handing the step's output to the tool done")
			return err
		}
		cli.Notef(s.cmd, `"done" was not true, so the agent is sent back`)
		prompt = assignment.Instructions + "\n\nYou have worked on this already, and it is not done yet.\n\n" + answer.Text
	}
}

// runAgent runs the command once. Its address for tools closes with it.
func (s supervisor) runAgent(ctx context.Context, prompt string) (exitCode int, err error) {
	server, err := mcpserver.ForTask(ctx, s.client, mcpserver.TaskOptions{ID: s.taskID, Version: s.cmd.Root().Version})
	if err != nil {
		return 0, err
	}
	tools, err := mcpserver.ServeLoopback(ctx, server)
	if err != nil {
		return 0, err
	}
	defer tools.Close()
	program := keeper.Program{
		Args: s.args, Stdin: prompt + "\n", Stdout: s.cmd.OutOrStdout(), Stderr: s.cmd.ErrOrStderr(),
		Env: append(slices.Clone(s.env), cli.SupervisedVariable+"="+tools.URL, "READBACK_MCP_TOKEN="+tools.Token),
	}
	if cli.JSON(s.cmd) {
		program.Stdout = program.Stderr
	}
	return keeper.Run(ctx, []string{keeperName}, program)
}
