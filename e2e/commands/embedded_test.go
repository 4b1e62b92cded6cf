package commands

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
)

const gatedNote = `goal: Write a note.
steps:
  - {id: note, action: file.write, with: {path: note.txt, content: hello}, approve: {by: [oncall]}}
`

func TestEmbeddedRunsATaskWithNothingStartedFirst(t *testing.T) {
	d := newDesk(t)
	d.env = append(d.env, "TEMPORAL_API_KEY=for-another-server", "TEMPORAL_NAMESPACE=elsewhere")
	hello := filepath.Join(testenv.Root(t), "examples/hello/task.yaml")

	first := d.expect(0, "run", "--embedded", hello, "--id", "hello")
	assert.Empty(t, first.Stderr())
	assert.Contains(t, d.read(".readback/files/hello.md"), "Hello, world.")
	assert.Equal(t, []string{"file:hello.md"}, d.ends(task.StatusCompleted, "status", "hello", "--embedded").Evidence[:1])
	assert.Contains(t, d.expect(1, "status", "hello", "--embedded", "--namespace", "x").Stderr(), "a server of its own")
}

func TestEmbeddedJoinsDev(t *testing.T) {
	d := newDesk(t)
	d.startDev("--sandbox", "--task-queue", "mine")
	d.ends(task.StatusCompleted, "run", "--embedded", d.refundTask("refund.yaml"))
	assert.Equal(t, 1, d.refunds())
}

func TestEmbeddedOutlivesTheCommandThatItJoined(t *testing.T) {
	d := newDesk(t)
	file := d.write("note.yaml", gatedNote)
	host := d.start("run", "--embedded", file, "--id", "first")
	host.WaitFor(`readback approve first .*--embedded`)
	guest := d.start("run", "--embedded", file, "--id", "second")
	approve := guest.WaitFor(`readback (approve second .*--embedded)`)[1]

	host.Kill()
	d.expect(0, strings.Fields(approve)...)
	require.Equal(t, 0, guest.Wait())
	assert.Equal(t, "hello", d.read(".readback/files/note.txt"))
}

func TestEmbeddedMCPPrintsOnlyTheProtocol(t *testing.T) {
	d := newDesk(t)
	d.write("readback.yaml", "connections: {file: {type: files, root: .}}")
	cmd := d.command(testenv.Binary(t, "."), "mcp", "--embedded", "--operation", "file.write")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	server := testenv.Start(t, cmd)
	for _, line := range []string{
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"file_write","arguments":{"path":"a.txt","content":"a"}}}`,
	} {
		_, err := stdin.Write([]byte(line + "\n"))
		require.NoError(t, err)
	}
	server.WaitFor(`"id":2,.*\n`)
	require.NoError(t, stdin.Close())
	require.Equal(t, 0, server.Wait())
	assert.Equal(t, "a", d.read("a.txt"))
	assert.Regexp(t, `^(\{"jsonrpc":.*\n)+$`, server.Stdout())
}
