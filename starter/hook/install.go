package hook

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/readback/readback/internal/shell"
	"github.com/readback/readback/internal/terminal"
	"github.com/readback/readback/starter/cli"
)

// agent is where one program keeps its hooks, and what it calls them.
type agent struct {
	names                  []string
	file                   string
	promptEvent, stopEvent string
	// timeout is ten minutes, in the program's own unit.
	timeout int
	advice  string
}

var agents = []agent{
	{names: []string{"claude", "claude-code"}, file: ".claude/settings.json", promptEvent: "UserPromptSubmit", stopEvent: "Stop", timeout: 600},
	{
		names: []string{"codex"}, file: ".codex/hooks.json", promptEvent: "UserPromptSubmit", stopEvent: "Stop", timeout: 600,
		advice: "Codex skips a hook until you trust it: start codex here, and use /hooks.",
	},
	{names: []string{"gemini", "gemini-cli"}, file: ".gemini/settings.json", promptEvent: "BeforeAgent", stopEvent: "AfterAgent", timeout: 600_000},
}

// installation is what install prints with --json.
type installation struct {
	File    string `json:"file"`
	Command string `json:"command"`
	Changed bool   `json:"changed"`
}

func installCommand(taskFile *string) *cobra.Command {
	return &cobra.Command{
		Use:   "install AGENT",
		Short: "Add the hooks to this project's settings for claude, codex or gemini",
		Long: `Add two hooks to the agent's settings in this directory, and keep all else in them.
The hooks get the flags that say which task and which server, as given here.`,
		ValidArgs: []string{"claude", "codex", "gemini"},
		RunE: func(cmd *cobra.Command, args []string) error {
			i := slices.IndexFunc(agents, func(a agent) bool { return len(args) == 1 && slices.Contains(a.names, args[0]) })
			if i < 0 {
				return errors.New("install needs one agent: claude, codex or gemini")
			}
			if *taskFile == "-" {
				return errors.New("--task needs a file, since a hook's standard input holds its event")
			}
			if _, err := cli.ReadOutsideTask(cmd, *taskFile, nil); err != nil {
				return fmt.Errorf("--task %s: %w", *taskFile, err)
			}
			command, err := hookCommand(*taskFile, cli.ServerFlags(cmd))
			if err != nil {
				return err
			}
			done := installation{File: agents[i].file, Command: command}
			if done.Changed, err = install(agents[i], command); err != nil {
				return fmt.Errorf("%s was left as it is: %w", done.File, err)
			}
			if cli.JSON(cmd) {
				return cli.PrintJSON(cmd, done)
			}
			when := "already"
			if done.Changed {
				when = "now"
			}
			stdout := terminal.NewPrinter(cmd.OutOrStdout())
			stdout.Printf("%s %s runs `%s` at each prompt and each stop.", done.File, when, command)
			if agents[i].advice != "" {
				stdout.Printf("%s", agents[i].advice)
			}
			return stdout.Err()
		},
	}
}

// hookCommand names this program without a path where it can, since a team shares the settings.
func hookCommand(taskFile string, flags []string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	if found, err := exec.LookPath("readback"); err == nil && sameFile(found, program) {
		program = "readback"
	}
	words := append([]string{filepath.ToSlash(program), "hook", "--task", filepath.ToSlash(taskFile)}, flags...)
	for i, word := range words {
		words[i] = shell.Quote(word)
	}
	return strings.Join(words, " "), nil
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func install(a agent, command string) (changed bool, err error) {
	path, mode := a.file, fs.FileMode(0o644)
	var before []byte
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		// People link their settings to a repository of them, and the link must stay.
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return false, err
		}
		info, err := os.Stat(path)
		if err != nil {
			return false, err
		}
		if mode = info.Mode(); !mode.IsRegular() || info.Size() > maxSettings {
			return false, fmt.Errorf("it is not a file of up to %d MiB", maxSettings>>20)
		}
		if before, err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	after, err := withHooks(before, a, command)
	if err != nil || bytes.Equal(before, after) {
		return false, err
	}
	return true, replaceFile(path, after, mode)
}
