package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/starter/cli"
	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

// maxClaim bounds the agent's last words in the record.
const maxClaim = 2000

var (
	errSettingsChanged = errors.New("the worker's settings file has changed since this session's first prompt")
	errNeedsPerson     = errors.New("the task waits for a person")
)

// gate answers one event.
type gate struct {
	cmd     *cobra.Command
	event   event
	session *session
}

// start returns once the task has reached its agent, so that the steps before
// that one, such as a snapshot, see nothing of the agent's work.
func (g gate) start(file string) (reply, error) {
	s, first := g.session, !g.session.begun()
	if first {
		t, err := cli.ReadOutsideTask(g.cmd, file, nil)
		if err != nil {
			return reply{}, fmt.Errorf("%s: %w", file, err)
		}
		if s.Task, s.Settings = t.Task, cli.SettingsDigest(g.cmd); t.ID == "" {
			s.Series = "hook-" + s.key
		}
		s.advance()
	}
	return g.connected(func(ctx context.Context, c *client.Client) (reply, error) {
		if err := cli.IgnoreDataDir(cli.DataDir); err != nil {
			return reply{}, err
		}
		fresh := first
		if !first {
			// A task that stopped gets no new round, whose baseline would take in what made it stop.
			// Nor does one with effects, which a new round would repeat.
			last, err := c.Status(ctx, s.Task.ID)
			if err != nil {
				return reply{}, err
			}
			if fresh = last.Status == task.StatusCompleted && len(last.Effects) == 0 && s.Series != ""; fresh {
				s.advance()
			}
		}
		if fresh {
			if _, err := c.Start(ctx, s.Task); err != nil {
				return reply{}, err
			}
		}
		assignment, err := g.assignment(ctx, c)
		switch {
		case errors.Is(err, errNeedsPerson):
			return block(g.waitsForPerson().Notice), nil
		case errors.Is(err, client.ErrNoAssignment):
			return g.verdict(ctx, c, "this prompt's work is not checked: ")
		case err != nil, !fresh:
			return reply{}, err
		}
		return reply{Context: &addedContext{Event: g.event.Name, Text: assignment.Instructions}}, s.save()
	})
}

// stop says "done" for the agent.
func (g gate) stop() (reply, error) {
	if !g.session.begun() {
		return reply{}, errors.New("no task was started at this session's prompt")
	}
	answer, err := g.connected(g.claimDone)
	switch {
	case errors.Is(err, errNeedsPerson):
		return g.waitsForPerson(), nil
	// No budget counts this refusal, and Codex would go round for ever.
	case errors.Is(err, errSettingsChanged) && !g.event.SentBack:
		return block("Not done: " + err.Error() + ", so the checks cannot be run. If you changed it, put it back as it was."), nil
	}
	return answer, err
}

func (g gate) claimDone(ctx context.Context, c *client.Client) (reply, error) {
	assignment, err := g.assignment(ctx, c)
	if errors.Is(err, client.ErrNoAssignment) {
		return g.verdict(ctx, c, "nothing was checked now: ")
	} else if err != nil {
		return reply{}, err
	}
	if cli.WantsOutput(assignment) {
		return reply{}, fmt.Errorf("step %s wants an output, which a hook cannot hand in", assignment.Step)
	}
	claim := cmp.Or(strings.TrimSpace(g.event.LastMessage+g.event.PromptResponse), "The agent stopped.")
	answer, err := unlessAsking(ctx, c, g.session.Task.ID, func(ctx context.Context) (task.MoveAnswer, error) {
		return c.Act(ctx, g.session.Task.ID, task.AgentMove{
			ID: rand.Text(), Step: assignment.Step, Tool: task.ToolDone,
			Args: task.ValueOf(map[string]string{"summary": task.ClipText(claim, maxClaim)}),
		})
	})
	if err != nil {
		return reply{}, err
	} else if !answer.Over {
		return block(answer.Text), nil
	}
	next, err := g.assignment(ctx, c)
	if errors.Is(err, client.ErrNoAssignment) {
		return g.verdict(ctx, c, "")
	}
	return block("That step is done. The next one is:\n\n" + next.Instructions), err
}

// verdict waits for the task's end, and tells the person.
func (g gate) verdict(ctx context.Context, c *client.Client, lead string) (reply, error) {
	id := g.session.Task.ID
	record, err := unlessAsking(ctx, c, id, func(ctx context.Context) (task.Record, error) { return c.Wait(ctx, id) })
	switch {
	case errors.Is(err, errNeedsPerson):
		return g.waitsForPerson(), nil
	case err != nil:
		return reply{}, err
	case record.Status == task.StatusCompleted:
		return noticef("%stask %s is completed.", lead, id), nil
	}
	return noticef("%stask %s is NOT done. It ended %s (%s): %s. See `%s`.", lead, id, record.Status, record.Code,
		strings.TrimSuffix(task.ClipText(record.Message, 300), "."), cli.CommandLine(g.cmd, "status", id)), nil
}

// waitsForPerson leaves the request's ID out, since the agent may see this.
func (g gate) waitsForPerson() reply {
	id := g.session.Task.ID
	return noticef("task %s is not done: it waits for a person. See `%s`.", id, cli.CommandLine(g.cmd, "status", id))
}

func (g gate) assignment(ctx context.Context, c *client.Client) (task.Assignment, error) {
	id := g.session.Task.ID
	return unlessAsking(ctx, c, id, func(ctx context.Context) (task.Assignment, error) { return c.Assignment(ctx, id) })
}

// connected starts no worker on settings that the agent may have written.
func (g gate) connected(use func(context.Context, *client.Client) (reply, error)) (answer reply, err error) {
	if cli.Embedded(g.cmd) && cli.SettingsDigest(g.cmd) != g.session.Settings {
		return answer, errSettingsChanged
	}
	err = cli.WithClient(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		answer, err = use(cmd.Context(), c)
		return err
	})(g.cmd, nil)
	return answer, err
}

// unlessAsking ends a wait with errNeedsPerson if the task has a question. The
// agent's screen shows nothing while a hook runs, so nobody would know to answer.
func unlessAsking[T any](ctx context.Context, c *client.Client, id string, wait func(context.Context) (T, error)) (T, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for record, err := range c.Watch(ctx, id) {
			if err == nil && record.Status == task.StatusAwaitingConfirmation {
				stop(errNeedsPerson)
			}
		}
	}()
	result, err := wait(ctx)
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
	}
	return result, err
}
