// Package file is the connector that writes files below one folder.
package file

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/activities/internal/tree"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	readside "github.com/readback/readback/verifiers/file"
)

// Config configures [New].
type Config struct {
	// Root is the directory that holds the files. It must exist when it is used.
	Root string `json:"root"`
	// URL is where readers find the root, if it is published.
	URL string `json:"url,omitempty"`
}

// New returns a connection that writes and reads files below one directory.
func New(name string, config Config) *connector.Connection {
	files := readside.Reader(config)
	c := &connector.Connection{Name: name, Identity: connector.IdentityOf("files", realRoot(config.Root)), Check: files.Check}
	connector.AddWrite(c, "write", connector.Write[readside.Write]{
		Summary:   "Replace or create a file, atomically.",
		Traits:    task.Traits{Sets: true},
		Target:    func(args readside.Write) string { return args.Clean() },
		Send:      config.send,
		Canonical: tree.ByCleanPath(func(args *readside.Write) *readside.FilePath { return &args.FilePath }),
	}, files.VerifyWrite)
	connector.AddRead(c, "read", connector.Read[readside.FilePath]{
		Summary: "Read a text file.", Read: files.Read, Canonical: tree.ByCleanPath(func(args *readside.FilePath) *readside.FilePath { return args }),
	})
	tree.AddReads(c, files)
	return c
}

// realRoot is the same for every way to name a directory, as far as that can be told.
func realRoot(root string) string {
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	if linked, err := filepath.EvalSymlinks(root); err == nil {
		return linked
	}
	return root
}

func (c Config) send(ctx context.Context, request connector.Request[readside.Write]) task.Reply {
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
		return refusal(file.FilePath, err)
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
func stageFile(root *os.Root, staged string, file readside.Write) error {
	old, err := root.Lstat(file.Clean())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = root.MkdirAll(path.Dir(staged), 0o777)
	case err == nil && !old.Mode().IsRegular():
		err = evidence.Errorf(evidence.Invalid, "not_a_file", "%s is a directory, a symbolic link or a device", file.Path)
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

func refusal(file readside.FilePath, err error) task.Reply {
	reply := task.Reply{Class: task.ReplyRejected, Code: "io_error", Message: err.Error()}
	if known, ok := errors.AsType[*evidence.Error](readside.Classify(file, err)); ok {
		reply.Code, reply.Message, reply.Denied = known.Code, known.Message, known.Kind == evidence.Denied
	}
	return reply
}
