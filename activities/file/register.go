package file

import (
	"context"
	"errors"

	"github.com/readback/readback/activities/connector"
)

func init() {
	connector.Register("files", connector.Type[Config]{
		Open: func(_ context.Context, name string, c Config) (*connector.Connection, error) {
			return New(name, c), errors.Join(connector.Required("root", c.Root), connector.WebAddress("url", c.URL))
		},
		ResolvePaths: func(c *Config, resolve func(string) string) { c.Root = resolve(c.Root) },
		FromEnvironment: &connector.EnvironmentConnection{Name: "file", Variable: "READBACK_FILES_ROOT", Settings: map[string]string{
			"root": "${READBACK_FILES_ROOT}",
		}},
	})
}
