package stripe

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// Event is the body of a webhook. Post it again to repeat it, or hold it back
// to deliver it out of order.
type Event json.RawMessage

// Event describes the present state of a payment or a refund. Like Stripe's
// events for changes that no request caused, it names no idempotency key.
func (s *Server) Event(id string) (Event, error) {
	var event object
	found := s.with(id, func(o *Object) {
		eventType := "refund.updated"
		switch {
		case o.kind == kindRefund:
		case o.Status == "requires_payment_method":
			eventType = "payment_intent.payment_failed"
		default:
			eventType = "payment_intent." + o.Status
		}
		event = object{
			"id": "evt_" + rand.Text(), "object": "event", "type": eventType, "created": time.Now().Unix(),
			// An endpoint has an API version of its own, usually newer than the client's.
			"api_version": "2024-06-20", "data": object{"object": o.wire()},
			"request": object{"id": nil, "idempotency_key": nil},
		}
	})
	if !found {
		return nil, fmt.Errorf("no payment or refund has the ID %q", id)
	}
	return json.Marshal(event)
}

// Post sends the event to an endpoint and returns the HTTP status. Stripe
// signs with [WebhookSecret] and the present time.
func (e Event) Post(ctx context.Context, endpoint, secret string, signedAt time.Time) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(e))
	if err != nil {
		return 0, err
	}
	mac := hmac.New(sha256.New, []byte(secret))
	_, _ = fmt.Fprintf(mac, "%d.%s", signedAt.Unix(), []byte(e))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Stripe-Signature", fmt.Sprintf("t=%d,v1=%x", signedAt.Unix(), mac.Sum(nil)))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}
