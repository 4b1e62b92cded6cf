package stripe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/paymentintent"
	"github.com/stripe/stripe-go/v76/refund"

	"github.com/readback/readback/verifiers/evidence"
)

const (
	pageSize       = 100
	maxStripePages = 100
)

// Backend returns stripe-go's transport with its retries, logs and
// telemetry off. An empty address means Stripe's own.
func Backend(apiURL string, client *http.Client) stripe.Backend { //nolint:forbidigo // Each side brings its own client.
	return stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{
		URL: new(cmp.Or(apiURL, stripe.APIURL)), HTTPClient: client, MaxNetworkRetries: new(int64(0)),
		LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull}, EnableTelemetry: new(false),
	})
}

// stripeTable reads one kind of object.
type stripeTable struct {
	fetch func(params stripe.Params, id string) (stripeState, error)
	// page lists the objects of a customer or a payment. Stripe's search lags, and its lists do not.
	page func(params stripe.ListParams, owner *string, created *stripe.RangeQueryParams) (stripePage, error)
	// search gives the IDs that a query finds. It is nil for a kind that Stripe cannot search.
	search func(params stripe.SearchParams) ([]string, error)
	// account is the connected account that is read, if any.
	account *string
}

type stripePage struct {
	states []stripeState
	more   bool
}

func payments(api paymentintent.Client) stripeTable {
	return stripeTable{
		fetch: func(params stripe.Params, id string) (stripeState, error) {
			payment, err := api.Get(id, &stripe.PaymentIntentParams{Params: params})
			return paymentState(payment), err
		},
		page: func(params stripe.ListParams, owner *string, created *stripe.RangeQueryParams) (stripePage, error) {
			list := api.List(&stripe.PaymentIntentListParams{ListParams: params, Customer: owner, CreatedRange: created})
			return newStripePage(list.Iter, list.PaymentIntentList().Data, paymentState)
		},
		search: func(params stripe.SearchParams) ([]string, error) { return searchPayments(api, params) },
	}
}

func refunds(api refund.Client) stripeTable {
	return stripeTable{
		fetch: func(params stripe.Params, id string) (stripeState, error) {
			found, err := api.Get(id, &stripe.RefundParams{Params: params})
			return refundState(found), err
		},
		page: func(params stripe.ListParams, owner *string, created *stripe.RangeQueryParams) (stripePage, error) {
			list := api.List(&stripe.RefundListParams{ListParams: params, PaymentIntent: owner, CreatedRange: created})
			return newStripePage(list.Iter, list.RefundList().Data, refundState)
		},
	}
}

// newStripePage fails where stripe-go's iterator would just end, as if the list had.
func newStripePage[T any](list *stripe.Iter, data []*T, state func(*T) stripeState) (stripePage, error) {
	if err := list.Err(); err != nil {
		return stripePage{}, Classify(err)
	}
	page := stripePage{more: list.Meta().HasMore}
	if data == nil || page.more && len(data) == 0 {
		return page, errors.New("the reply is not a whole page of a Stripe list")
	}
	for _, object := range data {
		page.states = append(page.states, state(object))
	}
	return page, nil
}

func (t stripeTable) get(ctx context.Context, id string) (stripeState, error) {
	state, err := t.fetch(stripe.Params{Context: ctx, StripeAccount: t.account}, id)
	if err == nil && state.ID != id {
		err = fmt.Errorf("the reply is not the Stripe object %s", id)
	}
	return state, Classify(err)
}

// walk visits an owner's objects since a time, newest first, until they end or visit has had enough.
func (t stripeTable) walk(ctx context.Context, owner string, since time.Time, maxPages int, visit func(stripePage) (goOn bool)) error {
	var created *stripe.RangeQueryParams
	if since.Unix() > 0 {
		created = &stripe.RangeQueryParams{GreaterThanOrEqual: since.Unix()}
	}
	params := stripe.ListParams{Context: ctx, StripeAccount: t.account, Limit: new(int64(pageSize)), Single: true}
	for range maxPages {
		page, err := t.page(params, &owner, created)
		if params.StartingAfter != nil && missing(err) {
			return fmt.Errorf("the list changed while it was read: %s", err.Error())
		} else if err != nil {
			return err
		}
		if !visit(page) || !page.more {
			return nil
		}
		params.StartingAfter = &page.states[len(page.states)-1].ID
	}
	return evidence.Errorf(evidence.Invalid, "search_too_long", "%s has more than %d objects to search", owner, maxPages*pageSize)
}

func missing(err error) bool {
	known, ok := errors.AsType[*evidence.Error](err)
	return ok && known.Kind == evidence.NotFound
}

// Classify gives an error from stripe-go its kind, if it is one with which
// Stripe surely refuses a request. Others come back as plain errors.
func Classify(err error) error {
	answer, ok := errors.AsType[*stripe.Error](err)
	if !ok {
		return err
	}
	// The error's own text is all of its JSON, a payment's client secret included.
	known := &evidence.Error{Code: string(cmp.Or(answer.Code, stripe.ErrorCode(answer.Type))), Message: "Stripe answered: " + answer.Msg}
	var header http.Header
	if answer.LastResponse != nil {
		header = answer.LastResponse.Header
	}
	switch status := answer.HTTPStatusCode; {
	case status == http.StatusUnauthorized:
		// Stripe's message quotes both ends of the key.
		known.Kind, known.Code, known.Message = evidence.Denied, "invalid_api_key", "Stripe does not accept the API key"
	case answer.Code == stripe.ErrorCodeAccountInvalid:
		known.Kind, known.Message = evidence.Denied, "the Stripe API key has no access to that connected account"
	case status == http.StatusForbidden:
		known.Kind, known.Code, known.Message = evidence.Denied, "permission_denied", "the Stripe API key needs access to PaymentIntents and refunds, and for refund_application_fee to charges and application fees"
	// A key that is in use, or was used with other parameters, may have had its effect.
	case answer.Type == stripe.ErrorTypeIdempotency, answer.Code == stripe.ErrorCodeIdempotencyKeyInUse,
		status != http.StatusBadRequest && status != http.StatusPaymentRequired && status != http.StatusNotFound && status != http.StatusTooManyRequests:
		return fmt.Errorf("%s (status %d)", known.Message, status)
	case status == http.StatusTooManyRequests, answer.Code == stripe.ErrorCodeRateLimit, header.Get("Stripe-Should-Retry") == "true":
		seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 16)
		known.Kind, known.RetryAfter = evidence.Throttled, time.Duration(seconds)*time.Second
	case answer.Code == stripe.ErrorCodeResourceMissing:
		known.Kind = evidence.NotFound
	default:
		known.Kind = evidence.Invalid
	}
	return known
}
