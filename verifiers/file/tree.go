package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// maxSnapshotSize leaves room for a snapshot among the arguments of changes.
const maxSnapshotSize = task.MaxArgsSize - 64<<10

// Tree holds the arguments of snapshot.
type Tree struct {
	Ignore []string `json:"ignore,omitempty" jsonschema:"patterns of files and directories to leave out; .git always is"`
}

// Validate refuses a malformed pattern.
func (t Tree) Validate() error { return validPatterns("ignore", t.Ignore) }

// TreeSnapshot is the result of snapshot.
type TreeSnapshot struct {
	Tree
	// Files maps each path to a digest of its content and kind.
	Files map[string]string `json:"files"`
}

// TreeChanges holds the arguments of changes.
type TreeChanges struct {
	Since    TreeSnapshot `json:"since" jsonschema:"what an earlier snapshot step observed"`
	Expected []string     `json:"expected,omitempty" jsonschema:"patterns that must each match a changed file"`
	Allowed  []string     `json:"allowed,omitempty" jsonschema:"patterns of other files that may change"`
}

// Validate refuses a malformed pattern.
func (c TreeChanges) Validate() error {
	return errors.Join(c.Since.Validate(), validPatterns("expected", c.Expected), validPatterns("allowed", c.Allowed))
}

func validPatterns(field string, patterns []string) error {
	for _, pattern := range patterns {
		if !doublestar.ValidatePattern(pattern) || !fs.ValidPath(pattern) {
			return fmt.Errorf("%s: %q is not a pattern like docs/**/*.md, relative to the root and with no ./ or final /", field, pattern)
		}
	}
	return nil
}

func matchesAny(patterns []string, path string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return pattern == path || doublestar.MatchUnvalidated(pattern, path) })
}

// Snapshot is the read snapshot.
func (f Reader) Snapshot(ctx context.Context, tree Tree) (evidence.Object, error) {
	files, err := f.walk(ctx, tree)
	if err != nil {
		return evidence.Object{}, err
	}
	return treeObject(files, task.ValueOf(TreeSnapshot{Tree: tree, Files: files})), nil
}

func treeObject(files map[string]string, state task.Value) evidence.Object {
	digest := task.ValueOf(files).Digest()
	return evidence.Object{Ref: "tree:" + digest[:12], Version: digest, State: state}
}

// Changes is the read changes. It is ok when every expected pattern matches a
// file that was added, modified or removed, and no other file was.
func (f Reader) Changes(ctx context.Context, c TreeChanges) (evidence.Object, error) {
	now, err := f.walk(ctx, c.Since.Tree)
	if err != nil {
		return evidence.Object{}, err
	}
	lists := map[string][]string{"added": {}, "modified": {}, "removed": {}, "missing": {}, "unexpected": {}}
	add := func(list, path string) { lists[list] = append(lists[list], path) }
	paths := maps.Clone(now)
	maps.Copy(paths, c.Since.Files)
	var changed []string
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		switch before, after := c.Since.Files[path], now[path]; {
		case before == after:
			continue
		case before == "":
			add("added", path)
		case after == "":
			add("removed", path)
		default:
			add("modified", path)
		}
		changed = append(changed, path)
		if !matchesAny(c.Expected, path) && !matchesAny(c.Allowed, path) {
			add("unexpected", path)
		}
	}
	for _, pattern := range c.Expected {
		if !slices.ContainsFunc(changed, func(path string) bool { return matchesAny([]string{pattern}, path) }) {
			add("missing", pattern)
		}
	}
	state := map[string]task.Value{"ok": task.ValueOf(len(lists["missing"])+len(lists["unexpected"]) == 0)}
	for name, list := range lists {
		state[name] = task.ValueOf(list)
	}
	return treeObject(now, task.ValueOf(state)), nil
}

// walk digests every file, or fails: a file that was skipped could have changed.
func (f Reader) walk(ctx context.Context, tree Tree) (map[string]string, error) {
	root, err := f.openRoot()
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	files, size := map[string]string{}, 0
	err = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		switch ignored := err == nil && path != "." && (entry.Name() == ".git" || matchesAny(tree.Ignore, path)); {
		case ignored && entry.IsDir():
			return fs.SkipDir
		case ignored:
			return nil
		case err == nil && !utf8.ValidString(path):
			return evidence.Errorf(evidence.Invalid, "bad_path", "the name %q is not UTF-8; rename or ignore it", path)
		case err == nil && !entry.IsDir():
			files[path], err = digestEntry(ctx, root, path, entry)
			size += task.ValueOf(path).Size() + len(files[path]) + len(`:"",`)
		}
		if errors.Is(err, fs.ErrPermission) {
			return Classify(FilePath{Path: path}, err)
		} else if size > maxSnapshotSize {
			return evidence.Errorf(evidence.Invalid, string(task.CodeTooLarge), "the names and digests of the first %d files fill the %d KiB of a snapshot; ignore more", len(files), maxSnapshotSize>>10)
		}
		return err
	})
	return files, err
}

// digestEntry covers a file's content and whether it is executable, or where a
// link points. It follows no link and opens no device.
func digestEntry(ctx context.Context, root *os.Root, path string, entry fs.DirEntry) (string, error) {
	info, err := entry.Info()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, uint32(info.Mode()&(fs.ModeType|0o100)))
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := root.Readlink(path)
		if err != nil {
			return "", err
		}
		_, _ = io.WriteString(hash, target)
	case info.Mode().IsRegular():
		file, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return "", err
		}
		defer func() { _ = file.Close() }()
		// Closing the file ends the copy of a huge one.
		defer context.AfterFunc(ctx, func() { _ = file.Close() })()
		if _, err := io.Copy(hash, file); err != nil {
			return "", errors.Join(ctx.Err(), err)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16]), ctx.Err()
}
