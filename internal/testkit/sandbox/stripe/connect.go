package stripe

import (
	"net/http"
	"strings"
	"time"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// accountOf returns the connected account that a request acts in, or "" for the platform.
func accountOf(r *http.Request) string { return r.Header.Get("Stripe-Account") }

// AddAccount connects an account, which has [Customer] too. It sees only its own payments and refunds.
func (s *Server) AddAccount(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accounts[id] = true
}

// A payment's charge and fee have its ID behind a prefix.
const (
	chargePrefix = "ch_"
	feePrefix    = "fee_"
)

func (s *Server) getCharge(r *http.Request, _ fault.Effect) reply {
	p := s.payments.byID[strings.TrimPrefix(r.PathValue("id"), chargePrefix)]
	if !p.visibleTo(r) {
		return missing(http.StatusNotFound, "charge", r.PathValue("id"))
	}
	charge := object{"id": r.PathValue("id"), "object": "charge", "amount": p.Amount}
	if p.ApplicationFee > 0 {
		charge["application_fee"] = feePrefix + p.ID
	}
	return reply{status: http.StatusOK, body: charge}
}

// getFee serves the platform alone, whose fee it is.
func (s *Server) getFee(r *http.Request, _ fault.Effect) reply {
	p := s.payments.byID[strings.TrimPrefix(r.PathValue("id"), feePrefix)]
	if p == nil || p.ApplicationFee == 0 || accountOf(r) != "" {
		return missing(http.StatusNotFound, "application_fee", r.PathValue("id"))
	}
	refunds, back := []object{}, int64(0)
	for _, refund := range s.refunds.byOwner[p.ID] {
		if share := p.ApplicationFee * refund.Amount / p.Amount; refund.FeeRefunded && share > 0 {
			refunds, back = append(refunds, object{"id": "fr_" + refund.ID, "amount": share, "created": refund.Created.Unix()}), back+share
		}
	}
	return reply{status: http.StatusOK, body: object{
		"id": r.PathValue("id"), "object": "application_fee", "amount": p.ApplicationFee, "amount_refunded": back,
		"refunded": back == p.ApplicationFee, "refunds": object{"object": "list", "data": refunds},
	}}
}

// searchLag is the longest that Stripe says its search can lag.
const searchLag = time.Hour

// search knows one query: by customer and one field of the metadata.
func (s *Server) search(r *http.Request, _ fault.Effect) reply {
	query := strings.Split(r.FormValue("query"), "'")
	if len(query) != 7 || query[0] != "customer:" || query[2] != " AND metadata[" || query[4] != "]:" {
		return invalid("", "The query cannot be parsed.")
	}
	data := []object{}
	for _, p := range s.payments.byOwner[query[1]] {
		if p.visibleTo(r) && time.Since(p.Created) > searchLag && strings.EqualFold(p.Metadata[query[3]], query[5]) {
			data = append(data, p.wire())
		}
	}
	return reply{status: http.StatusOK, body: object{"object": "search_result", "data": data, "has_more": false}}
}
