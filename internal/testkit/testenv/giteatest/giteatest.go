// Package giteatest runs a real Gitea for tests, on loopback. Without it a test skips, or fails when CI=true.
package giteatest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/testenv"
)

// Owner is the administrator. Faults aim at OpWrite, which is every request but a GET.
const (
	Owner   = "acme"
	OpWrite = "gitea.write"
)

// Server is a Gitea process.
type Server struct {
	// URL is the API's root behind a proxy that injects Faults, and DirectURL is Gitea's own.
	URL, DirectURL string
	// Token is the Owner's.
	Token  string
	Faults *fault.Set
}

const settings = `RUN_MODE = prod
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$32
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

// Start starts a server that ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	program := testenv.Tool(t, "gitea", "micromamba install -c conda-forge gitea")
	dir, port := t.TempDir(), testenv.FreePort(t)
	direct := &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)}
	s := &Server{DirectURL: direct.String() + "/api/v1", Faults: new(fault.Set)}
	proxy := httptest.NewServer(s.proxy(httputil.NewSingleHostReverseProxy(direct)))
	t.Cleanup(proxy.Close)
	t.Cleanup(s.Faults.Clear)
	s.URL = proxy.URL + "/api/v1"

	file := filepath.Join(dir, "app.ini")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, settings, port, proxy.URL), 0o600))
	gitea := func(args ...string) *exec.Cmd {
		return testenv.Command(program, []string{"HOME=" + dir}, append([]string{"--work-path", dir, "--config", file}, args...)...)
	}
	testenv.Start(t, gitea("web"))
	testenv.Await(t, "Gitea to answer", func() error { return s.call(http.MethodGet, "/version", nil, nil) })
	out, err := gitea("admin", "user", "create", "--admin", "--username", Owner, "--email", Owner+"@example.test", "--random-password",
		"--must-change-password=false", "--access-token", "--access-token-scopes", "all").CombinedOutput()
	require.NoError(t, err, "%s", out)
	_, token, found := strings.Cut(string(out), "Access token was successfully created... ")
	require.True(t, found, "%s", out)
	s.Token = strings.Fields(token)[0]
	return s
}

// proxy alters a field by replacing its first line, which leaves a marker below it in place.
func (s *Server) proxy(forward *httputil.ReverseProxy) http.HandlerFunc {
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return func(client http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			forward.ServeHTTP(client, r)
			return
		}
		s.Faults.Serve(client, r, fault.Endpoint{Op: OpWrite, Handle: func(w http.ResponseWriter, r *http.Request, e fault.Effect) {
			if e.Discard {
				w.WriteHeader(http.StatusCreated)
				_, _ = io.WriteString(w, "{}")
				return
			}
			if e.Alter != nil {
				var body map[string]any
				_ = json.NewDecoder(r.Body).Decode(&body) // Gitea refuses what is left of another body.
				for field, value := range e.Alter {
					_, rest, _ := strings.Cut(fmt.Sprint(body[field]), "\n")
					body[field] = value + "\n" + rest
				}
				altered, _ := json.Marshal(body)
				r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(altered)), int64(len(altered))
			}
			if w == client {
				forward.ServeHTTP(w, r)
			} else {
				insist(forward, w, r)
			}
		}})
	}
}

// insist is for a write whose reply a fault keeps from the client, and that a test therefore takes as made.
// Gitea puts a merge off while it checks the pull request, which it may begin again some time after any push.
func insist(gitea http.Handler, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // It is in memory.
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(100 * time.Millisecond) {
		reply := httptest.NewRecorder()
		r.Body = io.NopCloser(bytes.NewReader(body))
		gitea.ServeHTTP(reply, r)
		if !strings.Contains(reply.Body.String(), "try again later") || time.Now().After(deadline) {
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
			return
		}
	}
}

// Call makes a request as the Owner, past the proxy. body and into may be nil.
func (s *Server) Call(t testing.TB, method, path string, body, into any) {
	t.Helper()
	assert.NoError(t, s.call(method, path, body, into))
}

// Has reports whether a GET succeeds, and decodes its reply if so.
func (s *Server) Has(path string, into any) bool {
	return s.call(http.MethodGet, path, nil, into) == nil
}

func (s *Server) call(method, path string, body, into any) error {
	content, err := json.Marshal(body)
	if err != nil {
		return err
	}
	req, err := http.NewRequest(method, s.DirectURL+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if s.Token != "" {
		req.Header.Set("Authorization", "Bearer "+s.Token)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(resp.Body)
	switch {
	case err != nil || resp.StatusCode/100 != 2:
		return fmt.Errorf("%s %s: %s %s (%w)", method, path, resp.Status, reply, err)
	case into == nil:
		return nil
	}
	return json.Unmarshal(reply, into)
}

// Description returns the server's own description of its API.
func (s *Server) Description(t testing.TB) []byte {
	t.Helper()
	root := Server{DirectURL: strings.TrimSuffix(s.DirectURL, "/api/v1")}
	var description json.RawMessage
	require.NoError(t, root.call(http.MethodGet, "/swagger.v1.json", nil, &description))
	return description
}

// Name returns a name that nothing has.
func Name() string { return "n" + strings.ToLower(rand.Text()[:10]) }

// AddRepository makes a private repository of the Owner's, with a first commit on main.
func (s *Server) AddRepository(t testing.TB) (name string) {
	t.Helper()
	name = Name()
	s.Call(t, http.MethodPost, "/user/repos", map[string]any{"name": name, "private": true, "auto_init": true, "default_branch": "main"}, nil)
	return name
}

// AddUser makes a user who has access to nothing.
func (s *Server) AddUser(t testing.TB) (name string) {
	t.Helper()
	name = Name()
	s.Call(t, http.MethodPost, "/admin/users", map[string]any{"username": name, "email": name + "@example.test", "password": Password, "must_change_password": false}, nil)
	return name
}

// Password is that of every user but the Owner.
const Password = "a-test-password"

// AddIssue opens an issue in a repository of the Owner's.
func (s *Server) AddIssue(t testing.TB, repository string) (number int) {
	t.Helper()
	var issue struct{ Number int }
	s.Call(t, http.MethodPost, "/repos/"+Owner+"/"+repository+"/issues", map[string]string{"title": "An issue"}, &issue)
	return issue.Number
}

// Unmarked is a body without the comment that holds a write's key.
func Unmarked(body string) string {
	text, _, _ := strings.Cut(body, "\n\n<!-- readback:")
	return text
}
