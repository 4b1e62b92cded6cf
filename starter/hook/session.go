package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/readback/readback/starter/cli"
	"github.com/readback/readback/task"
)

// session is what the hooks of one conversation remember between their runs.
type session struct {
	// Task is as it was at the first prompt, with the ID of the current round.
	// It is zero until that task has reached its agent.
	Task task.Task `json:"task"`
	// Series is what the ID of each round starts with. A task with an ID of its own has one round.
	Series string `json:"series,omitempty"`
	Round  int    `json:"round"`
	// Settings is the [cli.SettingsDigest] at the first prompt. The settings say what a check's command is.
	Settings string `json:"settings,omitempty"`

	key string
}

func (s *session) begun() bool  { return s.Round > 0 }
func (s *session) path() string { return filepath.Join(cli.DataDir, "hooks", s.key+".json") }

// findSession also moves to the project's root, since a hook starts wherever the
// agent has gone. The session's own file comes first: the agent may have made or
// removed a task file.
func findSession(id, taskFile string) (*session, error) {
	s := &session{key: task.ValueOf(id).Digest()[:12]}
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if err := os.Chdir(cmp.Or(nearest(here, s.path()), nearest(here, taskFile), here)); err != nil {
		return nil, err
	}
	encoded, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err == nil {
		err = json.Unmarshal(encoded, s)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", s.path(), err)
	}
	return s, nil
}

// nearest returns dir or the closest directory above it that holds name, or "".
func nearest(dir, name string) string {
	for ; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// advance moves on to the next round's task.
func (s *session) advance() {
	if s.Round++; s.Series != "" {
		s.Task.ID = fmt.Sprintf("%s-%d", s.Series, s.Round)
	}
}

func (s *session) save() error {
	encoded, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return replaceFile(s.path(), encoded, 0o600)
}

// replaceFile never leaves half a file.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	staged, err := os.CreateTemp(filepath.Dir(path), ".readback-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(staged.Name()) }()
	_, err = staged.Write(content)
	if err := errors.Join(err, staged.Chmod(mode), staged.Close()); err != nil {
		return err
	}
	return os.Rename(staged.Name(), path)
}
