package activities_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/readback/readback/activities/conformance"
)

func TestFilesConform(t *testing.T) {
	b, root := newFileBench(t)
	conformance.Run(t, conformance.Suite{Connection: b.connection, Fixtures: map[string]conformance.Fixture{
		"write": func(_ *testing.T, text string) conformance.Case {
			path := rand.Text() + "/nested/file"
			return conformance.Case{
				Args: vendorArgs{"path": path, "content": text}, Other: vendorArgs{"path": path, "content": text + "\n"},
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
