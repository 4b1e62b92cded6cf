package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// config is what a connection with type: git holds in the settings.
type config struct {
	Repository string `json:"repository"`
}

func init() {
	connector.Register("git", connector.Type[config]{
		Open: func(_ context.Context, name string, c config) (*connector.Connection, error) {
			return connect(name, repository(c.Repository)), connector.Required("repository", c.Repository)
		},
		ResolvePaths: func(c *config, resolve func(string) string) { c.Repository = resolve(c.Repository) },
	})
}

func connect(name string, r repository) *connector.Connection {
	c := &connector.Connection{Name: name}
	connector.AddWrite(c, "tag", connector.Write[tag]{
		Summary: "Tag a commit.",
		Traits:  task.Traits{Sets: true}, // a name holds one tag, however often it is sent
		Target:  func(t tag) string { return t.Name },
		Send:    r.send,
	}, r.verify)
	return c
}

// tag holds the arguments. Their JSON Schema is inferred from it.
type tag struct {
	Name    string `json:"name"`
	Commit  string `json:"commit"`
	Message string `json:"message"`
}

var tagName, fullHash = regexp.MustCompile(`^\w[\w.-]*$`), regexp.MustCompile(`^[0-9a-f]{40,64}$`)

// Validate runs before anything is sent.
func (t tag) Validate() error {
	if !tagName.MatchString(t.Name) || !fullHash.MatchString(t.Commit) {
		return errors.New("want a name like v1.2.0 and the full hash of a commit")
	}
	return nil
}

type repository string

func (r repository) git(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", string(r)}, args...)...) //nolint:gosec // No shell reads the arguments.
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	return cmd
}

// send tries once. It claims "no effect" only when that is certain.
func (r repository) send(ctx context.Context, request connector.Request[tag]) task.Reply {
	t := request.Args
	cmd := r.git(ctx, "tag", "--annotate", "--no-sign", "--cleanup=verbatim", "--file=-", t.Name, t.Commit)
	cmd.Stdin = strings.NewReader(t.Message)
	switch out, err := cmd.CombinedOutput(); {
	case err == nil:
		return task.Reply{Class: task.ReplyAccepted}
	case strings.Contains(string(out), "already exists"):
		return task.Reply{Class: task.ReplyRejected, Code: "tag_exists", Message: string(out)}
	default:
		return task.Reply{Class: task.ReplyUnknown, Message: err.Error() + ": " + string(out)}
	}
}

// verify says what should be there and what is. Readback compares the two.
func (r repository) verify(ctx context.Context, w evidence.Write[tag]) (evidence.Observation, error) {
	seen := evidence.Observation{Expected: task.ValueOf(w.Args)}
	out, err := r.git(ctx, "tag", "--list", "--format=%(refname:strip=2)%00%(*objectname)%00%(contents)", w.Args.Name).Output()
	if fields := strings.SplitN(strings.TrimSuffix(string(out), "\n"), "\x00", 3); len(fields) == 3 {
		found := tag{Name: fields[0], Commit: fields[1], Message: fields[2]}
		seen.Found = []evidence.Object{{Ref: "git:" + found.Name, State: task.ValueOf(found)}}
	}
	return seen, err // a read that failed is an error, never an empty result
}
