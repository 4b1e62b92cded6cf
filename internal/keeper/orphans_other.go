//go:build unix && !linux

package keeper

// Here a process that has left the group cannot be found again.

func adoptOrphans() error { return nil }
func killOrphans()        {}
