// Worker runs Readback's workflows and activities against any Temporal server.
// It is `readback worker` without the embedded server, and so much smaller.
package main

import "github.com/readback/readback/worker/host"

func main() { host.Main() }
