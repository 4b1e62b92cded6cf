package commands

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
)

func (d *desk) supervise(script string) *testenv.Process {
	return d.start("supervise", "--embedded", "--json", "task.yaml", "--", "sh", "-c", script)
}

// strayed starts an agent that leaves a process outside its group, and returns that process's ID.
func (d *desk) strayed(then string) (*testenv.Process, int) {
	p := d.supervise(`{ setsid sh -c 'echo stray $$; exec sleep 600' & } | head -1; ` + then)
	pid, err := strconv.Atoi(p.WaitFor(`stray (\d+)\n`)[1])
	require.NoError(d.t, err)
	return p, pid
}

func TestAnAgentThatGoesWrongEndsItsTaskAndLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		then, timeout string
		signal        os.Signal
		status        task.Status
		code          task.Code
	}{
		"it fails":          {then: "exit 3", timeout: "1h", status: task.StatusBlocked, code: task.CodeAgentCrashed},
		"it is killed":      {then: "kill -9 $$", timeout: "1h", status: task.StatusBlocked, code: task.CodeAgentCrashed},
		"it hangs":          {then: "sleep 600", timeout: "10s", status: task.StatusBlocked, code: task.CodeAgentSilent},
		"it is interrupted": {then: "sleep 600", timeout: "1h", signal: os.Interrupt, status: task.StatusCancelled},
	} {
		t.Run(name, func(t *testing.T) {
			d := newCodingDesk(t)
			d.write("task.yaml", d.read("task.yaml")+"    timeout: "+c.timeout+"\n")
			d.write("refund.sh", mendedCode) // The checks would pass, if they were run.
			p, stray := d.strayed(c.then)
			if c.signal != nil {
				p.Signal(c.signal)
			}
			require.Equal(t, c.status.ExitCode(), p.Wait())
			var record task.Record
			require.NoError(t, json.Unmarshal([]byte(p.Stdout()), &record))
			if c.code != "" {
				assert.Equal(t, c.code, record.Code)
			}
			assert.Equal(t, syscall.ESRCH, syscall.Kill(stray, 0))
		})
	}
}

func TestAnAgentDoesNotOutliveAKilledSupervisor(t *testing.T) {
	d := newCodingDesk(t)
	p, stray := d.strayed("sleep 600")
	p.Kill()
	testenv.Await(t, "the agent's processes to end", func() error {
		if syscall.Kill(stray, 0) == nil {
			return errors.New("one is left")
		}
		return nil
	})
	d.write("refund.sh", mendedCode)
	assert.Equal(t, 0, d.supervise("true").Wait(), "the same command takes the task up")
}

func TestAnAgentGetsNoWayToTemporalAndNoSecret(t *testing.T) {
	d := newCodingDesk(t)
	d.write("refund.sh", mendedCode)
	d.env = append(d.env, "DATABASE_PASSWORD=secret", "SSH_AUTH_SOCK=signer")
	p := d.supervise("env")
	require.Equal(t, 0, p.Wait())
	for _, name := range []string{"DATABASE_PASSWORD", "SSH_AUTH_SOCK", "TEMPORAL_", "READBACK_USER"} {
		assert.NotContains(t, p.Stderr(), name)
	}
	assert.Contains(t, p.Stderr(), "READBACK_MCP_URL=http://127.0.0.1:")
}

const namingTask = `goal: Write a note, and name it.
steps:
  - id: write
    agent:
      outside: true
      instructions: Write the note.
      tools: [{use: file.write, fixed: {path: note.txt}, approve: {by: [oncall]}}]
      until: [{id: written, read: file.read, with: {path: note.txt}, expect: observed.content == "hello"}]
  - id: name
    agent:
      outside: true
      instructions: Name the note.
      output: {type: object, properties: {name: {type: string}}}
      until: [{id: still_there, read: file.read, with: {path: note.txt}, expect: observed.size > 0}]
`

func TestASupervisedAgentCallsItsTools(t *testing.T) {
	testenv.Tool(t, "curl", "install curl")
	d := newDesk(t)
	d.write("task.yaml", namingTask)
	const agent = `call() {
  curl -s "$READBACK_MCP_URL" -H "Authorization: Bearer $READBACK_MCP_TOKEN" -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
    -d '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "'$1'", "arguments": '"$2"'}}'
}
if grep Write; then while call file_write '{"content": "hello"}' | grep 'No answer yet'; do :; done; exit; fi
`
	forgetful := d.supervise(agent)
	d.expect(0, strings.Fields(forgetful.WaitFor(`readback (approve .*--embedded)`)[1])...)
	require.Equal(t, task.StatusBlocked.ExitCode(), forgetful.Wait())
	assert.Contains(t, forgetful.Stdout(), "without handing the step's output")
	assert.Equal(t, "hello", d.read(".readback/files/note.txt"))

	// It is stopped once the task has ended, since nothing would check what it did next.
	assert.Equal(t, 0, d.supervise(agent+`call done '{"summary": "Named.", "output": {"name": "greeting"}}'; sleep 600`).Wait())
}

func TestSuperviseRefusesWhatCannotWorkBeforeItStartsAnything(t *testing.T) {
	d := newCodingDesk(t)
	for args, want := range map[string]string{
		"task.yaml sh": "then --", "task.yaml --": "then --", "task.yaml -- no-such-agent": "cannot run the agent",
	} {
		assert.Contains(t, d.expect(1, strings.Fields("supervise --embedded "+args)...).Stderr(), want)
	}
	assert.Contains(t, d.expect(2, "supervise", "--embedded", d.write("plain.yaml", gatedNote), "--", "sh").Stdout(), "outside: true")
	assert.NoDirExists(t, d.dir+"/.readback")
}
