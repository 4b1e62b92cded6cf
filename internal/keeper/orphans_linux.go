package keeper

import (
	"os"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// adoptOrphans makes a process that has left the group a child of the keeper once its parent has gone.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// killOrphans goes on until none is left, since each passes its own children on.
func killOrphans() {
	for killed := true; killed; {
		killed = false
		all, _ := procfs.AllProcs() // Without /proc, killing the group is all that can be done.
		for _, process := range all {
			if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() && unix.Kill(process.PID, unix.SIGKILL) == nil {
				_, _ = unix.Wait4(process.PID, nil, 0, nil)
				killed = true
			}
		}
	}
}
