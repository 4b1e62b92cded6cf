package stripe

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stripe/stripe-go/v76"

	"github.com/readback/readback/verifiers/evidence"
)

func TestStripeErrorsThatAreSureRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status      int
		code        stripe.ErrorCode
		shouldRetry string
		want        evidence.ErrorKind
	}{
		{400, "parameter_missing", "", evidence.Invalid}, {400, "rate_limit", "", evidence.Throttled}, {400, "", "true", evidence.Throttled},
		{429, "lock_timeout", "true", evidence.Throttled}, {403, "", "", evidence.Denied}, {404, "resource_missing", "", evidence.NotFound},
		{404, "", "", evidence.Invalid}, // a wrong address, not a missing object
		{400, "idempotency_key_in_use", "true", ""}, {424, "", "", ""}, {500, "", "false", ""}, {500, "", "true", ""},
	} {
		answer := &stripe.Error{HTTPStatusCode: c.status, Code: c.code, PaymentIntent: &stripe.PaymentIntent{ClientSecret: "pi_1_secret_2"}}
		answer.SetLastResponse(&stripe.APIResponse{Header: http.Header{"Stripe-Should-Retry": {c.shouldRetry}}})
		err := Classify(answer)
		known, _ := errors.AsType[*evidence.Error](err)
		assert.Equal(t, c.want, orZero(known).Kind, "%+v", c)
		assert.NotContains(t, err.Error(), "secret")
	}
}
