package activities

import (
	"context"
	"net/http"

	"github.com/readback/readback/activities/command"
	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/activities/engine"
	"github.com/readback/readback/activities/file"
	httpconnector "github.com/readback/readback/activities/http"
	"github.com/readback/readback/activities/mcp"
	"github.com/readback/readback/activities/postgres"
	"github.com/readback/readback/activities/salesforce"
	"github.com/readback/readback/activities/slack"
	"github.com/readback/readback/activities/sqs"
	"github.com/readback/readback/activities/stripe"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// These are the types under the names of the first release.
//
//nolint:revive // Each is documented where it is defined.
type (
	Command          = command.Command
	CommandsConfig   = command.Config
	Connection       = connector.Connection
	Effect           = connector.Effect
	Limits           = connector.Limits
	Lookup           = connector.Lookup
	Read[A any]      = connector.Read[A]
	Registry         = connector.Registry
	Request[A any]   = connector.Request[A]
	Write[A any]     = connector.Write[A]
	Activities       = engine.Activities
	Approver         = engine.Approver
	Breaker          = engine.Breaker
	Call             = engine.Call
	Limiter          = engine.Limiter
	Observer         = engine.Observer
	Options          = engine.Options
	Phase            = engine.Phase
	FilesConfig      = file.Config
	HTTPConfig       = httpconnector.Config
	HTTPOperation    = httpconnector.Operation
	HTTPPoll         = httpconnector.Poll
	MCPConfig        = mcp.Config
	MCPTool          = mcp.Declaration
	PostgresConfig   = postgres.Config
	SalesforceConfig = salesforce.Config
	SlackConfig      = slack.Config
	SQSConfig        = sqs.Config
	StripeConfig     = stripe.Config
)

// These are the constants under the names of the first release.
const (
	EffectCreate = connector.EffectCreate
	EffectRead   = connector.EffectRead
	EffectSet    = connector.EffectSet
	PhaseAudit   = engine.PhaseAudit
	PhaseRead    = engine.PhaseRead
	PhaseSend    = engine.PhaseSend
	PhaseVerify  = engine.PhaseVerify
)

// NewCommands is [command.New].
func NewCommands(name string, config CommandsConfig) (*Connection, error) {
	return command.New(name, config)
}

// AddGenericWrite is [connector.AddGenericWrite].
func AddGenericWrite[A any](c *Connection, name string, write Write[A], verify *task.Check) {
	connector.AddGenericWrite(c, name, write, verify)
}

// AddRead is [connector.AddRead].
func AddRead[A any](c *Connection, name string, read Read[A]) {
	connector.AddRead(c, name, read)
}

// AddWrite is [connector.AddWrite].
func AddWrite[A any](c *Connection, name string, write Write[A], verify evidence.Verifier[A]) {
	connector.AddWrite(c, name, write, verify)
}

// NewRegistry is [connector.NewRegistry].
func NewRegistry(connections ...*Connection) (*Registry, error) {
	return connector.NewRegistry(connections...)
}

// NewWriteClient is [connector.NewWriteClient].
func NewWriteClient() *http.Client {
	return connector.NewWriteClient()
}

// NoReply is [connector.NoReply].
func NoReply(err error) task.Reply {
	return connector.NoReply(err)
}

// New is [engine.New].
func New(options Options) (*Activities, error) {
	return engine.New(options)
}

// NewFiles is [file.New].
func NewFiles(name string, config FilesConfig) *Connection {
	return file.New(name, config)
}

// NewHTTP is [httpconnector.New].
func NewHTTP(name string, config HTTPConfig) (*Connection, error) {
	return httpconnector.New(name, config)
}

// NewMCP is [mcp.New].
func NewMCP(ctx context.Context, name string, config MCPConfig) (*Connection, error) {
	return mcp.New(ctx, name, config)
}

// NewPostgres is [postgres.New].
func NewPostgres(name string, config PostgresConfig) (*Connection, error) {
	return postgres.New(name, config)
}

// NewSalesforce is [salesforce.New].
func NewSalesforce(name string, config SalesforceConfig) (*Connection, error) {
	return salesforce.New(name, config)
}

// NewSlack is [slack.New].
func NewSlack(name string, config SlackConfig) *Connection {
	return slack.New(name, config)
}

// NewSQS is [sqs.New].
func NewSQS(name string, config SQSConfig) (*Connection, error) {
	return sqs.New(name, config)
}

// NewStripe is [stripe.New].
func NewStripe(name string, config StripeConfig) *Connection {
	return stripe.New(name, config)
}
