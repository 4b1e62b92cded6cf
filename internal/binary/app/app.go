// Package app puts every command into the readback binary, and has the two that
// embed a Temporal server: dev and demo.
package app

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/readback/readback/starter/audit"
	"github.com/readback/readback/starter/cli"
	"github.com/readback/readback/starter/mcpserver"
	"github.com/readback/readback/task"
	"github.com/readback/readback/worker/commands"
	"github.com/readback/readback/worker/config"
)

// NewRoot returns the readback command.
func NewRoot() *cobra.Command {
	more := append([]*cobra.Command{demoCommand(), devCommand(), mcpserver.Command(catalog), audit.Command()}, commands.Commands()...)
	for _, cmd := range more {
		switch cmd.Name() {
		case "validate", "operations", "schema", "audit":
			cmd.GroupID = cli.GroupTasks
		default:
			cmd.GroupID = cli.GroupServe
		}
	}
	return cli.NewRoot(more...)
}

// catalog lists a worker's operations without needing its secrets.
func catalog(ctx context.Context, path string) (task.Catalog, func() error, error) {
	settings, err := config.LoadOffline(path, os.Getenv)
	if err != nil {
		return nil, nil, err
	}
	return settings.Registry(ctx)
}
