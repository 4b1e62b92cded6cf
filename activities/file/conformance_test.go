package file_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/readback/readback/activities/conformance"
	"github.com/readback/readback/internal/testkit/bench"
)

func TestFilesConform(t *testing.T) {
	b, root := newFileBench(t)
	conformance.Run(t, conformance.Suite{Connection: b.Connection, Fixtures: map[string]conformance.Fixture{
		"write": func(_ *testing.T, text string) conformance.Case {
			path := rand.Text() + "/nested/file"
			return conformance.Case{
				Args: bench.Args{"path": path, "content": text}, Other: bench.Args{"path": path, "content": text + "\n"},
				Effects: func() int {
					if content, err := os.ReadFile(filepath.Join(root, path)); err != nil || string(content) != text {
						return 0
					}
					return 1
				},
			}
		},
	}})
}
