package command

import (
	"context"

	"github.com/readback/readback/activities/connector"
)

func init() {
	connector.Register("commands", connector.Type[Config]{
		Open: func(_ context.Context, name string, c Config) (*connector.Connection, error) {
			return New(name, c)
		},
		ResolvePaths: func(c *Config, resolve func(string) string) { c.Root = resolve(c.Root) },
	})
}
