package sandbox_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/sandbox/slack"
	"github.com/readback/readback/internal/testkit/sandbox/stripe"
)

type box struct {
	*sandbox.Sandbox
	t *testing.T
}

type response struct {
	status int
	header http.Header
	text   string
	json   map[string]any
}

func start(t *testing.T) box {
	t.Parallel()
	s, err := sandbox.Start(0)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return box{s, t}
}

func (b box) do(method, path, body string, headers ...string) response {
	req, err := http.NewRequestWithContext(b.t.Context(), method, b.URL+path, strings.NewReader(body))
	require.NoError(b.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	require.NoError(b.t, err)
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	require.NoError(b.t, err)
	out := response{status: resp.StatusCode, header: resp.Header, text: string(text)}
	_ = json.Unmarshal(text, &out.json) // not every reply is an object
	return out
}

func (b box) slack(method string, fields ...string) response {
	form := url.Values{"token": {slack.Token}}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return b.do("POST", "/slack/"+method, form.Encode())
}

func (b box) stripe(method, path, key, body string) response {
	return b.do(method, "/stripe/v1/"+path, body, "Authorization", "Bearer "+stripe.Key, "Idempotency-Key", key)
}

func TestSlackRewritesText(t *testing.T) {
	b := start(t)
	b.slack("chat.postMessage", "channel", "#general", "text", "see https://x.com/a?b=1&amp;c=2, www.x.com & a@b.org 🎉 <!here> @channel")
	m := b.Slack.Messages("general")[0]
	assert.Equal(t, "see <https://x.com/a?b=1&amp;c=2>, <http://www.x.com|www.x.com> &amp; <mailto:a@b.org|a@b.org> :tada: <!here> @channel", m.Text)
	assert.Equal(t, []string{"<!here>"}, m.Pings())

	b.slack("chat.postMessage", "channel", "support", "blocks", `[{"type":"section","text":{"type":"mrkdwn","text":"hi @channel"}}]`)
	assert.Equal(t, []string{"<!channel>"}, b.Slack.Messages("support")[0].Pings())

	b.slack("chat.postMessage", "channel", "research", "text", strings.Repeat("a", 8001))
	assert.Len(t, b.Slack.Messages("research"), 3)
}

func TestSlackMetadata(t *testing.T) {
	b := start(t)
	id := b.Slack.AddChannel("general")
	dotted := b.slack("chat.postMessage", "channel", id, "text", "a", "metadata", `{"event_type":"a.b","event_payload":{"k":"lost"}}`)
	assert.Equal(t, "invalid_metadata_schema", dotted.json["warning"])
	posted := b.slack("chat.postMessage", "channel", id, "text", "b", "metadata", `{"event_type":"a_b","event_payload":{"k":"kept"}}`)
	b.slack("chat.update", "channel", id, "ts", posted.json["ts"].(string), "text", "edited")

	assert.NotContains(t, b.slack("conversations.history", "channel", id).text, "kept")
	all := b.slack("conversations.history", "channel", id, "include_all_metadata", "1").text
	assert.Contains(t, all, "kept")
	assert.Contains(t, all, "edited")
	assert.NotContains(t, all, "lost")
}

func TestSlackHistoryPages(t *testing.T) {
	b := start(t)
	id, first := b.Slack.AddChannel("general"), b.Slack.Say("general", "", "first")
	b.Slack.Say(id, first, "a reply")
	b.Slack.Fill(id, 450)
	assert.Equal(t, "channel_not_found", b.slack("conversations.history", "channel", "general").json["error"])
	assert.Len(t, b.slack("conversations.replies", "channel", id, "ts", first).json["messages"], 2)
	for oldest, want := range map[string]int{"": 451, first: 450} {
		seen := map[any]bool{}
		for cursor, more := "", true; more; more = cursor != "" {
			page := b.slack("conversations.history", "channel", id, "limit", "999", "oldest", oldest, "cursor", cursor).json
			for _, m := range page["messages"].([]any) {
				seen[m.(map[string]any)["ts"]] = true
			}
			cursor = page["response_metadata"].(map[string]any)["next_cursor"].(string)
		}
		assert.Len(t, seen, want)
	}
}

func TestStripeIdempotency(t *testing.T) {
	b := start(t)
	const refund = "payment_intent=pi_123&amount=100"
	assert.Equal(t, 400, b.stripe("POST", "refunds", "k", refund+"&currency=usd").status, "not cached: it failed validation")
	first := b.stripe("POST", "refunds", "k", refund)
	require.Equal(t, 200, first.status)

	id := first.json["id"].(string)
	b.Stripe.Hide(id)
	again := b.stripe("POST", "refunds", "k", refund)
	assert.Equal(t, first.json, again.json)
	assert.Equal(t, "true", again.header.Get("Idempotent-Replayed"))
	assert.Equal(t, 404, b.stripe("GET", "refunds/"+id, "", "").status)
	assert.Contains(t, b.stripe("POST", "refunds", "k", refund+"0").text, "idempotency_error")
	assert.Len(t, b.Stripe.Refunds("pi_123"), 1)

	b.Stripe.ForgetKeys()
	b.stripe("POST", "refunds", "k", refund)
	assert.Len(t, b.Stripe.Refunds("pi_123"), 2)
}

func TestStripeCachesA500(t *testing.T) {
	b := start(t)
	f := b.Faults.Add(fault.Spec{Kind: fault.ErrorAfterCommit, Op: stripe.OpCharge})
	for range 2 {
		assert.Equal(t, 500, b.stripe("POST", "payment_intents", "k", "amount=100&currency=usd&confirm=true&payment_method=pm_card_visa").status)
	}
	assert.Equal(t, 1, f.Fired())
	assert.Len(t, b.Stripe.Charges(""), 1)
}

func TestControlAPI(t *testing.T) {
	b := start(t)
	assert.Contains(t, b.do("POST", "/control/faults", `{"kind":"throttle","op":"slack.post"}`).text, slack.OpPost)
	assert.Contains(t, b.do("POST", "/control/faults", `{"kind":"throttle","opp":"x"}`).text, "opp")
	assert.Equal(t, 404, b.do("DELETE", "/control/faults/1", "").status)

	require.Equal(t, 200, b.do("POST", "/control/faults", `{"kind":"throttle","op":"slack.chat.*","delay":"2s","times":-1}`).status)
	assert.Equal(t, "2", b.slack("chat.postMessage", "channel", "general", "text", "refused").header.Get("Retry-After"))
	assert.EqualValues(t, 1, b.do("DELETE", "/control/faults/1", "").json["fired"])
	b.slack("chat.postMessage", "channel", "general", "text", "stored")

	b.do("POST", "/control/stripe/payments", `{"id":"pi_slow","payment_method":"pm_card_pendingRefund"}`)
	refund := b.stripe("POST", "refunds", "", "payment_intent=pi_slow").json
	assert.Equal(t, "pending", refund["status"])
	b.do("POST", "/control/stripe/"+refund["id"].(string)+"/status/failed", "")

	effects := b.do("GET", "/control/effects", "").text
	assert.Contains(t, effects, `"stored"`)
	assert.Contains(t, effects, `"failed"`)
	assert.NotContains(t, effects, "refused")
}

func TestMount(t *testing.T) {
	b := start(t)
	b.Mount(sandbox.Service{
		Name:    "echo",
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }),
		Env:     map[string]string{"ECHO_URL": b.ServiceURL("echo")},
		Effects: func() any { return "none" },
	})
	assert.Equal(t, "/a/b", b.do("GET", "/echo/a/b", "").text)
	assert.Contains(t, b.Environ(), "ECHO_URL="+b.URL+"/echo")
	assert.Equal(t, "none", b.do("GET", "/control/effects", "").json["echo"])
}
