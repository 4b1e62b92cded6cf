package pgtest

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
)

// cluster is a data directory, and the means to run PostgreSQL's programs on it.
type cluster struct {
	bin, dir string
	owner    owner
	janitor  *exec.Cmd
	lifeline io.Closer
}

// janitorScript runs when its standard input closes, which also happens when
// the test process is killed. So no server and no directory is left behind.
const janitorScript = `read -r _; "$1/pg_ctl" stop --wait --mode=immediate; cd / && rm -rf "$2"`

func newCluster(t testing.TB) *cluster {
	t.Helper()
	c := &cluster{bin: findBinaries(t)}
	var err error
	// Not t.TempDir: its parents are closed to the unprivileged user.
	c.dir, err = os.MkdirTemp("", "readback-postgres-")
	require.NoError(t, err)
	c.owner = handOver(t, c.dir)

	c.janitor = c.command("/bin/sh", "-c", janitorScript, "sh", c.bin, c.dir)
	c.lifeline, err = c.janitor.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, c.janitor.Start())
	return c
}

func findBinaries(t testing.TB) string {
	t.Helper()
	if initdb, err := exec.LookPath("initdb"); err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
		require.NoError(t, err)
		return filepath.Dir(initdb)
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps them off PATH.
	if len(found) == 0 {
		testenv.Missing(t, "PostgreSQL", "apt-get install postgresql, or brew install postgresql")
	}
	return filepath.Dir(slices.Max(found))
}

func (c *cluster) data() string { return filepath.Join(c.dir, "data") }
func (c *cluster) log() string  { return filepath.Join(c.dir, "postgres.log") }

func (c *cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = c.dir
	cmd.Env = []string{"PGDATA=" + c.data(), "PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	c.owner.apply(cmd)
	return cmd
}

func (c *cluster) run(t testing.TB, program string, args ...string) {
	t.Helper()
	if out, err := c.command(filepath.Join(c.bin, program), args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(c.log())
		t.Fatalf("%s: %v\n%s\n%s", program, err, out, log)
	}
}

func (c *cluster) remove() {
	_ = c.lifeline.Close()
	_ = c.janitor.Wait()
}
