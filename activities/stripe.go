package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/paymentintent"
	"github.com/stripe/stripe-go/v76/refund"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

// stripeDedup stops an hour short of the day for which Stripe keeps a key.
const stripeDedup = task.Duration(23 * time.Hour)

// StripeConfig configures [NewStripe].
type StripeConfig struct {
	// APIKey is a secret or restricted key.
	APIKey string `json:"api_key"`
	// ReadAPIKey, if set, is a restricted key of the same account that makes every read.
	ReadAPIKey string `json:"read_api_key,omitempty"`
	// URL is the address of the API. Empty means Stripe's own.
	URL string `json:"url,omitempty"`
	// WebhookSecret lets a worker take events, which wake a pending read-back early.
	WebhookSecret string `json:"webhook_secret,omitempty"`
}

// NewStripe returns a connection that charges and refunds in one Stripe account.
func NewStripe(name string, config StripeConfig) *Connection {
	reader, backend := verifiers.NewStripe(cmp.Or(config.ReadAPIKey, config.APIKey), config.URL), verifiers.StripeBackend(config.URL, NewWriteClient())
	w := stripeWriter{
		payments: paymentintent.Client{B: backend, Key: config.APIKey}, refunds: refund.Client{B: backend, Key: config.APIKey}, reader: reader,
	}
	c := &Connection{
		Name: name, Secrets: []string{config.APIKey, config.ReadAPIKey, config.WebhookSecret}, Check: reader.Check,
		// Stripe allows 25 requests a second to an endpoint, and outside live mode 25
		// in all. A refund's three calls make four requests.
		Limits: Limits{Concurrency: 16, Rate: 15},
	}
	if strings.Contains(config.APIKey, "_live_") {
		c.Limits.Rate = 20
	}
	traits := task.Traits{Dedup: stripeDedup, Searchable: true}
	AddWrite(c, "charge", Write[verifiers.StripeCharge]{
		Summary: "Charge a customer's saved payment method.", Traits: traits, Amount: verifiers.StripeCharge.Money, Send: w.charge,
	}, reader.VerifyCharge)
	AddWrite(c, "refund", Write[verifiers.StripeRefund]{
		Summary: "Refund a payment, in part or in full.", Traits: traits, Amount: verifiers.StripeRefund.Money, Send: w.refund,
	}, reader.VerifyRefund)
	AddRead(c, "get_payment", Read[verifiers.StripeID]{Summary: "Read a PaymentIntent.", Read: reader.GetPayment})
	AddRead(c, "get_refund", Read[verifiers.StripeID]{Summary: "Read a refund.", Read: reader.GetRefund})
	AddRead(c, "list_payments", Read[verifiers.StripePaymentQuery]{Summary: "List a customer's payments.", Read: reader.ListPayments})
	AddRead(c, "list_refunds", Read[verifiers.StripeRefundQuery]{Summary: "List a payment's refunds.", Read: reader.ListRefunds})
	return c
}

type stripeWriter struct {
	payments paymentintent.Client
	refunds  refund.Client
	reader   verifiers.Stripe
}

func (w stripeWriter) charge(ctx context.Context, r Request[verifiers.StripeCharge]) task.Reply {
	params := &stripe.PaymentIntentParams{
		Params: stripe.Params{Context: ctx, IdempotencyKey: &r.Key}, Metadata: stripeMetadata(r.Args.Metadata, r.Key),
		Amount: &r.Args.Amount, Currency: new(r.Args.Money().Currency), Customer: &r.Args.Customer, PaymentMethod: &r.Args.PaymentMethod,
		// No customer is there to follow a redirect.
		Confirm: new(true), OffSession: new(true),
		AutomaticPaymentMethods: &stripe.PaymentIntentAutomaticPaymentMethodsParams{Enabled: new(true), AllowRedirects: new("never")},
	}
	if r.Args.Description != "" {
		params.Description = &r.Args.Description
	}
	payment, err := w.payments.New(params)
	if err != nil {
		return stripeFailure(err)
	}
	return stripeSuccess(payment.ID, payment.LastResponse)
}

func (w stripeWriter) refund(ctx context.Context, r Request[verifiers.StripeRefund]) task.Reply {
	// Stripe takes no currency for a refund. It would pay out the amount in the
	// payment's, which is not what was approved or budgeted.
	payment, err := w.reader.GetPayment(ctx, verifiers.StripeID{ID: r.Args.PaymentIntent})
	if err != nil {
		return unsentReply(err)
	}
	if paid, _ := payment.State.Field("currency").Text(); paid != r.Args.Money().Currency {
		return task.Reply{
			Class: task.ReplyRejected, Code: "currency_mismatch",
			Message: fmt.Sprintf("%s was paid in %s, so it cannot be refunded in %s", r.Args.PaymentIntent, paid, r.Args.Currency),
		}
	}
	params := &stripe.RefundParams{
		Params: stripe.Params{Context: ctx, IdempotencyKey: &r.Key}, Metadata: stripeMetadata(r.Args.Metadata, r.Key),
		PaymentIntent: &r.Args.PaymentIntent, Amount: &r.Args.Amount,
	}
	if r.Args.Reason != "" {
		params.Reason = &r.Args.Reason
	}
	made, err := w.refunds.New(params)
	if err != nil {
		return stripeFailure(err)
	}
	return stripeSuccess(made.ID, made.LastResponse)
}

func stripeMetadata(asked map[string]string, key string) map[string]string {
	metadata := map[string]string{verifiers.StripeKeyField: key}
	maps.Copy(metadata, asked)
	return metadata
}

func stripeSuccess(id string, response *stripe.APIResponse) task.Reply {
	reply := task.Reply{Class: task.ReplyAccepted, Ref: "stripe:" + id, RequestRef: response.RequestID}
	if id == "" {
		reply.Class, reply.Ref, reply.Code, reply.Message = task.ReplyUnknown, "", "bad_reply", "Stripe's reply names no object"
	} else if response.Header.Get("Idempotent-Replayed") == "true" {
		reply.Class = task.ReplyReplayed
	}
	return reply
}

func stripeFailure(err error) task.Reply {
	answer, ok := errors.AsType[*stripe.Error](err)
	if !ok {
		return NoReply(err)
	}
	err = verifiers.StripeError(err)
	reply := task.Reply{Class: task.ReplyUnknown, Code: cmp.Or(string(answer.Code), string(answer.Type)), Message: err.Error()}
	if known, ok := errors.AsType[*verifiers.Error](err); ok {
		reply = refusedReply(known)
	}
	// An error that comes with a payment is a refusal only if that payment is over.
	if payment := answer.PaymentIntent; payment != nil && payment.ID != "" {
		reply.Ref = "stripe:" + payment.ID
		if payment.Status != stripe.PaymentIntentStatusRequiresPaymentMethod && payment.Status != stripe.PaymentIntentStatusCanceled {
			reply.Class = task.ReplyUnknown
		}
	}
	reply.RequestRef = answer.RequestID
	return reply
}
