package fleet_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
)

const apiKey = "an-api-key-for-temporal"

// gateway stands before Temporal as a hosted service's does. It wants a client
// certificate and the API key. One self-signed certificate serves both ends.
func (f *fleet) gateway() (address, certFile, keyFile string) {
	t := f.t
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	certPEM, trusted := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), x509.NewCertPool()
	require.True(t, trusted.AppendCertsFromPEM(certPEM))

	grpc := &http.Transport{Protocols: new(http.Protocols)}
	grpc.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: f.Server.Address})
	proxy.Transport, proxy.ErrorLog = grpc, log.New(io.Discard, "", 0)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+apiKey {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, proxy.ErrorLog
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: trusted,
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "https://"), f.writeFile("cert.pem", string(certPEM)),
		f.writeFile("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func TestAProfileWithTLSAndAnAPIKey(t *testing.T) {
	t.Parallel()
	f := newFleet(t, testenv.Temporal(t))
	address, cert, key := f.gateway()
	profiles := f.writeFile("temporal.toml", fmt.Sprintf(`
[profile.hosted]
tls = {server_ca_cert_path = '%s', client_cert_path = '%[1]s', client_key_path = '%s'}
[profile.anonymous]
tls = {server_ca_cert_path = '%[1]s'}
[profile.distrustful]
tls = {client_cert_path = '%[1]s', client_key_path = '%[2]s'}
`, cert, key))
	through := func(profile, apiKey string) []string {
		return []string{"TEMPORAL_ADDRESS=" + address, "TEMPORAL_CONFIG_FILE=" + profiles, "TEMPORAL_PROFILE=" + profile, "TEMPORAL_API_KEY=" + apiKey}
	}
	for _, env := range [][]string{through("hosted", "a-revoked-api-key"), through("anonymous", apiKey), through("distrustful", apiKey)} {
		refused := f.launch(env...)
		assert.Equal(t, 1, refused.Wait(), env)
		assert.Contains(t, refused.Output(), "TLS and the API key")
		assert.NotContains(t, refused.Output(), "-api-key")
	}

	f.worker(through("hosted", apiKey)...)
	k := f.task("hosted")
	run := f.spawn(testenv.Binary(t, "./starter"), through("hosted", apiKey), "run", f.writeFile("task.yaml", "id: "+k.ID+f.payment(k)))
	assert.Equal(t, task.StatusCompleted.ExitCode(), run.Wait())
	assert.Equal(t, 1, f.charges(k))
}
