package verifiers

import (
	"context"
	"net/http"
	"net/url"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stripe/stripe-go/v76"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	"github.com/readback/readback/verifiers/file"
	httpreads "github.com/readback/readback/verifiers/http"
	mcpreads "github.com/readback/readback/verifiers/mcp"
	"github.com/readback/readback/verifiers/postgres"
	"github.com/readback/readback/verifiers/salesforce"
	"github.com/readback/readback/verifiers/slack"
	stripereads "github.com/readback/readback/verifiers/stripe"
	"github.com/readback/readback/verifiers/web"
)

// These are the types under the names of the first release.
//
//nolint:revive // Each is documented where it is defined.
type (
	Error              = evidence.Error
	ErrorKind          = evidence.ErrorKind
	Object             = evidence.Object
	Observation        = evidence.Observation
	Reader[A any]      = evidence.Reader[A]
	Verifier[A any]    = evidence.Verifier[A]
	Write[A any]       = evidence.Write[A]
	FilePath           = file.FilePath
	FileWrite          = file.Write
	Files              = file.Reader
	Tree               = file.Tree
	TreeChanges        = file.TreeChanges
	TreeSections       = file.TreeSections
	TreeSnapshot       = file.TreeSnapshot
	HTTP               = httpreads.Reader
	HTTPGet            = httpreads.Get
	HTTPPages          = httpreads.Pages
	MCPResult          = mcpreads.Result
	PostgresKey        = postgres.PostgresKey
	PostgresPlan       = postgres.Plan
	PostgresQuerier    = postgres.Querier
	PostgresQuery      = postgres.Query
	PostgresRow        = postgres.Row
	PostgresStatement  = postgres.PostgresStatement
	Salesforce         = salesforce.Reader
	SalesforceLogin    = salesforce.Login
	SalesforceQuery    = salesforce.Query
	SalesforceRecord   = salesforce.Record
	SalesforceUpdate   = salesforce.Update
	SalesforceUpsert   = salesforce.Upsert
	Slack              = slack.Reader
	SlackAnswered      = slack.Answered
	SlackAsk           = slack.Ask
	SlackButton        = slack.Button
	SlackChannel       = slack.Channel
	SlackDraft         = slack.Draft
	SlackMessageID     = slack.MessageID
	SlackPost          = slack.Post
	SlackQuery         = slack.Query
	SlackReceipt       = slack.Receipt
	Stripe             = stripereads.Reader
	StripeCharge       = stripereads.Charge
	StripeID           = stripereads.ID
	StripePaymentQuery = stripereads.PaymentQuery
	StripeRefund       = stripereads.Refund
	StripeRefundQuery  = stripereads.RefundQuery
	StripeSum          = stripereads.StripeSum
	HTTPAddress        = web.HTTPAddress
	HTTPReply          = web.Reply
)

// These are the constants under the names of the first release.
const (
	Denied         = evidence.Denied
	Invalid        = evidence.Invalid
	NotFound       = evidence.NotFound
	Throttled      = evidence.Throttled
	StripeKeyField = stripereads.KeyField
)

// Compare is [evidence.Compare].
func Compare(seen Observation, err error) task.Finding {
	return evidence.Compare(seen, err)
}

// Diff is [evidence.Diff].
func Diff(expected, observed task.Value) []task.Difference {
	return evidence.Diff(expected, observed)
}

// Errorf is [evidence.Errorf].
func Errorf(kind ErrorKind, code, format string, args ...any) *Error {
	return evidence.Errorf(kind, code, format, args...)
}

// Unreadable is [evidence.Unreadable].
func Unreadable(err error) task.Finding {
	return evidence.Unreadable(err)
}

// FileError is [file.Classify].
func FileError(path FilePath, err error) error {
	return file.Classify(path, err)
}

// NewMCPResult is [mcpreads.NewResult].
func NewMCPResult(result *mcp.CallToolResult) (MCPResult, error) {
	return mcpreads.NewResult(result)
}

// PostgresName is [postgres.Name].
func PostgresName(name string) (string, error) {
	return postgres.Name(name)
}

// PostgresRefusal is [postgres.Refusal].
func PostgresRefusal(err error) *Error {
	return postgres.Refusal(err)
}

// PostgresTimeout is [postgres.Timeout].
func PostgresTimeout(ctx context.Context) string {
	return postgres.Timeout(ctx)
}

// SalesforceError is [salesforce.Classify].
func SalesforceError(reply HTTPReply) error {
	return salesforce.Classify(reply)
}

// SalesforceLongID is [salesforce.LongID].
func SalesforceLongID(id string) string {
	return salesforce.LongID(id)
}

// NewSlack is [slack.NewReader].
func NewSlack(token, apiURL string) *Slack {
	return slack.NewReader(token, apiURL)
}

// ParseSlackButton is [slack.ParseButton].
func ParseSlackButton(actionID, value string) (button SlackButton, ok bool) {
	return slack.ParseButton(actionID, value)
}

// SlackError is [slack.Classify].
func SlackError(err error) error {
	return slack.Classify(err)
}

// SlackRef is [slack.Ref].
func SlackRef(channelID, ts string) string {
	return slack.Ref(channelID, ts)
}

// NewStripe is [stripereads.NewReader].
func NewStripe(key, apiURL string) Stripe {
	return stripereads.NewReader(key, apiURL)
}

// StripeBackend is [stripereads.Backend].
func StripeBackend(apiURL string, client *http.Client) stripe.Backend {
	return stripereads.Backend(apiURL, client)
}

// StripeError is [stripereads.Classify].
func StripeError(err error) error {
	return stripereads.Classify(err)
}

// ParseBaseURL is [web.ParseBaseURL].
func ParseBaseURL(raw string) (*url.URL, error) {
	return web.ParseBaseURL(raw)
}

// ReadHTTPReply is [web.ReadReply].
func ReadHTTPReply(resp *http.Response) (HTTPReply, error) {
	return web.ReadReply(resp)
}

// Postgres is [postgres.Reader] made from pools that have not been narrowed to reading.
type Postgres struct {
	Primary *pgxpool.Pool
	Reader  *pgxpool.Pool
}

func (p Postgres) narrowed() postgres.Reader {
	r := postgres.Reader{Primary: postgres.ReadOnly(p.Primary)}
	if r.Reader = r.Primary; p.Reader != p.Primary {
		r.Reader = postgres.ReadOnly(p.Reader)
	}
	return r
}

// Check is [postgres.Reader.Check].
func (p Postgres) Check(ctx context.Context) error {
	return p.narrowed().Check(ctx)
}

// Query is [postgres.Reader.Query].
func (p Postgres) Query(ctx context.Context, q PostgresQuery) (Object, error) {
	return p.narrowed().Query(ctx, q)
}

// VerifyRow is [postgres.Reader.VerifyRow].
func (p Postgres) VerifyRow(ctx context.Context, w Write[PostgresRow]) (Observation, error) {
	return p.narrowed().VerifyRow(ctx, w)
}

// VerifyDelete is [postgres.Reader.VerifyDelete].
func (p Postgres) VerifyDelete(ctx context.Context, w Write[PostgresKey]) (Observation, error) {
	return p.narrowed().VerifyDelete(ctx, w)
}
