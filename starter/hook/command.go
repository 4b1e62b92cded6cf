// Package hook is `readback hook`, which a coding agent runs when its work starts
// and when it wants to stop, and `readback hook install`, which tells it to.
package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/terminal"
	"github.com/readback/readback/starter/cli"
)

// maxEvent leaves room for a prompt with pasted files.
const maxEvent = 64 << 20

// event is what all three agents write to a hook's standard input.
type event struct {
	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	// SentBack means that a stop hook has already refused to let this turn end.
	SentBack bool `json:"stop_hook_active"`
	// Gemini CLI has its own name for the agent's last words.
	LastMessage    string `json:"last_assistant_message"`
	PromptResponse string `json:"prompt_response"`
}

// reply is what all three read. The zero value lets the agent go on as it wished.
type reply struct {
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Notice is shown to the person, and Context to the model.
	Notice  string        `json:"systemMessage,omitempty"`
	Context *addedContext `json:"hookSpecificOutput,omitempty"`
}

type addedContext struct {
	Event string `json:"hookEventName"`
	Text  string `json:"additionalContext"`
}

func block(reason string) reply { return reply{Decision: "block", Reason: reason} }

func noticef(format string, args ...any) reply {
	return reply{Notice: terminal.Clean("Readback: " + fmt.Sprintf(format, args...))}
}

// Command returns `readback hook`.
func Command() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "hook",
		Short: `Check a coding agent's "done" from its own hooks`,
		Long: `Claude Code, Codex or Gemini CLI runs this, with an event on standard input.
At a prompt it starts the task. When the agent wants to stop, it runs the checks,
and sends the agent back with any failures.

An agent stops all the same if its hook breaks. The task's status is the verdict.`,
		Example: "  readback hook install claude --task task.yaml --embedded",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			e, err := readEvent(cmd.InOrStdin())
			if err != nil {
				return err
			}
			// Exit code 2 would block the agent, and any other would hide the message from the person.
			answer, err := handle(cmd, file, e)
			if err != nil {
				answer = noticef("this work is NOT checked: %v", err)
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(answer)
		},
	}
	cmd.PersistentFlags().StringVar(&file, "task", "task.yaml", "the task `file`, from the project's root")
	cmd.AddCommand(installCommand(&file))
	return cmd
}

func readEvent(stdin io.Reader) (e event, err error) {
	if terminal.Is(stdin) {
		return e, errors.New("a coding agent runs this command; set one up with `readback hook install AGENT`")
	}
	if err := json.NewDecoder(io.LimitReader(stdin, maxEvent)).Decode(&e); err != nil {
		return e, fmt.Errorf("standard input must hold a hook's event, as JSON of up to %d MiB: %w", maxEvent>>20, err)
	}
	if e.Name == "" || e.Session == "" {
		return e, errors.New("the event on standard input needs hook_event_name and session_id")
	}
	return e, nil
}

func handle(cmd *cobra.Command, file string, e event) (reply, error) {
	starts := slices.ContainsFunc(agents, func(a agent) bool { return a.promptEvent == e.Name })
	stops := slices.ContainsFunc(agents, func(a agent) bool { return a.stopEvent == e.Name })
	// A supervised agent is held to its task already.
	if !starts && !stops || os.Getenv(cli.SupervisedVariable) != "" {
		return reply{}, nil
	}
	s, err := findSession(e.Session, file)
	if err != nil {
		return reply{}, err
	}
	g := gate{cmd: cmd, event: e, session: s}
	if starts {
		return g.start(file)
	}
	return g.stop()
}
