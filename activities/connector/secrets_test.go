package connector_test

import (
	"context"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

func TestEveryFieldIsStruck(t *testing.T) {
	const token = "sesame/open+12"
	keyed := func(n int) task.Value { return task.ValueOf(map[string]any{"a": map[string]int{token: n}}) }
	c := &connector.Connection{Name: "c", Secrets: []string{token}}
	connector.AddWrite(c, "put", connector.Write[struct{}]{Send: func(context.Context, connector.Request[struct{}]) task.Reply {
		return task.Reply{Code: token, Message: token, Ref: token, Version: token, RequestRef: token, Receipt: keyed(1)}
	}}, func(context.Context, evidence.Write[struct{}]) (evidence.Observation, error) {
		return evidence.Observation{Expected: keyed(1), Found: []evidence.Object{{Ref: token, Version: token, State: keyed(2)}, {Ref: token + "2"}}}, nil
	})
	registry, err := connector.NewRegistry(c)
	require.NoError(t, err)

	finding := registry.Observe(t.Context(), connector.Lookup{Operation: "c.put"})
	assert.Equal(t, []string{"[secret]", "[secret]2"}, finding.Copies)
	assert.Equal(t, "a.[secret]", finding.Diff[0].Path)
	assert.NotContains(t, task.ValueOf([]any{finding, registry.SendUnclaimed(t.Context(), "c.put", task.Value{}, "k")}).String(), "sesame")
}

func TestThePartsOfACredentialAreSecrets(t *testing.T) {
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	secrets := connector.CredentialsIn(map[string]string{
		"Authorization": basic("ann@example.com:open-sesame"), "Proxy-Authorization": basic("sk_live_12345:"), "Cookie": "a=1; session=abcdefgh", "Accept": "application/json",
	})
	assert.Subset(t, secrets, []string{"open-sesame", "sk_live_12345", "abcdefgh"})
	assert.NotContains(t, secrets, "ann@example.com")
	assert.NotContains(t, secrets, "application/json")
}
