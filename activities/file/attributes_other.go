//go:build !linux && !darwin

package file

import "os"

// passOn reports false: only writing in place keeps a file's access lists, streams and links here.
func passOn(_, _ *os.File) bool { return false }
