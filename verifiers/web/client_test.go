package web_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/verifiers/web"
)

func TestAReadClientSendsNoWrite(t *testing.T) {
	var arrived atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { arrived.Store(true) }))
	defer server.Close()
	client := web.NewReadClient("auth.test")
	for request, reads := range map[string]bool{
		"GET /v1/refunds": true, "POST /api/auth.test": true,
		"POST /v1/refunds": false, "POST /api/oauth.test": false, "POST /api/chat.postMessage?a=/auth.test": false,
		"PUT /api/auth.test": false, "PATCH /a": false, "DELETE /a": false,
	} {
		method, path, _ := strings.Cut(request, " ")
		req, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, nil)
		require.NoError(t, err)
		resp, err := client.Do(req)
		if err == nil {
			_ = resp.Body.Close()
		}
		assert.Equal(t, reads, err == nil, "%s: %v", request, err)
		assert.Equal(t, reads, arrived.Swap(false), request)
	}
}
