package stripe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/stripe/stripe-go/v76"

	"github.com/readback/readback/verifiers/evidence"
)

var accountID = regexp.MustCompile(`^acct_\w{1,250}$`)

// Connected is the argument by which a Connect platform acts in another account.
type Connected struct {
	// It is a pointer so that a value which came out empty is refused, and does not mean the platform.
	Account *string `json:"account,omitempty" jsonschema:"the connected account that holds the object, such as acct_123"`
}

// CheckAccount refuses what could not be an account's ID.
func (c Connected) CheckAccount() error {
	if c.Account != nil && !accountID.MatchString(*c.Account) {
		return fmt.Errorf("account: %q is not an ID such as acct_123", *c.Account)
	}
	return nil
}

// AccountOf returns the Stripe-Account of an operation, which is nil for the key's own.
func (s Reader) AccountOf(c Connected) (*string, error) {
	switch {
	case s.Account == "":
		return c.Account, nil
	case c.Account != nil && *c.Account != s.Account:
		return nil, evidence.Errorf(evidence.Invalid, "other_account", "this connection is for %s, not %s", s.Account, *c.Account)
	}
	return &s.Account, nil
}

// in returns a table as an operation's account sees it.
func (s Reader) in(c Connected, table stripeTable) (_ stripeTable, err error) {
	table.account, err = s.AccountOf(c)
	return table, err
}

// feeRefunded reports whether a refund's share of the application fee has gone
// back. Stripe does not link the two refunds, so they are paired by time.
func (s Reader) feeRefunded(ctx context.Context, account *string, refund stripeState) (bool, error) {
	if refund.charge == "" {
		return false, errors.New("the refund names no charge, so its application fee cannot be read")
	}
	charge, err := s.charges.Get(refund.charge, &stripe.ChargeParams{Params: stripe.Params{Context: ctx, StripeAccount: account}})
	if err != nil || charge.ApplicationFee == nil {
		return false, Classify(err)
	}
	// The fee is the platform's, whichever account holds the charge.
	fee, err := s.fees.Get(charge.ApplicationFee.ID, &stripe.ApplicationFeeParams{Params: stripe.Params{Context: ctx}})
	if err != nil {
		return false, Classify(err)
	}
	if nothingOwed := fee.Refunded || fee.Amount*refund.Amount < charge.Amount; fee.ID != "" && nothingOwed {
		return true, nil
	}
	// Stripe gives the newest ten. Any from the refund's second on would be among them.
	return slices.ContainsFunc(cmp.Or(fee.Refunds, new(stripe.FeeRefundList)).Data, func(back *stripe.FeeRefund) bool {
		return !time.Unix(back.Created, 0).Before(refund.Created)
	}), nil
}
