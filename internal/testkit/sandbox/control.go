package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/sandbox/stripe"
)

const maxControlBytes = 1 << 20

// control answers one request of the control API with a value to send as JSON.
type control func(r *http.Request) (any, error)

var errNotFound = errors.New("not found")

func (s *Sandbox) routeControl() {
	routes := map[string]control{
		"GET /control/env":                         func(*http.Request) (any, error) { return s.Env(), nil },
		"GET /control/effects":                     s.listEffects,
		"GET /control/faults":                      s.listFaults,
		"POST /control/faults":                     s.addFault,
		"POST /control/faults/{id}/release":        s.onFault((*fault.Fault).Release),
		"DELETE /control/faults/{id}":              s.onFault((*fault.Fault).Clear),
		"POST /control/stripe/payments":            s.addPayment,
		"POST /control/stripe/{id}/status/{value}": s.setStripeStatus,
		"DELETE /control/stripe/keys":              s.forgetStripeKeys,
		"DELETE /control/stripe/{id}":              s.hideStripeObject,
		"PUT /control/slack/{channel}":             s.addSlackChannel,
		"DELETE /control/slack/{channel}/{ts}":     s.deleteSlackMessage,
	}
	index := slices.Sorted(maps.Keys(routes))
	routes["GET /{$}"] = func(*http.Request) (any, error) { return index, nil }
	for pattern, handle := range routes {
		// A web page must not be able to steer the sandbox through its visitor's browser.
		s.mux.Handle(pattern, http.NewCrossOriginProtection().Handler(handle))
	}
}

func (c control) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxControlBytes)
	body, err := c(r)
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := http.StatusBadRequest
		if errors.Is(err, errNotFound) {
			status = http.StatusNotFound
		}
		w.WriteHeader(status)
		body = map[string]string{"error": err.Error()}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body)
}

func decode(r *http.Request, into any) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read the JSON body: %w", err)
	}
	return nil
}

func done(found bool, what string) (any, error) {
	if !found {
		return nil, fmt.Errorf("%s: %w", what, errNotFound)
	}
	return map[string]bool{"ok": true}, nil
}

func (s *Sandbox) listEffects(*http.Request) (any, error) {
	effects := map[string]any{}
	for name, service := range s.mounted() {
		if service.Effects != nil {
			effects[name] = service.Effects()
		}
	}
	return effects, nil
}

// faultJSON is a [fault.Spec] on the wire, with the fault's ID and count in replies.
type faultJSON struct {
	ID       int        `json:"id"`
	Kind     fault.Kind `json:"kind"`
	Op       string     `json:"op"`
	Contains string     `json:"contains,omitempty"`
	Skip     int        `json:"skip,omitempty"`
	Times    int        `json:"times"`
	Delay    string     `json:"delay,omitempty"`
	Status   int        `json:"status,omitempty"`
	Code     string     `json:"code,omitempty"`
	Field    string     `json:"field,omitempty"`
	Value    string     `json:"value,omitempty"`
	Fired    int        `json:"fired"`
}

func (s *Sandbox) describe(f *fault.Fault) faultJSON {
	spec := f.Spec()
	view := faultJSON{
		ID: slices.Index(s.Faults.All(), f) + 1, Kind: spec.Kind, Op: spec.Op, Contains: spec.Contains, Skip: spec.Skip,
		Times: spec.Times, Status: spec.Status, Code: spec.Code, Field: spec.Field, Value: spec.Value, Fired: f.Fired(),
	}
	if spec.Delay > 0 {
		view.Delay = spec.Delay.String()
	}
	return view
}

func (s *Sandbox) listFaults(*http.Request) (any, error) {
	views := []faultJSON{}
	for _, f := range s.Faults.All() {
		views = append(views, s.describe(f))
	}
	return views, nil
}

func (s *Sandbox) addFault(r *http.Request) (any, error) {
	var in faultJSON
	if err := decode(r, &in); err != nil {
		return nil, err
	}
	delay, err := time.ParseDuration(cmp.Or(in.Delay, "0"))
	if err != nil {
		return nil, fmt.Errorf("delay: %w", err)
	}
	spec := fault.Spec{
		Kind: in.Kind, Op: in.Op, Contains: in.Contains, Skip: in.Skip, Times: in.Times, Delay: delay,
		Status: in.Status, Code: in.Code, Field: in.Field, Value: in.Value,
	}
	if err := errors.Join(spec.Validate(), s.checkOp(spec.Op)); err != nil {
		return nil, err
	}
	return s.describe(s.Faults.Add(spec)), nil
}

// checkOp refuses an operation that no request could ever match. The usual
// mistake is a task's action, such as slack.post.
func (s *Sandbox) checkOp(op string) error {
	name, _, _ := strings.Cut(op, ".")
	ops := s.mounted()[name].Ops
	if len(ops) == 0 || slices.ContainsFunc(ops, func(known string) bool { return fault.MatchOp(op, known) }) {
		return nil
	}
	return fmt.Errorf("op %q is not one of %s", op, strings.Join(ops, ", "))
}

func (s *Sandbox) onFault(do func(*fault.Fault)) control {
	return func(r *http.Request) (any, error) {
		id, _ := strconv.Atoi(r.PathValue("id"))
		all := s.Faults.All()
		if id < 1 || id > len(all) {
			return done(false, "fault "+r.PathValue("id"))
		}
		do(all[id-1])
		return s.describe(all[id-1]), nil
	}
}

func (s *Sandbox) addPayment(r *http.Request) (any, error) {
	var payment stripe.Object
	if err := decode(r, &payment); err != nil {
		return nil, err
	}
	return map[string]string{"id": s.Stripe.AddPayment(payment)}, nil
}

func (s *Sandbox) setStripeStatus(r *http.Request) (any, error) {
	return done(s.Stripe.SetStatus(r.PathValue("id"), r.PathValue("value")), r.PathValue("id"))
}

func (s *Sandbox) forgetStripeKeys(*http.Request) (any, error) {
	s.Stripe.ForgetKeys()
	return done(true, "")
}

func (s *Sandbox) hideStripeObject(r *http.Request) (any, error) {
	return done(s.Stripe.Hide(r.PathValue("id")), r.PathValue("id"))
}

func (s *Sandbox) addSlackChannel(r *http.Request) (any, error) {
	return map[string]string{"id": s.Slack.AddChannel(r.PathValue("channel"))}, nil
}

func (s *Sandbox) deleteSlackMessage(r *http.Request) (any, error) {
	return done(s.Slack.Delete(r.PathValue("channel"), r.PathValue("ts")), "message "+r.PathValue("ts"))
}
