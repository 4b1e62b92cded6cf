package codec_test

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/readback/readback/internal/codec"
)

var (
	oldKey = base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{1}, 32))
	newKey = base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{2}, 32))
)

func withKeys(t *testing.T, keys string) codec.Codec {
	c, err := codec.New(keys)
	require.NoError(t, err)
	return c
}

func optionsOf(c codec.Codec) (options client.Options) {
	c.Apply(&options)
	return options
}

func sealed(t *testing.T, keys string) *commonpb.Payload {
	payload, err := optionsOf(withKeys(t, keys)).DataConverter.ToPayload("order 1042")
	require.NoError(t, err)
	return payload
}

func opened(c codec.Codec, payload *commonpb.Payload) (text string, err error) {
	err = optionsOf(c).DataConverter.FromPayload(payload, &text)
	return text, err
}

func TestRotation(t *testing.T) {
	rotated := withKeys(t, newKey+", "+oldKey+"\n")
	for _, keys := range []string{"", oldKey, newKey} {
		payload := sealed(t, keys)
		assert.Equal(t, keys == "", bytes.Contains(payload.GetData(), []byte("1042")))
		text, err := opened(rotated, payload)
		require.NoError(t, err)
		assert.Equal(t, "order 1042", text)
	}
	assert.Equal(t, withKeys(t, newKey).KeyID(), rotated.KeyID(), "the first key encrypts")
	once, again := sealed(t, newKey), sealed(t, newKey)
	assert.NotEqual(t, once.GetData(), again.GetData(), "equal texts do not show as equal")
}

func TestMissingKeyIsNamed(t *testing.T) {
	for _, c := range []codec.Codec{{}, withKeys(t, oldKey)} {
		_, err := opened(c, sealed(t, newKey))
		require.ErrorContains(t, err, withKeys(t, newKey).KeyID())
		require.ErrorContains(t, err, codec.KeysVariable)
		assert.Panics(t, func() { _, _ = opened(c.ForWorker(), sealed(t, newKey)) })
	}
}

func TestDamageIsDetected(t *testing.T) {
	c, whole := withKeys(t, oldKey).ForWorker(), sealed(t, oldKey)
	for i := range whole.GetData() {
		flipped := bytes.Clone(whole.GetData())
		flipped[i] ^= 1
		for _, data := range [][]byte{flipped, whole.GetData()[:i]} {
			_, err := opened(c, &commonpb.Payload{Metadata: whole.GetMetadata(), Data: data})
			require.ErrorContains(t, err, "damaged")
		}
	}
}

func TestBadKeyIsNotPrinted(t *testing.T) {
	_, err := codec.New(oldKey + ",aHVudGVyMg==")
	require.ErrorContains(t, err, "READBACK_ENCRYPTION_KEYS: key 2")
	assert.NotContains(t, err.Error(), "aHVudGVyMg")
}

func TestFailuresAreEncrypted(t *testing.T) {
	failures := optionsOf(withKeys(t, oldKey)).FailureConverter
	failure := failures.ErrorToFailure(temporal.NewNonRetryableApplicationError("order 1042 differs", "failed", nil, "order 1042"))
	assert.NotContains(t, failure.String(), "order 1042")

	var back *temporal.ApplicationError
	require.ErrorAs(t, failures.FailureToError(failure), &back)
	assert.Equal(t, "order 1042 differs", back.Message())
	assert.Equal(t, "failed", back.Type())
}

func TestEndpointSpeaksTheProtocol(t *testing.T) {
	server := httptest.NewServer(withKeys(t, oldKey).ForWorker().Endpoint("the-token", nil))
	defer server.Close()
	remote := converter.NewRemoteDataConverter(converter.GetDefaultDataConverter(), converter.RemoteDataConverterOptions{
		Endpoint:      server.URL,
		ModifyRequest: func(r *http.Request) error { r.Header.Set("Authorization", "Bearer the-token"); return nil },
	})
	payload, err := remote.ToPayload("order 7")
	require.NoError(t, err)
	assert.NotContains(t, string(payload.GetData()), "order 7")
	var text string
	require.NoError(t, remote.FromPayload(payload, &text))
	assert.Equal(t, "order 7", text)
	require.ErrorContains(t, remote.FromPayload(sealed(t, newKey), &text), codec.KeysVariable)
}

func TestEndpointAccess(t *testing.T) {
	const ui = "http://localhost:8233"
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:the-token"))
	for name, c := range map[string]struct {
		token, method, authorization, origin, body string
		want                                       int
	}{
		"bearer":         {"the-token", "POST", "Bearer the-token", "", "{}", 200},
		"web UI":         {"the-token", "POST", basic, ui, "{}", 200},
		"sign-in":        {"the-token", "GET", basic, "", "", 200},
		"preflight":      {"the-token", "OPTIONS", "", ui, "", 204},
		"no token":       {"the-token", "POST", "", ui, "{}", 401},
		"wrong token":    {"the-token", "POST", "Bearer the-toke", "", "{}", 401},
		"none was set":   {"", "POST", "Bearer ", "", "{}", 401},
		"another origin": {"the-token", "POST", basic, "http://localhost:1", "{}", 403},
		"too large":      {"the-token", "POST", basic, "", "{}" + strings.Repeat(" ", 8<<20), 400},
	} {
		request := httptest.NewRequest(c.method, "/codec/decode", strings.NewReader(c.body))
		request.Header.Set("Authorization", c.authorization)
		request.Header.Set("Origin", c.origin)
		reply := httptest.NewRecorder()
		withKeys(t, oldKey).Endpoint(c.token, []string{ui}).ServeHTTP(reply, request)
		assert.Equal(t, c.want, reply.Code, name)
		assert.Equal(t, c.origin == ui, reply.Header().Get("Access-Control-Allow-Origin") != "", name)
	}
}
