package file

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

const (
	// maxListedSize is the most JSON in which a snapshot lists its files. More is packed.
	maxListedSize = task.MaxArgsSize - 64<<10
	// maxPackedSize leaves room for a snapshot among the arguments of changes.
	maxPackedSize   = task.MaxObservedSize - 1<<20
	maxUnpackedSize = 64 << 20
)

// Tree holds the arguments of snapshot.
type Tree struct {
	Ignore         []string `json:"ignore,omitempty" jsonschema:"patterns of files and directories to leave out; .git always is"`
	IncludeIgnored bool     `json:"include_ignored,omitempty" jsonschema:"also watch the files that .gitignore leaves out"`
}

// Validate refuses a malformed pattern.
func (t Tree) Validate() error { return validPatterns("ignore", t.Ignore) }

// TreeSnapshot is the result of snapshot.
type TreeSnapshot struct {
	Tree
	// Files maps each path to a digest of its content and kind.
	Files map[string]string `json:"files,omitzero"`
	// Packed takes the place of Files in a large tree. It is their JSON, as gzip in base64.
	Packed string `json:"packed,omitempty"`
	// Gitignore holds the rules of each .gitignore as they were. Changes goes by
	// these alone, so that no later rule can hide a file.
	Gitignore map[string][]string `json:"gitignore,omitempty"`
}

func pack(files task.Value) string {
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, _ = io.WriteString(zip, files.String()) // A buffer takes everything.
	_ = zip.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

func (s TreeSnapshot) unpack() (files map[string]string, err error) {
	if s.Files != nil {
		return s.Files, nil
	}
	zip, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(s.Packed)))
	var text []byte
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(zip, maxUnpackedSize))
	}
	if err != nil || json.Unmarshal(text, &files) != nil || files == nil {
		return nil, evidence.Errorf(evidence.Invalid, string(task.CodeInvalidArguments), "since: it is not what a snapshot observed")
	}
	return files, nil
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
	w := walker{ignore: tree.Ignore, gitignore: map[string][]string{}, learns: !tree.IncludeIgnored}
	if err := f.walk(ctx, &w); err != nil {
		return evidence.Object{}, err
	}
	snapshot, files := TreeSnapshot{Tree: tree, Files: w.files, Gitignore: w.gitignore}, task.ValueOf(w.files)
	if files.Size() > maxListedSize {
		snapshot.Files, snapshot.Packed = nil, pack(files)
	}
	if files.Size() > maxUnpackedSize || len(snapshot.Packed) > maxPackedSize {
		return evidence.Object{}, treeTooLarge("the names and digests of %d files do not fit in a snapshot", len(w.files))
	}
	return treeObject(files, task.ValueOf(snapshot)), nil
}

func treeObject(files, state task.Value) evidence.Object {
	digest := files.Digest()
	return evidence.Object{Ref: "tree:" + digest[:12], Version: digest, State: state}
}

// Changes is the read changes. It is ok when every expected pattern matches a
// file that was added, modified or removed, and no other file was.
func (f Reader) Changes(ctx context.Context, c TreeChanges) (evidence.Object, error) {
	then, err := c.Since.unpack()
	if err != nil {
		return evidence.Object{}, err
	}
	w := walker{ignore: c.Since.Ignore, gitignore: c.Since.Gitignore}
	if err := f.walk(ctx, &w); err != nil {
		return evidence.Object{}, err
	}
	now := w.files
	lists := map[string][]string{"added": {}, "modified": {}, "removed": {}, "missing": {}, "unexpected": {}}
	add := func(list, path string) { lists[list] = append(lists[list], path) }
	paths := maps.Clone(now)
	maps.Copy(paths, then)
	var changed []string
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		switch before, after := then[path], now[path]; {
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
	return treeObject(task.ValueOf(now), task.ValueOf(state)), nil
}
