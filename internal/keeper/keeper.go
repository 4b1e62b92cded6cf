// Package keeper runs a program so that none of its processes outlives it, or the caller.
//
// The program runs below a keeper, which is a second copy of this executable.
// The keeper ends every process below it when the program exits, and when its
// own standard input closes, as it does even if the caller is killed.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const (
	// grace is how long a program that is asked to stop may take.
	grace = 3 * time.Second
	// cannotStart is a shell's exit code for the same.
	cannotStart = 127
)

// Program is what to run.
type Program struct {
	Args  []string `json:"args"`
	Stdin string   `json:"stdin"`
	// Env is the whole environment, of the keeper too.
	Env            []string  `json:"-"`
	Stdout, Stderr io.Writer `json:"-"`
}

// Run returns a program's exit code, which for a signal is 128 plus its number.
// Ending ctx stops the program. keeperArgs must make this executable call [Keep].
func Run(ctx context.Context, keeperArgs []string, program Program) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, self, keeperArgs...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, program.Env...), program.Stdout, program.Stderr
	detach(cmd)
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	cmd.Cancel, cmd.WaitDelay = lifeline.Close, 10*grace
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	_ = json.NewEncoder(lifeline).Encode(program) // If the keeper has gone, its exit code says why.
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return 0, err
	}
	return exitCode(cmd.ProcessState), nil
}

// Keep is the keeper's whole life. It returns the code to exit with.
func Keep() int {
	code, err := keep()
	if err != nil {
		fmt.Fprintln(os.Stderr, "readback:", err)
		return cannotStart
	}
	return code
}

func keep() (int, error) {
	var program Program
	if err := json.NewDecoder(os.Stdin).Decode(&program); err != nil || len(program.Args) == 0 {
		return 0, errors.New("this command is only for readback's own use")
	}
	if err := adoptOrphans(); err != nil {
		return 0, fmt.Errorf("cannot keep track of the processes of %s: %w", program.Args[0], err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()

	cmd := exec.CommandContext(ctx, program.Args[0], program.Args[1:]...) //nolint:gosec // The user named it.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(program.Stdin), os.Stdout, os.Stderr
	cmd.WaitDelay = grace
	killGroup := group(cmd)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	err := cmd.Wait()
	killGroup()
	killOrphans()
	if cmd.ProcessState == nil {
		return 0, err
	}
	return exitCode(cmd.ProcessState), nil
}
