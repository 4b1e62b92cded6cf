package conformance_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/readback/readback/activities/conformance"
	fileconnector "github.com/readback/readback/activities/file"
)

// TestFiles is a whole conformance test, here of the built-in files connector.
func TestFiles(t *testing.T) {
	root := t.TempDir()
	conformance.Run(t, conformance.Suite{
		Connection: fileconnector.New("file", fileconnector.Config{Root: root}),
		Fixtures: map[string]conformance.Fixture{"write": func(_ *testing.T, text string) conformance.Case {
			path := rand.Text()
			return conformance.Case{
				Args:  map[string]string{"path": path, "content": text},
				Other: map[string]string{"path": path, "content": "something else"},
				Effects: func() int {
					if content, err := os.ReadFile(filepath.Join(root, path)); err != nil || string(content) != text {
						return 0
					}
					return 1
				},
			}
		}},
	})
}
