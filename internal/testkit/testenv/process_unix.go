//go:build unix

package testenv

import "syscall"

// Freeze sends SIGSTOP.
func (p *Process) Freeze() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
}

// Thaw sends SIGCONT.
func (p *Process) Thaw() {
	p.t.Helper()
	p.Signal(syscall.SIGCONT)
}
