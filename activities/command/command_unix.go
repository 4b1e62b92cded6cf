//go:build unix

package command

import (
	"os/exec"
	"syscall"
)

// isolate gives cmd a process group, and returns the means to kill all of it.
func isolate(cmd *exec.Cmd) (killAll func() error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithWorker(cmd.SysProcAttr)
	return func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
