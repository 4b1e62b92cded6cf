package sqs

import (
	"context"

	"github.com/readback/readback/activities/connector"
)

func init() {
	connector.Register("sqs", connector.Type[Config]{
		Open: func(_ context.Context, name string, c Config) (*connector.Connection, error) {
			return New(name, c)
		},
		Placeholders: map[string]string{
			"queue_url": "https://sqs.us-east-1.amazonaws.com/000000000000/unset", "endpoint": "https://unset.invalid",
		},
	})
}
