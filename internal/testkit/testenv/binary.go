package testenv

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

const module = "github.com/readback/readback"

var builds sync.Map // package directory → func() (string, error)

// Binary builds a main package and returns the program's path. The package is
// named by import path or from the module's root: "." is readback, "./worker" the worker.
//
// The path is the same for every test process of a checkout, so the go command
// links the program only when its sources have changed.
func Binary(t testing.TB, pkg string) string {
	t.Helper()
	dir := path.Join(".", strings.TrimPrefix(pkg, module))
	once, _ := builds.LoadOrStore(dir, sync.OnceValues(func() (string, error) { return build(dir) }))
	program, err := once.(func() (string, error))()
	require.NoError(t, err)
	return program
}

// Root returns the module's root directory.
func Root(t testing.TB) string {
	t.Helper()
	require.NoError(t, errRoot)
	return root
}

// The root is found at start-up, before any test can change directory.
var root, errRoot = findRoot()

func findRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("no go.mod above the test's directory")
		}
		dir = filepath.Dir(dir)
	}
}

// startEnv is the environment before any test has changed it: a test's own
// HOME would otherwise send the build to an empty cache.
var (
	startEnv           = os.Environ()
	cacheDir, errCache = os.UserCacheDir()
)

func build(dir string) (string, error) {
	if errRoot != nil {
		return "", errRoot
	}
	cache := cacheDir
	if errCache != nil {
		cache = os.TempDir()
	}
	checkout := sha256.Sum256([]byte(root))
	program := filepath.Join(cache, "readback-test", fmt.Sprintf("%x", checkout[:6]),
		strings.ReplaceAll(path.Join("readback", dir), "/", "-"))
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(program + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()

	// Without -buildvcs=false, every commit would link the program again.
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./"+dir)
	cmd.Dir, cmd.Env = root, slices.Clone(startEnv)
	if raceEnabled() {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0") // The race detector needs cgo; the program does not.
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build ./%s: %w\n%s", dir, err, out)
	}
	return program, touchSources()
}

func raceEnabled() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// touchSources opens the module's directories, which is how go test learns that
// a result depends on them. It would otherwise replay a pass for a changed program.
func touchSources() error {
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil && entry.IsDir() && name != root && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		}
		return err
	})
}
