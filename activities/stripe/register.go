package stripe

import (
	"context"
	"errors"

	"github.com/readback/readback/activities/connector"
	readside "github.com/readback/readback/verifiers/stripe"
)

func init() {
	connector.Register("stripe", connector.Type[Config]{
		Open: func(_ context.Context, name string, c Config) (*connector.Connection, error) {
			var account readside.Connected
			if c.Account != "" {
				account.Account = &c.Account
			}
			return New(name, c), errors.Join(account.CheckAccount(), connector.Required("api_key", c.APIKey), connector.WebAddress("url", c.URL))
		},
		FromEnvironment: &connector.EnvironmentConnection{Name: "stripe", Variable: "STRIPE_API_KEY", Settings: map[string]string{ //nolint:gosec // These are names, not secrets.
			"api_key": "${STRIPE_API_KEY}", "url": "${STRIPE_API_URL:-}",
			"read_api_key": "${STRIPE_READ_API_KEY:-}", "webhook_secret": "${STRIPE_WEBHOOK_SECRET:-}",
		}},
	})
}
