// Package service is a stand-in for a running service, whose stored
// configuration need not be the one that it has loaded. It also publishes a
// directory, to a reader whose credentials are not the writer's.
package service

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// Token configures the service, and ReaderToken opens published files. Neither does the other's job.
const (
	Token       = "service-sandbox-admin"
	ReaderToken = "service-sandbox-reader"
)

// The operations that faults can aim at.
const (
	OpGetConfig = "service.config.get"
	OpPutConfig = "service.config.put"
	OpReload    = "service.reload"
	OpStatus    = "service.status"
	OpGetFile   = "service.files.get"
)

// MaxWorkers is the most that the service will load. It stores any number.
const MaxWorkers = 64

// Config is the service's configuration.
type Config struct {
	Workers  int    `json:"workers"`
	LogLevel string `json:"log_level"`
}

// Revision is a configuration that was stored.
type Revision struct {
	Revision int    `json:"revision"`
	Config   Config `json:"config"`
}

// Status is what the running process says of itself.
type Status struct {
	Loaded Revision `json:"loaded"`
	// Refused is the last revision that it would not load, and Error says why.
	Refused int    `json:"refused_revision"`
	Error   string `json:"error"`
}

// Server is the service. Its methods are safe for concurrent use.
type Server struct {
	// URL is the root of the API, and FilesURL that of the published files.
	URL, FilesURL string

	files string

	mu     sync.Mutex
	stored Revision
	// status takes over from before once lag is over.
	status, before Status
	lag            fault.Lag
}

// Mount adds the service to a sandbox. It publishes the files below a
// directory, except those in its subdirectory private.
func Mount(box *sandbox.Sandbox, files string) *Server {
	first := Revision{Revision: 1, Config: Config{Workers: 4, LogLevel: "info"}}
	s := &Server{URL: box.ServiceURL("service"), files: files, stored: first, status: Status{Loaded: first}}
	s.FilesURL = s.URL + "/files"
	mux, ops := http.NewServeMux(), []string{}
	route := func(pattern, op, token string, handle func(http.ResponseWriter, *http.Request, fault.Effect)) {
		ops = append(ops, op)
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+token {
				http.Error(w, "these credentials do not open this", http.StatusUnauthorized)
				return
			}
			box.Faults.Serve(w, r, fault.Endpoint{Op: op, Handle: handle})
		})
	}
	route("GET /config", OpGetConfig, Token, func(w http.ResponseWriter, _ *http.Request, _ fault.Effect) { answer(w, s.Stored()) })
	route("GET /status", OpStatus, Token, func(w http.ResponseWriter, _ *http.Request, _ fault.Effect) { answer(w, s.Status()) })
	route("PUT /config", OpPutConfig, Token, s.store)
	route("POST /reload", OpReload, Token, s.reload)
	route("GET /files/{path...}", OpGetFile, ReaderToken, s.publish)
	box.Mount(sandbox.Service{
		Name: "service", Handler: mux, Ops: ops,
		Env: map[string]string{
			"SERVICE_URL": s.URL, "SERVICE_TOKEN": Token,
			"READBACK_FILES_ROOT": files, "PUBLISHED_URL": s.FilesURL, "PUBLISHED_READER_TOKEN": ReaderToken,
		},
		Effects: func() any { return map[string]any{"stored": s.Stored(), "status": s.Status()} },
	})
	return s
}

// Stored returns the configuration that a reload would load.
func (s *Server) Stored() Revision {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stored
}

// Status returns what is running.
func (s *Server) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lag.Hidden() {
		return s.before
	}
	return s.status
}

func (s *Server) store(w http.ResponseWriter, r *http.Request, e fault.Effect) {
	var config Config
	if err := json.NewDecoder(r.Body).Decode(&config); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if workers, err := strconv.Atoi(e.Alter["workers"]); err == nil {
		config.Workers = workers
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !e.Discard && config != s.stored.Config {
		s.stored = Revision{Revision: s.stored.Revision + 1, Config: config}
	}
	answer(w, s.stored)
}

// reload answers "ok" whatever becomes of it, as a signal to a process would.
func (s *Server) reload(w http.ResponseWriter, _ *http.Request, e fault.Effect) {
	answer(w, map[string]bool{"ok": true})
	if e.Discard {
		return
	}
	before := s.Status()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before, s.lag = before, e.Lag
	if workers := s.stored.Config.Workers; workers < 1 || workers > MaxWorkers {
		s.status.Refused, s.status.Error = s.stored.Revision, "workers must be from 1 to "+strconv.Itoa(MaxWorkers)
		return
	}
	s.status = Status{Loaded: s.stored}
}

func (s *Server) publish(w http.ResponseWriter, r *http.Request, _ fault.Effect) {
	path := r.PathValue("path")
	if strings.HasPrefix(path, "private/") {
		http.Error(w, "this file is not shared with you", http.StatusForbidden)
		return
	}
	root, err := os.OpenRoot(s.files)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer func() { _ = root.Close() }()
	content, err := fs.ReadFile(root.FS(), path)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write(content)
}

func answer(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}
