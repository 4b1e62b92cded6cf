// Package supervise is `readback supervise`, which holds any agent with a command line to its "done".
package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/keeper"
	"github.com/readback/readback/starter/cli"
	"github.com/readback/readback/starter/client"
)

const keeperName = "supervise-keeper"

// Commands returns supervise, and the hidden command below which it runs an agent.
func Commands() []*cobra.Command {
	return []*cobra.Command{command(), {Use: keeperName, Hidden: true, Run: func(*cobra.Command, []string) { os.Exit(keeper.Keep()) }}}
}

func command() *cobra.Command {
	var id string
	var inputs, variables []string
	cmd := &cobra.Command{
		Use:   "supervise FILE -- COMMAND...",
		Short: `Run an agent's command until its "done" is true`,
		Long: `Start a task that has an outside agent, and run COMMAND with the step's instructions
on standard input. When it exits with 0, the step's checks run. If they fail, it is
run again with the failures. The exit code is that of the task's status.

The command finds the step's tools at READBACK_MCP_URL, with the bearer token
READBACK_MCP_TOKEN. Of your variables it gets the basic ones and those named by --env.`,
		Example: "  readback supervise --embedded task.yaml -- claude -p --permission-mode acceptEdits",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("supervise needs a task file, then --, then the agent's command; see `readback supervise --help`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := cli.ReadOutsideTask(cmd, args[0], inputs)
			if err != nil {
				return cli.ReportError(cmd, id, err)
			}
			t.ID = cmp.Or(id, t.ID, t.DerivedID)
			env, err := agentEnvironment(os.Environ(), variables)
			if err != nil {
				return err
			}
			if _, err := exec.LookPath(args[1]); err != nil {
				return fmt.Errorf("cannot run the agent: %w", err)
			}
			return cli.WithClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
				s := supervisor{cmd: cmd, client: c, taskID: t.ID, args: args[1:], env: env}
				record, err := s.run(cmd.Context(), t.Task)
				if err != nil {
					return err
				}
				record.Problems = record.Problems.Locate(t.Source)
				return cli.Report(cmd, record)
			})(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&id, "id", "", "the task's `ID`, in place of the file's")
	flags.StringArrayVarP(&inputs, "input", "i", nil, "set an input, as `name=value`; JSON unless the file's value is text")
	flags.StringSliceVarP(&variables, "env", "e", nil, "give the agent the variables whose names match this `pattern` (repeatable)")
	return cmd
}
