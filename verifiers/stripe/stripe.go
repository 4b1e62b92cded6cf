// Package stripe reads payments and refunds from Stripe. It never writes.
package stripe

import (
	"context"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/applicationfee"
	"github.com/stripe/stripe-go/v76/charge"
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
type Reader struct {
	// Account, if set, is the one connected account that is read, in the place of the key's own.
	Account string

	payments, refunds stripeTable
	charges           charge.Client
	fees              applicationfee.Client
}

// NewReader returns a reader for the account of an API key. An empty address means Stripe's own.
func NewReader(key, apiURL string) Reader {
	backend := Backend(apiURL, web.NewReadClient())
	return Reader{
		payments: payments(paymentintent.Client{B: backend, Key: key}),
		refunds:  refunds(refund.Client{B: backend, Key: key}),
		charges:  charge.Client{B: backend, Key: key},
		fees:     applicationfee.Client{B: backend, Key: key},
	}
}

// Check tries the key on both kinds of object.
func (s Reader) Check(ctx context.Context) error {
	account, _ := s.AccountOf(Connected{}) // It fails only for an account that is named.
	for _, table := range []stripeTable{s.payments, s.refunds} {
		if _, err := table.page(stripe.ListParams{Context: ctx, StripeAccount: account, Limit: new(int64(1)), Single: true}, nil, nil); err != nil {
			return err
		}
	}
	return nil
}

// expected holds the fields of a [stripeState] that a write's arguments decide.
type expected struct {
	task.Money
	Status           string            `json:"status"`
	Metadata         map[string]string `json:"metadata,omitempty"`
	AmountReceived   int64             `json:"amount_received,omitempty"`
	Customer         string            `json:"customer,omitempty"`
	PaymentMethod    string            `json:"payment_method,omitempty"`
	Description      string            `json:"description,omitempty"`
	PaymentIntent    string            `json:"payment_intent,omitempty"`
	Reason           string            `json:"reason,omitempty"`
	TransferReversed bool              `json:"transfer_reversed,omitempty"`
	FeeRefunded      bool              `json:"application_fee_refunded,omitempty"`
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
	table, err := s.in(w.Args.Connected, s.payments)
	if err != nil {
		return evidence.Observation{}, err
	}
	copies, err := copiesOf(ctx, table, w.Args.Customer, w)
	seen := evidence.Observation{Expected: task.ValueOf(want)}
	for _, state := range copies {
		seen.Found = append(seen.Found, state.effect(want.Metadata))
	}
	return seen, err
}

// VerifyRefund is the [evidence.Verifier] of stripe.refund.
func (s Reader) VerifyRefund(ctx context.Context, w evidence.Write[Refund]) (evidence.Observation, error) {
	seen := evidence.Observation{Expected: task.ValueOf(expected{
		Money: w.Args.Money(), Status: stripeSucceeded, Metadata: w.Args.Metadata, PaymentIntent: w.Args.PaymentIntent, Reason: w.Args.Reason,
		TransferReversed: w.Args.ReverseTransfer, FeeRefunded: w.Args.RefundApplicationFee,
	})}
	table, err := s.in(w.Args.Connected, s.refunds)
	if err != nil {
		return seen, err
	}
	copies, err := copiesOf(ctx, table, w.Args.PaymentIntent, w)
	for _, state := range copies {
		if w.Args.RefundApplicationFee && state.Status == stripeSucceeded {
			refunded, err := s.feeRefunded(ctx, table.account, state)
			if err != nil {
				return seen, err
			}
			state.FeeRefunded = &refunded
		}
		effect := state.effect(w.Args.Metadata)
		// The fee's refund is an object of its own, which may be still to come.
		effect.Pending = effect.Pending || state.FeeRefunded != nil && !*state.FeeRefunded
		seen.Found = append(seen.Found, effect)
	}
	return seen, err
}

// copiesOf finds a write's objects by its refs and, if those may not be all, by its key.
func copiesOf[A any](ctx context.Context, table stripeTable, owner string, w evidence.Write[A]) (copies []stripeState, err error) {
	since := w.Since.Add(-clockMargin)
	for _, ref := range w.Refs {
		id := ID{ID: ref}
		if id.Validate() != nil {
			continue
		}
		state, err := table.get(ctx, id.bare())
		if missing(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// An object with no key counts only because Stripe or a person named it,
		// and never if it is older than the write.
		if key := state.Metadata[KeyField]; w.Foreign || key == w.Key || key == "" && state.Created.After(since) {
			copies = append(copies, state)
		}
	}
	if w.Foreign || !w.Search && len(copies) > 0 {
		return copies, nil
	}
	keyed, err := table.keyed(ctx, owner, w.Key, since)
	// If nothing can have landed, an unknown owner is a mistake for the write to
	// report. Otherwise it may mean that the key is now another account's.
	if missing(err) && len(w.Refs) == 0 && (w.Since.IsZero() || !w.Search) {
		return nil, nil
	}
	return append(copies, keyed...), err
}

// GetPayment is stripe.get_payment.
func (s Reader) GetPayment(ctx context.Context, id ID) (evidence.Object, error) {
	return s.read(ctx, s.payments, id)
}

// GetRefund is stripe.get_refund.
func (s Reader) GetRefund(ctx context.Context, id ID) (evidence.Object, error) {
	return s.read(ctx, s.refunds, id)
}

// ListPayments is stripe.list_payments.
func (s Reader) ListPayments(ctx context.Context, q PaymentQuery) (evidence.Object, error) {
	table, err := s.in(q.Connected, s.payments)
	if err != nil {
		return evidence.Object{}, err
	}
	return table.readAll(ctx, "payments", q.Customer, q.Since)
}

// ListRefunds is stripe.list_refunds.
func (s Reader) ListRefunds(ctx context.Context, q RefundQuery) (evidence.Object, error) {
	table, err := s.in(q.Connected, s.refunds)
	if err != nil {
		return evidence.Object{}, err
	}
	return table.readAll(ctx, "refunds", q.PaymentIntent, q.Since)
}

func (s Reader) read(ctx context.Context, table stripeTable, id ID) (evidence.Object, error) {
	table, err := s.in(id.Connected, table)
	if err != nil {
		return evidence.Object{}, err
	}
	state, err := table.get(ctx, id.bare())
	if err != nil {
		return evidence.Object{}, err
	}
	return state.object(), nil
}

func (t stripeTable) readAll(ctx context.Context, field, owner string, since time.Time) (evidence.Object, error) {
	states := []stripeState{}
	err := t.walk(ctx, owner, since, maxStripePages, func(page stripePage) bool {
		states = append(states, page.states...)
		return true
	})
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
