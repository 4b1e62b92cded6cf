// Package salesforce is a stand-in for the REST API of a Salesforce org with
// the objects Account, Contact and Lead: OAuth client credentials, describe,
// reads, upserts, conditional updates, an assignment rule and a little SOQL.
//
// A fault that alters a field to "" drops that field from the write, as a trigger can.
package salesforce

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// The credentials of the org's one app.
const (
	ClientID     = "salesforce-sandbox-app"
	ClientSecret = "salesforce-sandbox-secret"
)

// The operations that faults can aim at.
const (
	OpToken    = "salesforce.token"
	OpDescribe = "salesforce.describe"
	OpGet      = "salesforce.get"
	OpUpsert   = "salesforce.upsert"
	OpUpdate   = "salesforce.update"
	OpQuery    = "salesforce.query"
)

// Server is the org. Its methods are safe for concurrent use.
type Server struct {
	// URL stands for the org's My Domain.
	URL string

	mu      sync.Mutex
	tokens  map[string]bool
	rows    []*row
	cursors map[string]cursor
	// leadOwner is whom the assignment rule gives every Lead to, if there is one.
	leadOwner string
}

// handler runs with the server's lock held.
type handler func(w http.ResponseWriter, r *http.Request, e fault.Effect)

// Mount adds an empty org to a sandbox.
func Mount(box *sandbox.Sandbox) *Server {
	s := &Server{URL: box.ServiceURL("salesforce"), tokens: map[string]bool{}, cursors: map[string]cursor{}}
	mux := http.NewServeMux()
	route := func(method, path, op string, handle handler) {
		mux.HandleFunc(method+" /services"+path, func(w http.ResponseWriter, r *http.Request) {
			box.Faults.Serve(w, r, fault.Endpoint{Op: op, Handle: s.admit(op, handle), Refuse: func(w http.ResponseWriter, status int, code string) {
				refuse(w, status, cmp.Or(code, "UNKNOWN_EXCEPTION"), http.StatusText(status))
			}})
		})
	}
	const api, objects = "/data/{version}", "/data/{version}/sobjects/{object}"
	route("POST", "/oauth2/token", OpToken, s.login)
	route("GET", api+"/{$}", OpDescribe, func(w http.ResponseWriter, r *http.Request, _ fault.Effect) {
		answer(w, http.StatusOK, map[string]string{"sobjects": r.URL.Path + "sobjects"})
	})
	route("GET", objects+"/describe", OpDescribe, describe)
	route("GET", objects+"/{value}", OpGet, s.get)
	route("GET", objects+"/{field}/{value}", OpGet, s.get)
	route("PATCH", objects+"/{value}", OpUpdate, s.update)
	route("PATCH", objects+"/{field}/{value}", OpUpsert, s.upsert)
	route("GET", api+"/query", OpQuery, s.query)
	route("GET", api+"/query/{cursor}", OpQuery, s.queryMore)
	box.Mount(sandbox.Service{
		Name: "salesforce", Handler: mux, Ops: []string{OpToken, OpDescribe, OpGet, OpUpsert, OpUpdate, OpQuery},
		Env:     map[string]string{"SALESFORCE_URL": s.URL, "SALESFORCE_CLIENT_ID": ClientID, "SALESFORCE_CLIENT_SECRET": ClientSecret},
		Effects: func() any { return map[string]any{"accounts": s.Records("Account"), "contacts": s.Records("Contact")} },
	})
	return s
}

func (s *Server) admit(op string, handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request, e fault.Effect) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch object := r.PathValue("object"); {
		case op != OpToken && !s.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]:
			refuse(w, http.StatusUnauthorized, "INVALID_SESSION_ID", "Session expired or invalid")
		case object != "" && objectNamed(object) == "":
			notFound(w)
		default:
			r.SetPathValue("object", objectNamed(object))
			handle(w, r, e)
		}
	}
}

func (s *Server) login(w http.ResponseWriter, r *http.Request, _ fault.Effect) {
	if r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("client_id") != ClientID || r.PostFormValue("client_secret") != ClientSecret {
		answer(w, http.StatusBadRequest, map[string]string{"error": "invalid_client", "error_description": "invalid client credentials"})
		return
	}
	token := "00D!" + rand.Text()
	s.tokens[token] = true
	answer(w, http.StatusOK, map[string]string{"access_token": token, "instance_url": s.URL, "token_type": "Bearer"})
}

// ExpireSessions makes every token that was issued invalid.
func (s *Server) ExpireSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.tokens)
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json;charset=UTF-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	answer(w, status, []map[string]string{{"errorCode": code, "message": message}})
}

func notFound(w http.ResponseWriter) {
	refuse(w, http.StatusNotFound, "NOT_FOUND", "The requested resource does not exist")
}
