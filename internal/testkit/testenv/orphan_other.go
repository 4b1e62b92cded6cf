//go:build !linux

package testenv

import "os/exec"

// dieWithParent has no equivalent here: only the test's cleanup ends the child.
func dieWithParent(*exec.Cmd) {}
