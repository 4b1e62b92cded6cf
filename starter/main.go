// Starter has the commands that need only a Temporal address: it starts tasks,
// follows them and answers them. The readback binary has these and the rest.
package main

import (
	"github.com/readback/readback/starter/audit"
	"github.com/readback/readback/starter/cli"
)

func main() { cli.Main(cli.NewRoot(audit.Command())) }
