package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync"

	"github.com/readback/readback/activities/connector"
	stripeconnector "github.com/readback/readback/activities/stripe"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

type charge struct {
	task.Money
	Customer      string `json:"customer"`
	PaymentMethod string `json:"payment_method"`
}

// sabotaged returns two copies of stripe.charge, each with one mistake that
// stays hidden for as long as nothing goes wrong.
func sabotaged() ([]*connector.Connection, error) {
	registry, err := connector.NewRegistry(stripeconnector.New("stripe", stripeconnector.Config{
		APIKey: os.Getenv("STRIPE_API_KEY"), URL: os.Getenv("STRIPE_API_URL"),
	}))
	if err != nil {
		return nil, err
	}
	s := &stripe{registry: registry}
	return []*connector.Connection{s.connection("echoing", s.send, echo), s.connection("rekeying", s.sendRekeyed, s.verify)}, nil
}

// echo is a verifier that reports its arguments as what it found.
func echo(_ context.Context, w evidence.Write[charge]) (evidence.Observation, error) {
	args := task.ValueOf(w.Args)
	return evidence.Observation{Expected: args, Found: []evidence.Object{{Ref: "echo:" + w.Key, State: args}}}, nil
}

// sendRekeyed gives every resend a key of its own.
func (s *stripe) sendRekeyed(ctx context.Context, r connector.Request[charge]) task.Reply {
	if _, again := s.sent.LoadOrStore(r.Key, true); again {
		r.Key += "-" + rand.Text()
	}
	return s.send(ctx, r)
}

// stripe lends out the two halves of the real operation.
type stripe struct {
	registry *connector.Registry
	sent     sync.Map
}

const operation = "stripe.charge"

func (s *stripe) connection(name string, send func(context.Context, connector.Request[charge]) task.Reply, verify evidence.Verifier[charge]) *connector.Connection {
	original, _ := s.registry.Operation(operation)
	c := &connector.Connection{Name: name}
	connector.AddWrite(c, "charge", connector.Write[charge]{
		Summary: original.Summary, Traits: original.Traits, Send: send, Amount: func(args charge) task.Money { return args.Money },
	}, func(ctx context.Context, w evidence.Write[charge]) (evidence.Observation, error) {
		if w.Since.IsZero() {
			return s.verify(ctx, w) // An echo before the first send would stop all sends, which any test notices.
		}
		return verify(ctx, w)
	})
	return c
}

func (s *stripe) send(ctx context.Context, r connector.Request[charge]) task.Reply {
	return s.registry.SendUnclaimed(ctx, operation, task.ValueOf(r.Args), r.Key)
}

func (s *stripe) verify(ctx context.Context, w evidence.Write[charge]) (evidence.Observation, error) {
	found := s.registry.Observe(ctx, connector.Lookup{Operation: operation, Write: evidence.Write[task.Value]{
		Args: task.ValueOf(w.Args), Key: w.Key, Refs: w.Refs, Search: w.Search, Since: w.Since, Receipt: w.Receipt,
	}})
	seen := evidence.Observation{Expected: found.Expected}
	switch found.Verdict {
	case task.VerdictAbsent:
	case task.VerdictMatched, task.VerdictMismatch:
		seen.Found = []evidence.Object{{Ref: found.Ref, State: found.Observed}}
	default:
		return seen, errors.New(string(found.Verdict) + ": " + found.Message)
	}
	return seen, nil
}
