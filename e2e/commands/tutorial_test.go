package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
)

var (
	// lesson is a block of commands, and the block of output that may follow it.
	lesson    = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")
	requestID = regexp.MustCompile(`refund-[0-9a-f]{8}`)
)

func TestTheTutorialPrintsWhatItSays(t *testing.T) {
	testenv.Tool(t, "temporal", "micromamba install -c conda-forge temporalio-cli")
	testenv.Tool(t, "curl", "install curl")
	d := newDesk(t)
	d.env = append(d.env, "PATH="+filepath.Dir(testenv.Binary(t, "."))+string(os.PathListSeparator)+os.Getenv("PATH"))
	page, err := os.ReadFile(filepath.Join(testenv.Root(t), "docs/tutorial.md"))
	require.NoError(t, err)
	text := strings.ReplaceAll(string(page), "\r\n", "\n")
	lessons := lesson.FindAllStringSubmatch(text, -1)
	require.Greater(t, len(lessons), 5)

	// The page's ports may be taken here, so free ones replace them.
	flags, ok := strings.CutPrefix(lessons[0][1], "readback dev ")
	require.True(t, ok, lessons[0][1])
	d.startDev(append(strings.Fields(flags), "--sandbox-port", "0")...)
	pageSandbox := "http://127.0.0.1:" + regexp.MustCompile(`--sandbox-port (\d+)`).FindStringSubmatch(flags)[1]

	var request string
	var compared int
	for _, l := range lessons[1:] {
		script, want := strings.ReplaceAll(l[1], pageSandbox, d.info.Sandbox), l[2]
		script = requestID.ReplaceAllString(script, request)
		try := func() error {
			shell := testenv.Start(t, d.command("sh", "-ec", script))
			if code := shell.Wait(); code != 0 && want == "" {
				return fmt.Errorf("exit code %d:\n%s", code, shell.Output())
			}
			if id := requestID.FindString(shell.Stdout()); id != "" {
				request = id
			}
			return hasLines(shell.Output(), requestID.ReplaceAllString(want, "refund-..."))
		}
		if strings.HasPrefix(script, "readback status") {
			testenv.Await(t, script, try) // A reader is slower than the task.
		} else {
			require.NoError(t, try(), script)
		}
		if want != "" {
			compared++
		}
	}
	require.Equal(t, strings.Count(text, "```text"), compared, "a block of output follows no commands")
}

// hasLines wants each line that is not empty in the output, whole and in order. Three dots match any text.
func hasLines(output, want string) error {
	rest := output
	for line := range strings.SplitSeq(want, "\n") {
		if line == "" {
			continue
		}
		at := regexp.MustCompile(`(?m)^` + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, `.+`) + `$`).FindStringIndex(rest)
		if at == nil {
			return fmt.Errorf("no line %q in its place in:\n%s", line, output)
		}
		rest = rest[at[1]:]
	}
	return nil
}
