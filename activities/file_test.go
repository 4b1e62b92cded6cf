package activities_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

func newFileBench(t *testing.T) (_ vendorBench, root string) {
	root = t.TempDir()
	return newVendorBench(t, func(*sandbox.Sandbox) *activities.Connection {
		return activities.NewFiles("file", activities.FilesConfig{Root: root, URL: "https://docs.test/briefs/"})
	}), root
}

func (b vendorBench) writeFile(path, content string) sentWrite {
	return b.send("file.write", "k", vendorArgs{"path": path, "content": content})
}

func TestFileWriteIsVerifiedByDigest(t *testing.T) {
	b, root := newFileBench(t)
	w := b.writeFile("./new/../new/a #1.md", "abc")
	found := w.requireVerdict(task.VerdictMatched)
	assert.Equal(t, "file:new/a #1.md", found.Ref)
	assert.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", textField(found.Observed, "sha256"))
	assert.Equal(t, "https://docs.test/briefs/new/a%20%231.md", textField(found.Observed, "url"))

	onDisk := filepath.Join(root, "new", "a #1.md")
	require.NoError(t, os.WriteFile(onDisk, []byte("abd"), 0o600))
	assert.Equal(t, []string{"sha256"}, differingPaths(w.requireVerdict(task.VerdictMismatch)))
	require.NoError(t, os.Remove(onDisk))
	w.requireVerdict(task.VerdictAbsent)

	require.NoError(t, os.Remove(filepath.Dir(onDisk)), "nothing staged is left behind")
	require.NoError(t, os.Remove(root))
	assert.True(t, w.requireVerdict(task.VerdictUnreadable).Denied, "a missing root proves nothing")
	assert.Equal(t, "no_root", b.writeFile("a", "").Code)
}

func TestFileWriteKeepsPermissions(t *testing.T) {
	b, root := newFileBench(t)
	private := filepath.Join(root, "private")
	require.NoError(t, os.WriteFile(private, []byte("old"), 0o600))
	before, err := os.Stat(private)
	require.NoError(t, err)
	b.writeFile("private", "").requireVerdict(task.VerdictMatched)
	after, err := os.Stat(private)
	require.NoError(t, err)
	assert.Equal(t, before.Mode(), after.Mode())
}

func TestFileReadersNeverSeeHalfAWrite(t *testing.T) {
	b, _ := newFileBench(t)
	versions := []string{strings.Repeat("a", 100_000), strings.Repeat("b", 50_000)}
	b.writeFile("f", versions[0])
	var writer sync.WaitGroup
	writer.Go(func() {
		for i := range 20 {
			b.writeFile("f", versions[i%2])
		}
	})
	for range 40 {
		assert.Contains(t, []int{100_000, 50_000}, len(textField(b.read("file.read", vendorArgs{"path": "f"}), "content")))
	}
	writer.Wait()
}

func TestFilePathsThatAreInvalid(t *testing.T) {
	b, root := newFileBench(t)
	for _, path := range []string{"", ".", "a/", "../a", "a/../../b", filepath.Join(root, "a"), "a\x00", strings.Repeat("a/", 600) + "a"} {
		assert.ErrorContains(t, b.CheckArgs("file.write", task.ValueOf(vendorArgs{"path": path, "content": ""})), "path", "%q", path)
	}
	assert.ErrorContains(t, b.CheckArgs("file.write", task.ValueOf(vendorArgs{"path": "a"})), "content", "or it would empty the file")
}

func TestFileLinksCannotLeaveTheRoot(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("creating a symbolic link needs a privilege")
	}
	b, root := newFileBench(t)
	outside := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(outside, "f"), []byte("theirs"), 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(root, "dir")))
	require.NoError(t, os.Symlink(filepath.Join(outside, "f"), filepath.Join(root, "link")))

	for path, code := range map[string]string{"dir/f": "outside_root", "dir/new/f": "outside_root", "link": "not_a_file"} {
		w := b.writeFile(path, "theirs")
		assert.Equal(t, task.ReplyRejected, w.Class, path)
		assert.Equal(t, code, w.Code, path)
		w.requireVerdict(task.VerdictAbsent)
		assert.Equal(t, "outside_root", b.readError("file.read", vendorArgs{"path": path}).Code, path)
	}
	entries, err := os.ReadDir(outside)
	require.NoError(t, err)
	assert.Len(t, entries, 1)
}

func TestFileWriteRefusals(t *testing.T) {
	b, root := newFileBench(t)
	b.writeFile("dir/f", "x")
	for _, path := range []string{"dir", "dir/f/below"} {
		w := b.writeFile(path, "x")
		assert.Equal(t, task.ReplyRejected, w.Class, path)
		w.requireVerdict(task.VerdictAbsent)
	}

	late, cancel := context.WithCancel(t.Context())
	cancel()
	assert.True(t, b.SendUnclaimed(late, "file.write", task.ValueOf(vendorArgs{"path": "late", "content": ""}), "k").Class.NoEffect())
	assert.NoFileExists(t, filepath.Join(root, "late"))
}

func TestFileRead(t *testing.T) {
	b, root := newFileBench(t)
	put := func(content string) vendorArgs {
		require.NoError(t, os.WriteFile(filepath.Join(root, "f"), []byte(content), 0o600))
		return vendorArgs{"path": "f"}
	}
	for _, raw := range []string{"é\r\n", "\xef\xbb\xbfé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00", "\xfe\xff\x00\xe9\x00\r\x00\n"} {
		assert.Equal(t, "é\r\n", textField(b.read("file.read", put(raw)), "content"), "%q", raw)
	}
	assert.Equal(t, task.ValueOf(""), b.read("file.read", put("")).Field("content"))
	assert.Equal(t, "not_text", b.readError("file.read", put("caf\xe9")).Code)
	assert.Equal(t, "too_large", b.readError("file.read", put(strings.Repeat("a", 4<<20+1))).Code)
	assert.Equal(t, verifiers.NotFound, b.readError("file.read", vendorArgs{"path": "missing"}).Kind)
}
