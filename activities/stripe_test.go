package activities_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/sandbox/stripe"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

func newStripeBench(t *testing.T) vendorBench {
	return newVendorBench(t, func(box *sandbox.Sandbox) *activities.Connection {
		return activities.NewStripe("stripe", activities.StripeConfig{APIKey: stripe.Key, URL: box.ServiceURL("stripe")})
	})
}

func chargeArgs(changes vendorArgs) vendorArgs {
	args := vendorArgs{"amount": 2500, "currency": "USD", "customer": stripe.Customer, "payment_method": stripe.CardVisa}
	maps.Copy(args, changes)
	return args
}

func refundArgs(changes vendorArgs) vendorArgs {
	args := vendorArgs{"amount": 2500, "currency": "usd", "payment_intent": "pi_123"}
	maps.Copy(args, changes)
	return args
}

func (b vendorBench) charge(key string, changes vendorArgs) sentWrite {
	return b.send("stripe.charge", key, chargeArgs(changes))
}

func (b vendorBench) refund(key string, changes vendorArgs) sentWrite {
	return b.send("stripe.refund", key, refundArgs(changes))
}

func (w sentWrite) stripeID() string { return strings.TrimPrefix(w.Ref, "stripe:") }

func TestStripeChargeUnderEveryFault(t *testing.T) {
	faultedWrite{
		bench: newStripeBench, operation: "stripe.charge", op: stripe.OpCharge, args: chargeArgs(nil),
		effects: func(b vendorBench) int { return len(b.Stripe.Charges("")) },
	}.run(t)
}

func TestStripeRefundUnderEveryFault(t *testing.T) {
	faultedWrite{
		bench: newStripeBench, operation: "stripe.refund", op: stripe.OpRefund, args: refundArgs(nil),
		effects: func(b vendorBench) int { return len(b.Stripe.Refunds("")) },
	}.run(t)
}

func TestStripeAlteredFields(t *testing.T) {
	b := newStripeBench(t)
	for field, value := range map[string]string{"amount": "2501", "currency": "eur", "customer": "cus_other", "payment_method": "pm_other"} {
		b.inject(fault.Spec{Kind: fault.AlterField, Op: stripe.OpCharge, Field: field, Value: value})
		assert.Contains(t, differingPaths(b.charge(field, vendorArgs{"payment_method": "pm_saved"}).requireVerdict(task.VerdictMismatch)), field)
	}
	for field, value := range map[string]string{"amount": "25", "currency": "eur", "payment_intent": "pi_sandbox_1", "metadata": ""} {
		b.inject(fault.Spec{Kind: fault.AlterField, Op: stripe.OpRefund, Field: field, Value: value})
		found := b.refund("re-"+field, vendorArgs{"metadata": vendorArgs{"order": "1042"}}).requireVerdict(task.VerdictMismatch)
		require.Len(t, found.Diff, 1)
		assert.Contains(t, found.Diff[0].Path, field)
	}
}

func TestStripePaymentsThatAreNotOver(t *testing.T) {
	b := newStripeBench(t)
	for _, method := range []string{stripe.CardProcessing, stripe.CardAuthentication} {
		w := b.charge(method, vendorArgs{"payment_method": method})
		w.requireVerdict(task.VerdictPending)
		for status, verdict := range map[string]task.Verdict{
			"succeeded": task.VerdictMatched, "canceled": task.VerdictMismatch, "requires_capture": task.VerdictPending, "new_status": task.VerdictPending,
		} {
			b.Stripe.SetStatus(w.stripeID(), status)
			assert.Equal(t, status == "canceled", w.requireVerdict(verdict).Void)
		}
	}
}

func TestStripeDecline(t *testing.T) {
	b := newStripeBench(t)
	declined := vendorArgs{"payment_method": stripe.CardInsufficientFunds}
	replied := b.charge("replied", declined)
	assert.Equal(t, task.ReplyRejected, replied.Class)
	assert.Equal(t, "card_declined", replied.Code)
	b.inject(fault.Spec{Kind: fault.LostReply, Op: stripe.OpCharge})
	for _, w := range []sentWrite{replied, b.charge("lost", declined)} {
		found := w.requireVerdict(task.VerdictMismatch)
		assert.True(t, found.Void)
		assert.Equal(t, "card_declined", found.Code)
		assert.Equal(t, "insufficient_funds", textField(found.Observed, "decline_code"))
		assert.NotContains(t, task.ValueOf([]any{w.Reply, found}).String(), "_secret_")
	}
}

func TestStripeRefundThatIsPendingAndFailsAfterSucceeding(t *testing.T) {
	b := newStripeBench(t)
	w := b.refund("k", vendorArgs{"payment_intent": b.Stripe.AddPayment(stripe.Object{PaymentMethod: stripe.CardPendingRefund})})
	w.requireVerdict(task.VerdictPending)
	b.Stripe.SetStatus(w.stripeID(), "succeeded")
	w.requireVerdict(task.VerdictMatched)
	b.Stripe.SetStatus(w.stripeID(), "failed")
	found := w.requireVerdict(task.VerdictMismatch)
	assert.True(t, found.Void)
	assert.Equal(t, "expired_or_canceled_card", found.Code)
}

func TestStripeReplays(t *testing.T) {
	b := newStripeBench(t)
	first := b.refund("k", nil)
	b.Stripe.Hide(first.stripeID())
	again := b.refund("k", nil)
	assert.Equal(t, task.ReplyReplayed, again.Class)
	assert.NotEmpty(t, again.RequestRef)
	again.requireVerdict(task.VerdictAbsent)

	assert.Equal(t, task.ReplyUnknown, b.refund("k", vendorArgs{"amount": 1}).Class, "the key has had an effect, with other arguments")

	b.inject(fault.Spec{Kind: fault.ErrorAfterCommit, Op: stripe.OpCharge})
	b.charge("cached", nil)
	cached := b.charge("cached", nil)
	assert.Equal(t, task.ReplyUnknown, cached.Class)
	cached.requireVerdict(task.VerdictMatched)
	assert.Len(t, b.Stripe.Charges(""), 1)
}

func TestStripeFindsItsChargeOnAnyPageAfterTheKeyIsForgotten(t *testing.T) {
	b := newStripeBench(t)
	b.inject(fault.Spec{Kind: fault.LostReply, Op: stripe.OpCharge})
	w := b.charge("k", nil)
	for range 250 {
		b.Stripe.AddPayment(stripe.Object{Amount: 2500})
	}
	b.Stripe.ForgetKeys()
	w.requireVerdict(task.VerdictMatched)

	for _, status := range []int{500, 404} {
		b.inject(fault.Spec{Kind: fault.Status, Op: stripe.OpListPayments, Contains: "starting_after", Status: status})
		before := w
		before.lookup.Write.Since = time.Time{}
		before.requireVerdict(task.VerdictUnreadable)
	}

	b.charge("k", nil)
	assert.Len(t, w.requireVerdict(task.VerdictDuplicate).Copies, 2)
	assert.Zero(t, b.Faults.Requests("stripe.*", "search"))
}

func TestStripeRefsThatAreWrong(t *testing.T) {
	b := newStripeBench(t)
	old := b.Stripe.AddPayment(stripe.Object{Amount: 2500, Created: time.Now().Add(-48 * time.Hour)})
	other := b.charge("other", nil)
	b.inject(fault.Spec{Kind: fault.LostRequest, Op: stripe.OpCharge})
	w := b.charge("k", nil)
	for _, ref := range []string{other.Ref, "stripe:" + old, "stripe:pi_missing", "stripe:../refunds", "slack:C1/1", ""} {
		assert.Equal(t, task.VerdictAbsent, w.verifyAt(ref).Verdict, ref)
	}
	byHand := b.Stripe.AddPayment(stripe.Object{Amount: 2500})
	w.requireVerdict(task.VerdictAbsent)
	assert.Equal(t, task.VerdictMatched, w.verifyAt("stripe:"+byHand).Verdict)
}

func TestStripeRefusals(t *testing.T) {
	b := newStripeBench(t)
	for code, w := range map[string]sentWrite{
		"currency_mismatch": b.refund("a", vendorArgs{"currency": "jpy"}),
		"amount_too_large":  b.refund("b", vendorArgs{"amount": 10001}),
		"resource_missing":  b.refund("c", vendorArgs{"payment_intent": "pi_missing"}),
		"amount_too_small":  b.charge("d", vendorArgs{"amount": 1}),
	} {
		assert.Equal(t, task.ReplyRejected, w.Class, code)
		assert.Equal(t, code, w.Code)
		w.requireVerdict(task.VerdictAbsent)
	}
	b.inject(fault.Spec{Kind: fault.Status, Op: stripe.OpGetPayment, Status: 500})
	assert.Equal(t, task.ReplyThrottled, b.refund("e", nil).Class)
	assert.Empty(t, b.Stripe.Refunds(""))
}

func TestStripeListOfAnUnknownPayment(t *testing.T) {
	b := newStripeBench(t)
	b.inject(fault.Spec{Kind: fault.LostReply, Op: stripe.OpRefund})
	w := b.refund("k", nil)
	b.inject(fault.Spec{Kind: fault.Status, Op: stripe.OpListRefunds, Status: 404, Times: fault.Forever})
	w.requireVerdict(task.VerdictUnreadable)
	w.lookup.Write.Since = time.Time{}
	w.requireVerdict(task.VerdictAbsent)
}

func TestStripeReadsWithTheReadKeyAndQuotesNoKey(t *testing.T) {
	b := newVendorBench(t, func(box *sandbox.Sandbox) *activities.Connection {
		return activities.NewStripe("stripe", activities.StripeConfig{APIKey: stripe.Key, ReadAPIKey: "rk_test_wrongWXYZ", URL: box.ServiceURL("stripe")})
	})
	w := b.charge("k", nil)
	assert.Equal(t, task.ReplyAccepted, w.Class)
	found := w.requireVerdict(task.VerdictUnreadable)
	assert.True(t, found.Denied)
	assert.NotContains(t, found.Message, "WXYZ")
	assert.ErrorContains(t, b.connection.Check(t.Context()), "API key")
}

func TestStripeRepliesThatSayNothing(t *testing.T) {
	t.Parallel()
	for _, body := range []string{`{}`, `<html>`, `{"object":"list","data":[],"has_more":true}`} {
		t.Run(body, func(t *testing.T) {
			b := newVendorBench(t, func(box *sandbox.Sandbox) *activities.Connection {
				return activities.NewStripe("stripe", activities.StripeConfig{APIKey: stripe.Key, URL: garbled(t, box.ServiceURL("stripe"), "/v1/refunds", body)})
			})
			w := b.refund("k", nil)
			assert.Equal(t, task.ReplyUnknown, w.Class)
			w.requireVerdict(task.VerdictUnreadable)
		})
	}
}

func TestStripeReads(t *testing.T) {
	b := newStripeBench(t)
	require.NoError(t, b.connection.Check(t.Context()))
	var last sentWrite
	for i := range 3 {
		last = b.refund(fmt.Sprint(i), vendorArgs{"reason": "duplicate"})
	}
	b.Stripe.SetStatus(last.stripeID(), "pending")
	assert.Equal(t, "pending", textField(b.read("stripe.get_refund", vendorArgs{"id": last.Ref}), "status"))
	assert.Equal(t, task.ValueOf(10000), b.read("stripe.get_payment", vendorArgs{"id": "pi_123"}).Field("amount_received"))
	assert.Equal(t, verifiers.NotFound, b.readError("stripe.get_refund", vendorArgs{"id": "re_missing"}).Kind)

	refunds := b.read("stripe.list_refunds", vendorArgs{"payment_intent": "pi_123"})
	assert.Equal(t, task.ValueOf(3), refunds.Field("count"))
	assert.JSONEq(t, `{"usd":5000}`, refunds.Field("total").String())

	b.Stripe.AddPayment(stripe.Object{Created: time.Now().Add(-48 * time.Hour)})
	assert.Equal(t, task.ValueOf(7), b.read("stripe.list_payments", vendorArgs{"customer": stripe.Customer}).Field("count"))
	assert.Equal(t, task.ValueOf(6), b.read("stripe.list_payments", vendorArgs{"customer": stripe.Customer, "since": time.Now().Add(-time.Hour)}).Field("count"))
}

func TestStripeArgumentsThatAreInvalid(t *testing.T) {
	b := newStripeBench(t)
	for field, values := range map[string][]any{
		"amount": {0, -1, 25.5, "2500", nil}, "currency": {"", "dollars"}, "payment_intent": {"", "pi_1/../x"}, "reason": {"because"},
		"metadata": {vendorArgs{"readback_key": "x"}, vendorArgs{"a[b]": "x"}, vendorArgs{"a": ""}, vendorArgs{"a": strings.Repeat("x", 501)}},
	} {
		for _, value := range values {
			assert.ErrorContains(t, b.CheckArgs("stripe.refund", task.ValueOf(refundArgs(vendorArgs{field: value}))), field, "%v", value)
		}
	}
	assert.ErrorContains(t, b.CheckArgs("stripe.charge", task.ValueOf(chargeArgs(vendorArgs{"customer": ""}))), "customer")
}
