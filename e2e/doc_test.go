// Package e2e_test runs whole tasks on a real Temporal server. Effects are
// counted by the stand-ins, never by the code under test.
package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/readback/readback/task"
)

// The steps that most tests are made of. Each leaves its braces open for more fields.
const (
	refundStep = `{id: refund, action: stripe.refund, with: {payment_intent: pi_123, amount: 2500, currency: usd}`
	chargeStep = `{id: charge, action: stripe.charge, with: {customer: cus_sandbox, payment_method: pm_card_visa, amount: 900, currency: usd}`
	tellStep   = `{id: tell, action: slack.post, with: {channel: "#support", text: Refunded.}`
	// quick keeps waits short. Only the settle is: a starved machine must not time a request out.
	quick = `, settle: 300ms}`
	// hasty is for a resend that has to wait for the request's deadline.
	hasty = `, timeout: 3s, settle: 300ms}`
)

func stepOf(t *testing.T, record task.Record, id string) task.StepRecord {
	t.Helper()
	step, ok := record.Step(id)
	require.Truef(t, ok, "the record has no step %s", id)
	return step
}

func codeOf(verdict task.Verdict) task.Code { return task.Code(verdict) }
