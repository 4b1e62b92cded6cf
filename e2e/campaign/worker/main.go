// Worker is the fault campaign's worker: Readback's own, with two sabotaged
// connections added. With the argument "plain" it runs the workflow that
// Readback is compared with instead.
package main

import (
	"log"
	"os"
	"slices"

	"github.com/readback/readback/worker/host"
)

func main() {
	if slices.Equal(os.Args[1:], []string{"plain"}) {
		if err := runPlain(); err != nil {
			log.Fatal(err)
		}
		return
	}
	connections, err := sabotaged()
	if err != nil {
		log.Fatal(err)
	}
	host.Main(connections...)
}
