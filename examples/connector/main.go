// Command gittags is a Temporal worker with Readback embedded in it. Its tasks can
// tag a commit, through the connector in git.go, and write files.
package main

import (
	"cmp"
	"context"
	"log"
	"os"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"

	_ "github.com/readback/readback/activities/file" // type: files
	"github.com/readback/readback/task"
	"github.com/readback/readback/worker/embedded"
	"github.com/readback/readback/worker/settings"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	loaded, err := settings.Load("", os.Getenv)
	if err != nil {
		return err
	}
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return err
	}
	temporal, err := client.Dial(options)
	if err != nil {
		return err
	}
	defer temporal.Close()

	engine, err := embedded.Open(context.Background(), temporal, embedded.Options{Settings: loaded, Temporal: options})
	if err != nil {
		return err
	}
	defer func() { _ = engine.Close() }()

	queue := cmp.Or(os.Getenv("READBACK_TASK_QUEUE"), task.DefaultQueue)
	w := worker.New(temporal, queue, engine.WorkerOptions(worker.Options{}))
	engine.Register(w) // Register your own workflows and activities beside it.
	return w.Run(worker.InterruptCh())
}
