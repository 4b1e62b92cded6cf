package pgtest

import (
	"os"
	"os/exec"
	"testing"
)

type owner struct{}

func handOver(t testing.TB, dir string) owner {
	_ = os.Remove(dir)
	t.Skip("the PostgreSQL tests need a Unix shell")
	return owner{}
}

func (owner) apply(*exec.Cmd) {}
