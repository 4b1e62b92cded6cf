package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/readback/readback/activities"
)

// connectors holds every type of connection.
var connectors = map[string]connector{
	"files": connectorOf(func(name string, s activities.FilesConfig) (*activities.Connection, error) {
		return activities.NewFiles(name, s), errors.Join(required("root", s.Root), webAddress("url", s.URL))
	}),
	"slack": connectorOf(func(name string, s activities.SlackConfig) (*activities.Connection, error) {
		return activities.NewSlack(name, s), errors.Join(required("token", s.Token), webAddress("url", s.URL))
	}),
	"stripe": connectorOf(func(name string, s activities.StripeConfig) (*activities.Connection, error) {
		return activities.NewStripe(name, s), errors.Join(required("api_key", s.APIKey), webAddress("url", s.URL))
	}),
	"postgres":   connectorOf(activities.NewPostgres),
	"http":       connectorOf(activities.NewHTTP),
	"salesforce": connectorOf(activities.NewSalesforce),
	"sqs":        connectorOf(activities.NewSQS),
	"commands":   connectorOf(activities.NewCommands),
	"mcp":        dialling(activities.NewMCP),
}

// wellKnown are the connections that need no file. Each exists once its variable is set.
var wellKnown = map[string]struct{ variable, settings string }{
	"file": {"READBACK_FILES_ROOT", `{type: files, root: "${READBACK_FILES_ROOT}"}`},
	"slack": {"SLACK_BOT_TOKEN", `{type: slack, token: "${SLACK_BOT_TOKEN}", url: "${SLACK_API_URL:-}",
  signing_secret: "${SLACK_SIGNING_SECRET:-}", app_token: "${SLACK_APP_TOKEN:-}"}`},
	"stripe": {"STRIPE_API_KEY", `{type: stripe, api_key: "${STRIPE_API_KEY}", url: "${STRIPE_API_URL:-}",
  read_api_key: "${STRIPE_READ_API_KEY:-}", webhook_secret: "${STRIPE_WEBHOOK_SECRET:-}"}`},
}

// resolvePaths makes the paths in a connection's settings relative to their file.
func resolvePaths(settings any, resolve func(string) string) {
	switch s := settings.(type) {
	case *activities.FilesConfig:
		s.Root = resolve(s.Root)
	case *activities.CommandsConfig:
		s.Root = resolve(s.Root)
	case *activities.MCPConfig:
		if s.Command != nil {
			s.Dir = resolve(cmp.Or(s.Dir, "."))
		}
	}
}

// ConnectionsOf returns the settings of the connections of one type, such as
// [activities.SlackConfig], by name.
func ConnectionsOf[S any](c Config) map[string]S {
	found := map[string]S{}
	for name, connection := range c.connections {
		if settings, ok := connection.settings.(*S); ok {
			found[name] = *settings
		}
	}
	return found
}

// connector is a constructor with the type of its settings hidden.
type connector struct {
	settings func() any
	build    func(ctx context.Context, name string, settings any) (*activities.Connection, error)
}

func connectorOf[S any](build func(string, S) (*activities.Connection, error)) connector {
	return dialling(func(_ context.Context, name string, s S) (*activities.Connection, error) { return build(name, s) })
}

// dialling is for a connector that must reach its system to learn its operations.
func dialling[S any](build func(context.Context, string, S) (*activities.Connection, error)) connector {
	return connector{
		settings: func() any { return new(S) },
		build: func(ctx context.Context, name string, settings any) (*activities.Connection, error) {
			return build(ctx, name, *settings.(*S))
		},
	}
}

func required(key, value string) error {
	if value == "" {
		return fmt.Errorf("%s is required", key)
	}
	return nil
}

func webAddress(key, value string) error {
	if u, err := url.Parse(value); value != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return fmt.Errorf("%s must be an http:// or https:// address", key)
	}
	return nil
}
