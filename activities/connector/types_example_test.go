package connector_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	"github.com/readback/readback/worker/settings"
)

type mirrorSettings struct {
	Region string `json:"region"`
}

// Settings can now hold a connection such as {type: mirror, region: eu}.
func init() {
	connector.Register("mirror", connector.Type[mirrorSettings]{
		Open: func(_ context.Context, name string, s mirrorSettings) (*connector.Connection, error) {
			c := &connector.Connection{Name: name}
			connector.AddRead(c, "region", connector.Read[struct{}]{Read: func(context.Context, struct{}) (evidence.Object, error) {
				return evidence.Object{State: task.ValueOf(s.Region)}, nil
			}})
			return c, connector.Required("region", s.Region)
		},
	})
}

func ExampleRegister() {
	loaded, err := settings.Load("testdata/readback.yaml", os.Getenv) // connections: {backup: {type: mirror, region: eu}}
	if err != nil {
		log.Fatal(err)
	}
	registry, closeAll, err := loaded.Registry(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = closeAll() }()
	found, err := registry.Read(context.Background(), "backup.region", task.Value{})
	fmt.Println(found.State, err)
	// Output: "eu" <nil>
}
