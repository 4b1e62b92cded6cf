//go:build unix

package pgtest

import (
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// owner is the user that PostgreSQL runs as; without a credential, the test's own.
type owner struct{ credential *syscall.Credential }

// handOver gives dir to an unprivileged user when the test runs as root, which PostgreSQL refuses.
func handOver(t testing.TB, dir string) owner {
	t.Helper()
	if os.Geteuid() != 0 {
		return owner{}
	}
	nobody, err := user.Lookup("nobody")
	require.NoError(t, err)
	uid, err := strconv.Atoi(nobody.Uid)
	require.NoError(t, err)
	gid, err := strconv.Atoi(nobody.Gid)
	require.NoError(t, err)
	require.NoError(t, os.Chown(dir, uid, gid))
	return owner{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
}

// apply also gives the command its own process group, so that Ctrl-C spares the janitor.
func (o owner) apply(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: o.credential, Setpgid: true}
}
