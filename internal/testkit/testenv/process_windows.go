package testenv

// Freeze skips the test: Windows has no SIGSTOP.
func (p *Process) Freeze() { p.t.Skip("Windows cannot freeze a process") }

// Thaw skips the test: Windows has no SIGCONT.
func (p *Process) Thaw() { p.t.Skip("Windows cannot thaw a process") }
