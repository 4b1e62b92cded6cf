package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/readback/readback/activities/command"
	"github.com/readback/readback/activities/connector"
	fileconnector "github.com/readback/readback/activities/file"
	httpconnector "github.com/readback/readback/activities/http"
	mcpconnector "github.com/readback/readback/activities/mcp"
	postgresconnector "github.com/readback/readback/activities/postgres"
	salesforceconnector "github.com/readback/readback/activities/salesforce"
	slackconnector "github.com/readback/readback/activities/slack"
	sqsconnector "github.com/readback/readback/activities/sqs"
	stripeconnector "github.com/readback/readback/activities/stripe"
)

// connectors holds every type of connection.
var connectors = map[string]connectionType{
	"files": connectorOf(func(name string, s fileconnector.Config) (*connector.Connection, error) {
		return fileconnector.New(name, s), errors.Join(required("root", s.Root), webAddress("url", s.URL))
	}),
	"slack": connectorOf(func(name string, s slackconnector.Config) (*connector.Connection, error) {
		return slackconnector.New(name, s), errors.Join(required("token", s.Token), webAddress("url", s.URL))
	}),
	"stripe": connectorOf(func(name string, s stripeconnector.Config) (*connector.Connection, error) {
		return stripeconnector.New(name, s), errors.Join(required("api_key", s.APIKey), webAddress("url", s.URL))
	}),
	"postgres":   connectorOf(postgresconnector.New),
	"http":       connectorOf(httpconnector.New),
	"salesforce": connectorOf(salesforceconnector.New),
	"sqs":        connectorOf(sqsconnector.New),
	"commands":   connectorOf(command.New),
	"mcp":        dialling(mcpconnector.New),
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
	case *fileconnector.Config:
		s.Root = resolve(s.Root)
	case *command.Config:
		s.Root = resolve(s.Root)
	case *mcpconnector.Config:
		if s.Command != nil {
			s.Dir = resolve(cmp.Or(s.Dir, "."))
		}
	}
}

// ConnectionsOf returns the settings of the connections of one type, such as
// [slackconnector.Config], by name.
func ConnectionsOf[S any](c Config) map[string]S {
	found := map[string]S{}
	for name, connection := range c.connections {
		if settings, ok := connection.settings.(*S); ok {
			found[name] = *settings
		}
	}
	return found
}

// connectionType is a constructor with the type of its settings hidden.
type connectionType struct {
	settings func() any
	build    func(ctx context.Context, name string, settings any) (*connector.Connection, error)
}

func connectorOf[S any](build func(string, S) (*connector.Connection, error)) connectionType {
	return dialling(func(_ context.Context, name string, s S) (*connector.Connection, error) { return build(name, s) })
}

// dialling is for a connector that must reach its system to learn its operations.
func dialling[S any](build func(context.Context, string, S) (*connector.Connection, error)) connectionType {
	return connectionType{
		settings: func() any { return new(S) },
		build: func(ctx context.Context, name string, settings any) (*connector.Connection, error) {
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
