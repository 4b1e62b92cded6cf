package activities

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

// FilesConfig configures [NewFiles].
type FilesConfig struct {
	// Root is the directory that holds the files. It must exist when it is used.
	Root string `json:"root"`
	// URL is where readers find the root, if it is published.
	URL string `json:"url,omitempty"`
}

// NewFiles returns a connection that writes and reads files below one directory.
func NewFiles(name string, config FilesConfig) *Connection {
	files := verifiers.Files(config)
	c := &Connection{Name: name, Check: files.Check}
	AddWrite(c, "write", Write[verifiers.FileWrite]{
		Summary: "Replace or create a file, atomically.",
		Traits:  task.Traits{Sets: true},
		Target:  func(args verifiers.FileWrite) string { return args.Clean() },
		Send:    config.send,
	}, files.VerifyWrite)
	AddRead(c, "read", Read[verifiers.FilePath]{Summary: "Read a text file.", Read: files.Read})
	addTreeReads(c, files)
	return c
}

func (c FilesConfig) send(ctx context.Context, request Request[verifiers.FileWrite]) task.Reply {
	file := request.Args
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return task.Reply{Class: task.ReplyRejected, Code: "no_root", Message: err.Error(), Denied: true}
	}
	defer func() { _ = root.Close() }()

	dir := path.Dir(file.Clean())
	staged := path.Join(dir, ".readback-"+rand.Text()+".tmp")
	defer func() { _ = root.Remove(staged) }() // already gone after a rename
	if err := stageFile(root, staged, file); err != nil {
		return fileRefusal(file.FilePath, err)
	}
	// A worker that stalled this long may be about to overwrite a later write.
	if deadline, ok := ctx.Deadline(); ctx.Err() != nil || ok && time.Now().After(deadline) {
		return task.Reply{Class: task.ReplyThrottled, Code: "timeout", Message: "the time ran out before the file was replaced"}
	}
	if err := root.Rename(staged, file.Clean()); err != nil {
		// On a network file system, a rename can fail and still have happened.
		return task.Reply{Class: task.ReplyUnknown, Code: "io_error", Message: err.Error()}
	}
	// This makes the rename survive a power cut. Not every system can sync a directory.
	if parent, err := root.Open(dir); err == nil {
		_, _ = parent.Sync(), parent.Close()
	}
	return task.Reply{Class: task.ReplyAccepted, Ref: "file:" + file.Clean()}
}

// stageFile puts the content on disk under another name, with the permissions
// of the file that it will replace.
func stageFile(root *os.Root, staged string, file verifiers.FileWrite) error {
	old, err := root.Lstat(file.Clean())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = root.MkdirAll(path.Dir(staged), 0o777)
	case err == nil && !old.Mode().IsRegular():
		err = verifiers.Errorf(verifiers.Invalid, "not_a_file", "%s is a directory, a symbolic link or a device", file.Path)
	}
	if err != nil {
		return err
	}
	out, err := root.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		err = out.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = out.WriteString(file.Content)
	}
	return errors.Join(err, out.Sync(), out.Close())
}

func fileRefusal(file verifiers.FilePath, err error) task.Reply {
	reply := task.Reply{Class: task.ReplyRejected, Code: "io_error", Message: err.Error()}
	if known, ok := errors.AsType[*verifiers.Error](verifiers.FileError(file, err)); ok {
		reply.Code, reply.Message, reply.Denied = known.Code, known.Message, known.Kind == verifiers.Denied
	}
	return reply
}

// addTreeReads adds the checks on a tree of files.
func addTreeReads(c *Connection, files verifiers.Files) {
	AddRead(c, "snapshot", Read[verifiers.Tree]{Summary: "Note the digest of every file, for changes.", Read: files.Snapshot})
	AddRead(c, "changes", Read[verifiers.TreeChanges]{Summary: "Check that the expected files changed, and no others.", Read: files.Changes})
	AddRead(c, "sections", Read[verifiers.TreeSections]{Summary: "Check that a Markdown document has the required sections.", Read: files.Sections})
}
