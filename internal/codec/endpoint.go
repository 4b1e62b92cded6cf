package codec

import (
	"crypto/sha256"
	"crypto/subtle"
	"io"
	"net/http"
	"slices"
	"strings"

	"go.temporal.io/sdk/converter"
)

// maxRequest bounds one request to the endpoint. Temporal's own limit on a
// message is 4 MiB, and JSON spells it in base64.
const maxRequest = 8 << 20

// Endpoint serves Temporal's codec protocol, POST encode and POST decode, to
// callers that hold the token. Browsers may call it from the given origins only.
//
// The Temporal CLI sends the token as a bearer token. The web UI cannot be given
// a header, so its user signs in once with GET, giving the token as the password,
// and the browser repeats it.
func (c Codec) Endpoint(token string, origins []string) http.Handler {
	c.strict = false
	protocol := http.MaxBytesHandler(converter.NewPayloadCodecHTTPHandler(c), maxRequest)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		if origin := r.Header.Get("Origin"); origin != "" {
			if !slices.Contains(origins, origin) {
				http.Error(w, "this origin is not in codec.origins", http.StatusForbidden)
				return
			}
			allow(w.Header(), origin)
		}
		switch {
		case r.Method == http.MethodOptions: // A browser's preflight never carries credentials.
			w.WriteHeader(http.StatusNoContent)
		case !holds(r, token):
			w.Header().Set("WWW-Authenticate", `Basic realm="Readback codec"`)
			http.Error(w, "send the codec token as a bearer token or as the password", http.StatusUnauthorized)
		case r.Method == http.MethodGet:
			_, _ = io.WriteString(w, "Signed in. Temporal's web UI can now show payloads in this browser.\n")
		default:
			protocol.ServeHTTP(w, r)
		}
	})
}

func allow(header http.Header, origin string) {
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true")
	header.Set("Access-Control-Allow-Methods", http.MethodPost)
	header.Set("Access-Control-Allow-Headers", "Authorization, Authorization-Extras, Content-Type, X-Namespace")
	header.Set("Vary", "Origin")
}

func holds(r *http.Request, token string) bool {
	given, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		_, given, ok = r.BasicAuth()
	}
	// Digests are compared so that the time taken does not tell the token's length.
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return ok && token != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
