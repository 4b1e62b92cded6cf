//go:build linux || darwin

package file_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/readback/readback/task"
)

func TestAWriteKeepsOwnerGroupAndMode(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	b, root := newFileBench(t)
	path := filepath.Join(root, "plan.md")
	for _, mode := range []fs.FileMode{0o600, 0o444, 0o750 | fs.ModeSetuid | fs.ModeSetgid} {
		require.NoError(t, errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Chown(path, 1234, 2345), os.Chmod(path, mode)))
		before, err := os.Stat(path)
		require.NoError(t, err)
		writeFile(b, "plan.md", "new").RequireVerdict(task.VerdictMatched)
		after, err := os.Stat(path)
		require.NoError(t, err)
		stat := after.Sys().(*syscall.Stat_t)
		assert.Equal(t, []any{uint32(1234), uint32(2345), mode}, []any{stat.Uid, stat.Gid, after.Mode()})
		assert.False(t, os.SameFile(before, after), "it is still replaced in one step")
	}
}

func TestAWriteKeepsExtendedAttributes(t *testing.T) {
	b, root := newFileBench(t)
	writeFile(b, "a", "old")
	path := filepath.Join(root, "a")
	if err := unix.Setxattr(path, "user.origin", []byte("scan"), 0); err != nil {
		t.Skipf("this file system has no extended attributes: %v", err)
	}
	writeFile(b, "a", "new").RequireVerdict(task.VerdictMatched)
	value := make([]byte, 16)
	n, err := unix.Getxattr(path, "user.origin", value)
	require.NoError(t, err)
	assert.Equal(t, "scan", string(value[:n]))
}

func TestAWriteNeverReplacesASymbolicLink(t *testing.T) {
	b, root := newFileBench(t)
	writeFile(b, "a", "old")
	require.NoError(t, os.Symlink("a", filepath.Join(root, "link")))
	assert.Equal(t, "not_a_file", writeFile(b, "link", "new").Code)
	target, err := os.Readlink(filepath.Join(root, "link"))
	require.NoError(t, err)
	assert.Equal(t, "old", contentOf(t, filepath.Join(root, target)))
}
