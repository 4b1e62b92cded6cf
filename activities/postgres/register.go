package postgres

import (
	"context"

	"github.com/readback/readback/activities/connector"
)

func init() {
	connector.Register("postgres", connector.Type[Config]{
		Open: func(_ context.Context, name string, c Config) (*connector.Connection, error) {
			return New(name, c)
		},
		Placeholders: map[string]string{"url": "postgres://unset.invalid/unset", "read_url": "postgres://unset.invalid/unset"},
	})
}
