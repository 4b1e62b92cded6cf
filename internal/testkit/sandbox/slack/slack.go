// Package slack is a stateful stand-in for the Slack Web API, Socket Mode and
// signed interactions.
//
// It shares no code with the Slack connector, so that a wrong belief about
// Slack has to be held twice before a test passes on it.
package slack

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// The credentials that the stand-in accepts, and who they belong to.
const (
	Token         = "xoxb-sandbox"
	AppToken      = "xapp-sandbox"
	SigningSecret = "sandbox-signing-secret"
	TeamID        = "T0SANDBOX"
	BotUserID     = "U0READBACK"
	BotID         = "B0READBACK"
)

// The operations that faults can aim at. On a write, [fault.AlterField] knows
// the fields text, blocks, thread_ts, channel and metadata; an empty value
// drops the field.
const (
	OpPost     = "slack.chat.postMessage"
	OpUpdate   = "slack.chat.update"
	OpDelete   = "slack.chat.delete"
	OpHistory  = "slack.conversations.history"
	OpReplies  = "slack.conversations.replies"
	OpChannels = "slack.conversations.list"
	OpChannel  = "slack.conversations.info"
	OpAuth     = "slack.auth.test"
	OpWhisper  = "slack.chat.postEphemeral"
	OpConnect  = "slack.apps.connections.open"
)

// Server serves the Web API methods at its root, as in /chat.postMessage.
type Server struct {
	faults    *fault.Set
	methods   map[string]method
	envelopes chan envelope

	mu       sync.Mutex
	channels []*channel
	byRef    map[string]*channel // by ID and by name
	lastTS   int64               // in microseconds
	blockIDs int
	whispers map[string][]string // by user
}

// object is a JSON object on the wire.
type object = map[string]any

// method runs under the server's lock. It returns a reply or an error code.
type method func(r *http.Request, e fault.Effect) (reply object, code string)

// New returns a workspace with the channels #general, #support and #research.
func New(faults *fault.Set) *Server {
	s := &Server{faults: faults, envelopes: make(chan envelope), byRef: map[string]*channel{}, whispers: map[string][]string{}}
	s.methods = map[string]method{
		OpPost: s.post, OpUpdate: s.update, OpDelete: s.delete, OpHistory: s.history, OpReplies: s.replies,
		OpChannels: s.list, OpChannel: s.info, OpAuth: authTest, OpWhisper: s.postEphemeral, OpConnect: openConnection,
	}
	for _, name := range []string{"general", "support", "research"} {
		s.AddChannel(name)
	}
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == socketPath {
		s.serveSocket(w, r)
		return
	}
	op := "slack." + strings.TrimPrefix(r.URL.Path, "/")
	s.faults.Serve(w, r, fault.Endpoint{Op: op, Refuse: refuse, Handle: func(w http.ResponseWriter, r *http.Request, e fault.Effect) {
		reply, code := s.call(op, r, e)
		if code != "" {
			refuse(w, http.StatusOK, code)
			return
		}
		reply["ok"] = true
		writeJSON(w, http.StatusOK, reply)
	}})
}

func (s *Server) call(op string, r *http.Request, e fault.Effect) (object, string) {
	run, ok := s.methods[op]
	if !ok {
		return nil, "unknown_method"
	}
	token := Token
	if op == OpConnect {
		token = AppToken
	}
	switch cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.FormValue("token")) {
	case token:
	case "":
		return nil, "not_authed"
	default:
		return nil, "invalid_auth"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return run(r, e)
}

func authTest(*http.Request, fault.Effect) (object, string) {
	return object{
		"url": "https://sandbox.slack.test/", "team": "Sandbox", "team_id": TeamID,
		"user": "readback", "user_id": BotUserID, "bot_id": BotID,
	}, ""
}

// refuse writes an error. Slack reports most of them with status 200, so a
// fault for one is {Kind: fault.Status, Status: 200, Code: "not_in_channel"}.
func refuse(w http.ResponseWriter, status int, code string) {
	usual := map[int]string{http.StatusTooManyRequests: "ratelimited", http.StatusUnauthorized: "invalid_auth"}
	writeJSON(w, status, object{"ok": false, "error": cmp.Or(code, usual[status], "internal_error")})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func truthy(r *http.Request, field string) bool {
	v := r.FormValue(field)
	return v == "1" || v == "true"
}
