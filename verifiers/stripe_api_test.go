package verifiers

import (
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stripe/stripe-go/v76"
)

func TestStripeErrorsThatAreSureRefusals(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status      int
		code        stripe.ErrorCode
		shouldRetry string
		want        ErrorKind
	}{
		{400, "parameter_missing", "", Invalid}, {400, "rate_limit", "", Throttled}, {400, "", "true", Throttled},
		{429, "lock_timeout", "true", Throttled}, {403, "", "", Denied}, {404, "resource_missing", "", NotFound},
		{404, "", "", Invalid}, // a wrong address, not a missing object
		{400, "idempotency_key_in_use", "true", ""}, {424, "", "", ""}, {500, "", "false", ""}, {500, "", "true", ""},
	} {
		answer := &stripe.Error{HTTPStatusCode: c.status, Code: c.code, PaymentIntent: &stripe.PaymentIntent{ClientSecret: "pi_1_secret_2"}}
		answer.SetLastResponse(&stripe.APIResponse{Header: http.Header{"Stripe-Should-Retry": {c.shouldRetry}}})
		err := StripeError(answer)
		known, _ := errors.AsType[*Error](err)
		assert.Equal(t, c.want, orZero(known).Kind, "%+v", c)
		assert.NotContains(t, err.Error(), "secret")
	}
}
