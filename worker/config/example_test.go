package config_test

import (
	"context"
	"fmt"
	"log"

	"github.com/readback/readback/worker/config"
)

func ExampleLoad() {
	environment := map[string]string{"READBACK_FILES_ROOT": "reports"} // A worker passes os.Getenv.
	settings, err := config.Load("", func(name string) string { return environment[name] })
	if err != nil {
		log.Fatal(err)
	}
	registry, closeAll, err := settings.Registry(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = closeAll() }()

	_, found := registry.Operation("file.write")
	fmt.Println(found)
	fmt.Println(registry.Unconfigured("slack"))
	// Output:
	// true
	// set SLACK_BOT_TOKEN for the worker
}
