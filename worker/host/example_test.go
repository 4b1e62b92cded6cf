package host_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/worker/config"
	"github.com/readback/readback/worker/host"
)

// A service can run a worker inside its own process, and start tasks on it.
func ExampleStart() {
	ctx := context.Background()
	settings, err := config.Load("", os.Getenv)
	if err != nil {
		log.Fatal(err)
	}
	temporal, err := client.Options{}.Settings()
	if err != nil {
		log.Fatal(err)
	}
	worker, err := host.Start(ctx, host.Options{Config: settings, Temporal: temporal})
	if err != nil {
		log.Fatal(err)
	}
	defer worker.Stop()

	tasks := client.New(worker.Client(), client.Options{Namespace: temporal.Namespace})
	record, err := tasks.Status(ctx, "refund-1042")
	fmt.Println(record.Status, err)
}
