package audit_test

import (
	"context"
	"fmt"
	"os"

	"github.com/readback/readback/starter/audit"
	"github.com/readback/readback/starter/cli"
)

func ExampleCommand() {
	root := cli.NewRoot(audit.Command())
	root.SetArgs([]string{"audit", "--since", "a week"})
	root.SetErr(os.Stdout)
	fmt.Println("exit code", cli.Execute(context.Background(), root))
	// Output:
	// readback: --since: "a week" is not a duration from 0s to 3650d; write it like 90s, 4h or 7d
	// exit code 2
}
