//go:build unix && !linux

package command

import "syscall"

// dieWithWorker needs Linux.
func dieWithWorker(*syscall.SysProcAttr) {}
