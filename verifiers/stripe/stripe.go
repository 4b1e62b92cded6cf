// Package stripe reads payments and refunds from Stripe. It never writes.
package stripe

import (
	"context"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/paymentintent"
	"github.com/stripe/stripe-go/v76/refund"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	"github.com/readback/readback/verifiers/web"
)

// clockMargin is how far a worker's clock may be ahead of Stripe's before
// a search starts too late to find its object.
const clockMargin = time.Hour

// Reader reads the payments and refunds of one account.
type Reader struct{ payments, refunds stripeTable }

// NewReader returns a reader for the account of an API key. An empty address means Stripe's own.
func NewReader(key, apiURL string) Reader {
	backend := Backend(apiURL, web.NewReadClient())
	return Reader{
		payments: payments(paymentintent.Client{B: backend, Key: key}),
		refunds:  refunds(refund.Client{B: backend, Key: key}),
	}
}

// Check tries the key on both kinds of object.
func (s Reader) Check(ctx context.Context) error {
	for _, table := range []stripeTable{s.payments, s.refunds} {
		if _, err := table.page(stripe.ListParams{Context: ctx, Limit: new(int64(1)), Single: true}, nil, nil); err != nil {
			return err
		}
	}
	return nil
}

// expected holds the fields of a [stripeState] that a write's arguments decide.
type expected struct {
	task.Money
	Status         string            `json:"status"`
	Metadata       map[string]string `json:"metadata,omitempty"`
	AmountReceived int64             `json:"amount_received,omitempty"`
	Customer       string            `json:"customer,omitempty"`
	PaymentMethod  string            `json:"payment_method,omitempty"`
	Description    string            `json:"description,omitempty"`
	PaymentIntent  string            `json:"payment_intent,omitempty"`
	Reason         string            `json:"reason,omitempty"`
}

// VerifyCharge is the [evidence.Verifier] of stripe.charge.
func (s Reader) VerifyCharge(ctx context.Context, w evidence.Write[Charge]) (evidence.Observation, error) {
	want := expected{
		Money: w.Args.Money(), Status: stripeSucceeded, Metadata: w.Args.Metadata,
		AmountReceived: w.Args.Amount, Customer: w.Args.Customer, Description: w.Args.Description,
	}
	// A name from Stripe's test mode, such as pm_card_visa, stands for a new method with an ID of its own.
	if strings.Count(w.Args.PaymentMethod, "_") < 2 {
		want.PaymentMethod = w.Args.PaymentMethod
	}
	return verifyStripe(ctx, s.payments, w.Args.Customer, want, w)
}

// VerifyRefund is the [evidence.Verifier] of stripe.refund.
func (s Reader) VerifyRefund(ctx context.Context, w evidence.Write[Refund]) (evidence.Observation, error) {
	return verifyStripe(ctx, s.refunds, w.Args.PaymentIntent, expected{
		Money: w.Args.Money(), Status: stripeSucceeded, Metadata: w.Args.Metadata, PaymentIntent: w.Args.PaymentIntent, Reason: w.Args.Reason,
	}, w)
}

func verifyStripe[A any](ctx context.Context, table stripeTable, owner string, want expected, w evidence.Write[A]) (evidence.Observation, error) {
	seen, since := evidence.Observation{Expected: task.ValueOf(want)}, w.Since.Add(-clockMargin)
	for _, ref := range w.Refs {
		id := ID{ID: ref}
		if id.Validate() != nil {
			continue
		}
		state, err := table.get(ctx, id.bare())
		if missing(err) {
			continue
		} else if err != nil {
			return seen, err
		}
		// An object with no key counts only because Stripe or a person named it,
		// and never if it is older than the write.
		if key := state.Metadata[KeyField]; key == w.Key || key == "" && state.Created.After(since) {
			seen.Found = append(seen.Found, state.effect(want.Metadata))
		}
	}
	if !w.Search && len(seen.Found) > 0 {
		return seen, nil
	}
	listed, err := table.list(ctx, owner, since)
	// If nothing can have landed, an unknown owner is a mistake for the write to
	// report. Otherwise it may mean that the key is now another account's.
	if missing(err) && len(w.Refs) == 0 && (w.Since.IsZero() || !w.Search) {
		return seen, nil
	}
	for _, state := range listed {
		if state.Metadata[KeyField] == w.Key {
			seen.Found = append(seen.Found, state.effect(want.Metadata))
		}
	}
	return seen, err
}

// GetPayment is stripe.get_payment.
func (s Reader) GetPayment(ctx context.Context, id ID) (evidence.Object, error) {
	return s.payments.read(ctx, id)
}

// GetRefund is stripe.get_refund.
func (s Reader) GetRefund(ctx context.Context, id ID) (evidence.Object, error) {
	return s.refunds.read(ctx, id)
}

// ListPayments is stripe.list_payments.
func (s Reader) ListPayments(ctx context.Context, q PaymentQuery) (evidence.Object, error) {
	return s.payments.readAll(ctx, "payments", q.Customer, q.Since)
}

// ListRefunds is stripe.list_refunds.
func (s Reader) ListRefunds(ctx context.Context, q RefundQuery) (evidence.Object, error) {
	return s.refunds.readAll(ctx, "refunds", q.PaymentIntent, q.Since)
}

func (t stripeTable) read(ctx context.Context, id ID) (evidence.Object, error) {
	state, err := t.get(ctx, id.bare())
	if err != nil {
		return evidence.Object{}, err
	}
	return state.object(), nil
}

func (t stripeTable) readAll(ctx context.Context, field, owner string, since time.Time) (evidence.Object, error) {
	states, err := t.list(ctx, owner, since)
	if err != nil {
		return evidence.Object{}, err
	}
	succeeded := map[string]int64{}
	for _, state := range states {
		if state.Status == stripeSucceeded {
			succeeded[state.Currency] += state.Amount
		}
	}
	return evidence.Object{Ref: "stripe:" + owner + "/" + field, State: task.ValueOf(map[string]task.Value{
		field: task.ValueOf(states), "count": task.ValueOf(len(states)), "total": task.ValueOf(succeeded),
	})}, nil
}
