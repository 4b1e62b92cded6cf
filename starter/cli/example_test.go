package cli_test

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/readback/readback/starter/cli"
)

// A program can add commands of its own, which share the global flags.
func ExampleNewRoot() {
	root := cli.NewRoot(&cobra.Command{
		Use: "queue",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cli.PrintJSON(cmd, cli.Options(cmd).TaskQueue)
		},
	})
	root.SetArgs([]string{"queue", "--task-queue", "payments"})
	fmt.Println("exit code", cli.Execute(context.Background(), root))
	// Output:
	// "payments"
	// exit code 0
}
