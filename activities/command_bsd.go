//go:build unix && !linux

package activities

import "syscall"

// dieWithWorker needs Linux.
func dieWithWorker(*syscall.SysProcAttr) {}
