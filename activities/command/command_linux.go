package command

import "syscall"

// dieWithWorker covers a worker that is killed, and so cannot enforce the deadline.
func dieWithWorker(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }
