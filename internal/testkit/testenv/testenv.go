// Package testenv gives tests real things to run against: a Temporal server,
// this module's binaries, outside tools and child processes.
//
// It does not link the Temporal server, so a test that imports it stays quick to build.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience bounds every wait. It is long because a starved machine must not fail a test.
const Patience = 3 * time.Minute

// Tool returns the path of a program on PATH. If there is none, see Missing.
func Tool(t testing.TB, name, howToInstall string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name, howToInstall)
	}
	return path
}

// Missing ends a test that lacks something: it fails when CI=true and skips otherwise.
func Missing(t testing.TB, what, howToInstall string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is required in CI: %s", what, howToInstall)
	}
	t.Skipf("%s is not installed: %s", what, howToInstall)
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()

	// Closing the accepted end first leaves the port in TIME_WAIT. A listener may
	// still take it, but the kernel will not hand it to another test for a while.
	dialed, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer func() { _ = dialed.Close() }()
	accepted, err := listener.Accept()
	require.NoError(t, err)
	require.NoError(t, accepted.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

// Await calls try until it returns nil, and fails the test with its last error after Patience.
func Await(t testing.TB, what string, try func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}
