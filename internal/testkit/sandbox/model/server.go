// Package model stands in for Anthropic's Messages API and for OpenAI's Responses
// and Chat Completions, with scripts in the place of models. Like the real
// services it refuses a conversation that is not well formed, thinking that was
// lost or changed, and a model that has been retired.
package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

const (
	// Key is the one API key that is accepted.
	Key = "sk-sandbox-model-key"
	// OpAsk is what faults aim at, on every API.
	OpAsk = "model.ask"
)

// Server serves all three APIs.
type Server struct {
	// AnthropicURL and OpenAIURL are the base URLs for the two SDKs.
	AnthropicURL, OpenAIURL string

	mu      sync.Mutex
	scripts map[string]Script
	used    map[string]Usage
}

// Usage is what one script has been asked for and has billed.
type Usage struct {
	Replies int `json:"replies"`
	Input   int `json:"input_tokens"`
	Output  int `json:"output_tokens"`
}

// Mount adds the stand-in to a sandbox. It leaves the sandbox's variables
// alone, so that a real model can work against the other stand-ins.
func Mount(box *sandbox.Sandbox) *Server {
	base := box.ServiceURL("model")
	s := &Server{AnthropicURL: base, OpenAIURL: base + "/v1", scripts: map[string]Script{}, used: map[string]Usage{}}
	mux := http.NewServeMux()
	for path, p := range map[string]protocol{"POST /v1/messages": anthropic{}, "POST /v1/chat/completions": chat{}, "POST /v1/responses": responses{}} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			box.Faults.Serve(w, r, fault.Endpoint{
				Op:     OpAsk,
				Handle: func(w http.ResponseWriter, r *http.Request, _ fault.Effect) { s.serve(w, r, p) },
				Refuse: func(w http.ResponseWriter, status int, code string) {
					send(w, status, p.failure(status, code, cmp.Or(code, http.StatusText(status))))
				},
			})
		})
	}
	box.Mount(sandbox.Service{Name: "model", Handler: mux, Ops: []string{OpAsk}})
	return s
}

// Env returns the variables that send anthropic/<name> and openai/<name> here.
func (s *Server) Env() map[string]string {
	return map[string]string{
		"ANTHROPIC_API_KEY": Key, "ANTHROPIC_BASE_URL": s.AnthropicURL, "OPENAI_API_KEY": Key, "OPENAI_BASE_URL": s.OpenAIURL,
	}
}

// Script makes a script answer to a model name, on every API.
func (s *Server) Script(name string, script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[name] = script
}

// Used returns what a script has billed, whether or not its replies arrived.
func (s *Server) Used(name string) Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used[name]
}

// object is a JSON object on its way out.
type object = map[string]any

// protocol is one provider's wire format.
type protocol interface {
	parse(body []byte) (model string, c Conversation, err error)
	reply(model string, c Conversation, r Reply) object
	failure(status int, code, message string) object
	overflow(tokens int) object
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, p protocol) {
	refuse := func(status int, code, message string) { send(w, status, p.failure(status, code, message)) }
	if key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "); key != Key {
		refuse(http.StatusUnauthorized, "invalid_api_key", "incorrect API key: "+key)
		return
	}
	body, _ := io.ReadAll(r.Body) // The faults have it in memory.
	name, c, err := p.parse(body)
	answer := func(reply object) { send(w, http.StatusOK, reply) }
	if streaming, ok := p.(streamer); ok && gjson.GetBytes(body, "stream").Bool() {
		answer, err = func(reply object) { stream(w, streaming.events(reply)) }, nil
		name, c = overhear(body)
	}
	if err == nil {
		err = c.check()
	}
	if err != nil {
		refuse(http.StatusBadRequest, "", err.Error())
		return
	}
	s.mu.Lock()
	script := s.scripts[name]
	s.mu.Unlock()
	if script == nil || slices.Contains(retired, name) {
		refuse(http.StatusNotFound, "model_not_found", "model: "+name)
		return
	}

	c.Tokens = len(body) / bytesPerToken
	reply := script(c)
	if reply.Overflow {
		send(w, http.StatusBadRequest, p.overflow(c.Tokens))
		return
	}
	reply.Truncated = reply.Truncated || reply.tokens() > c.MaxTokens
	s.mu.Lock()
	used := s.used[name]
	s.used[name] = Usage{Replies: used.Replies + 1, Input: used.Input + c.Tokens, Output: used.Output + c.billed(reply)}
	s.mu.Unlock()
	answer(p.reply(name, c, reply))
}

var retired = []string{"claude-sonnet-4-5", "gpt-5"}

// sign stands for a provider's signature.
func sign(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

func (c Conversation) billed(r Reply) int { return min(r.tokens(), c.MaxTokens) }

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (c Conversation) check() error {
	if c.MaxTokens < 1 || len(c.Heard) == 0 {
		return errors.New("a user message and a positive token limit are required")
	}
	for name, raw := range c.Tools {
		var schema struct{ Type string }
		if !toolName.MatchString(name) || json.Unmarshal(raw, &schema) != nil || schema.Type != "object" {
			return fmt.Errorf("tools: %q needs a name that matches %s and a schema of type object", name, toolName)
		}
	}
	return nil
}

// openCalls holds the IDs of the calls that still need a result.
type openCalls []string

func (o *openCalls) answer(id string) error {
	i := slices.Index(*o, id)
	if i < 0 {
		return fmt.Errorf("messages: the result for %q follows no such call", id)
	}
	*o = slices.Delete(*o, i, i+1)
	return nil
}

func (o *openCalls) allAnswered() error {
	if len(*o) > 0 {
		return fmt.Errorf("messages: calls have no result straight after them: %s", strings.Join(*o, ", "))
	}
	return nil
}

func send(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}
