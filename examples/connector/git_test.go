package main

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/readback/readback/activities/conformance"
)

func TestConformance(t *testing.T) {
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	repo := repository(t.TempDir())
	git := func(args ...string) string {
		out, err := repo.git(t.Context(), args...).CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
	git("init")
	git("config", "user.name", "release")
	git("config", "user.email", "release@example.com")
	git("commit", "--allow-empty", "--message=first")
	commit := strings.TrimSpace(git("rev-parse", "HEAD"))

	conformance.Run(t, conformance.Suite{
		Connection: connect("git", repo),
		Fixtures: map[string]conformance.Fixture{"tag": func(_ *testing.T, text string) conformance.Case {
			name := rand.Text()
			return conformance.Case{
				Args:  tag{Name: name, Commit: commit, Message: text},
				Other: tag{Name: name, Commit: commit, Message: "another message"},
				Effects: func() int {
					if git("tag", "--list", name) == "" || !strings.HasSuffix(git("cat-file", "tag", name), "\n\n"+text) {
						return 0
					}
					return 1
				},
			}
		}},
	})
}
