package slack

import (
	"context"
	"errors"

	"github.com/readback/readback/activities/connector"
)

func init() {
	connector.Register("slack", connector.Type[Config]{
		Open: func(_ context.Context, name string, c Config) (*connector.Connection, error) {
			return New(name, c), errors.Join(connector.Required("token", c.Token), connector.WebAddress("url", c.URL))
		},
		FromEnvironment: &connector.EnvironmentConnection{Name: "slack", Variable: "SLACK_BOT_TOKEN", Settings: map[string]string{ //nolint:gosec // These are names, not secrets.
			"token": "${SLACK_BOT_TOKEN}", "url": "${SLACK_API_URL:-}",
			"signing_secret": "${SLACK_SIGNING_SECRET:-}", "app_token": "${SLACK_APP_TOKEN:-}",
		}},
	})
}
