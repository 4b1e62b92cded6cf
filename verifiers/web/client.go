package web

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// NewReadClient returns the client to give a vendor's SDK on the read side. It
// sends only GET, and POST to the paths that end in one of readingPosts, so the
// SDK cannot write whatever it is asked. It follows no redirect, which would
// take the credentials elsewhere.
func NewReadClient(readingPosts ...string) *http.Client {
	return &http.Client{
		Transport: readOnly{posts: readingPosts, next: &http.Transport{
			Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 32, IdleConnTimeout: 30 * time.Second,
		}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type readOnly struct {
	posts []string
	next  http.RoundTripper
}

func (t readOnly) RoundTrip(req *http.Request) (*http.Response, error) {
	ends := func(path string) bool { return strings.HasSuffix(req.URL.Path, "/"+path) }
	if req.Method == http.MethodGet || req.Method == http.MethodPost && slices.ContainsFunc(t.posts, ends) {
		return Bounded(t.next.RoundTrip(req))
	}
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return nil, evidence.Errorf(evidence.Invalid, "not_a_read", "%s %s is not among the reads that NewReadClient was given", req.Method, req.URL.EscapedPath())
}

// Bounded fails the reading of a body at four times [task.MaxObservedSize]. SDKs would read any amount.
func Bounded(resp *http.Response, err error) (*http.Response, error) {
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, 4*task.MaxObservedSize)
	}
	return resp, err
}

// fetchClient follows redirects on the first request's host only.
var fetchClient = &http.Client{
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
		// Servers change or weaken the ETag of what they compress, and If-Match would then never hold.
		DisableCompression: true,
	},
	CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch {
		case !sameOrigin(via[0].URL, next.URL):
			return errOtherHost(via[0].URL, next.URL)
		case next.Method != via[0].Method:
			return evidence.Errorf(evidence.Invalid, "redirected", "%s redirects, and the redirect would drop the question that was posted", via[0].URL.EscapedPath())
		case len(via) > maxRedirects:
			return evidence.Errorf(evidence.Invalid, "too_many_redirects", "%s redirects more than %d times", via[0].URL.EscapedPath(), maxRedirects)
		}
		return nil
	},
}
