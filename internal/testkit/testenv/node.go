package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// NodePackage returns the directory of a package that npm has installed globally. If there is none, see Missing.
func NodePackage(t testing.TB, name, version string) string {
	t.Helper()
	root, err := exec.CommandContext(t.Context(), Tool(t, "npm", "install Node.js"), "root", "--global").Output()
	require.NoError(t, err)
	roots := []string{strings.TrimSpace(string(root))}
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) { // It may have a prefix of its own.
		roots = append(roots, filepath.Join(bin, "..", "lib", "node_modules"))
	}
	for _, root := range roots {
		dir := filepath.Join(root, filepath.FromSlash(name))
		if _, err := os.Stat(dir); err == nil {
			return dir
		}
	}
	Missing(t, name, "npm install --global "+name+"@"+version)
	return ""
}
