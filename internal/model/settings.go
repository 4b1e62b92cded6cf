package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/readback/readback/task"
)

// Config is what readback.yaml holds under models.NAME.
type Config struct {
	// Provider and Name default to the halves of a NAME such as openai/gpt-6.1-sol.
	Provider Provider `json:"provider,omitempty"`
	Name     string   `json:"name,omitempty"`
	// URL and APIKey default to the provider's usual variables. A model with a
	// URL of its own never gets the key from there, which is for another host.
	URL    string `json:"url,omitempty"`
	APIKey string `json:"api_key,omitempty"`
	// API chooses between OpenAI's two. It defaults to [Responses] at OpenAI's
	// own host and to [Chat] at any other.
	API API `json:"api,omitempty"`
	// Effort is how hard the model thinks. Empty leaves it to the provider.
	Effort string `json:"effort,omitempty"`
	// Headers go with every request, and ExtraBody is merged into its JSON.
	Headers   map[string]string `json:"headers,omitempty"`
	ExtraBody task.Value        `json:"extra_body,omitzero"`
	Prices    *Prices           `json:"prices,omitempty"`
	// MaxOutputTokens bounds one reply.
	MaxOutputTokens int64 `json:"max_output_tokens,omitempty"`
	// LegacyMaxTokens sends that bound as max_tokens, for an OpenAI-compatible
	// server that ignores max_completion_tokens.
	LegacyMaxTokens bool `json:"legacy_max_tokens,omitempty"`
}

const defaultMaxOutputTokens = 8192

// Provider names a family of APIs.
type Provider string

// The providers.
const (
	Anthropic Provider = "anthropic"
	OpenAI    Provider = "openai"
)

// API names a wire protocol.
type API string

// Anthropic's API, and OpenAI's two.
const (
	Messages  API = "messages"
	Responses API = "responses"
	Chat      API = "chat"
)

// Prices are for a million tokens. The cache prices default to Input.
type Prices struct {
	Input      task.Cost `json:"input"`
	Output     task.Cost `json:"output"`
	CacheRead  task.Cost `json:"cache_read,omitempty"`
	CacheWrite task.Cost `json:"cache_write,omitempty"`
}

// Of returns what the tokens cost. Without prices they cost nothing.
func (p *Prices) Of(u Usage) task.Cost {
	if p == nil {
		return 0
	}
	return p.Input.ForTokens(u.Input) + p.Output.ForTokens(u.Output) +
		cmp.Or(p.CacheRead, p.Input).ForTokens(u.CacheRead) + cmp.Or(p.CacheWrite, p.Input).ForTokens(u.CacheWrite)
}

// Set is the models that a worker can use. A nil Set has none.
type Set struct {
	configs   map[string]Config
	getenv    func(string) string
	providers Providers
}

// Providers says how to make the client of each provider's models.
type Providers map[Provider]func(Config) Client

// Every returns providers that send the requests of every model to one client.
func Every(client Client) Providers {
	open := func(Config) Client { return client }
	return Providers{Anthropic: open, OpenAI: open}
}

// NewSet checks the settings. It needs no network, and no key until a model is used.
func NewSet(configs map[string]Config, getenv func(string) string, providers Providers) (*Set, error) {
	s := &Set{configs: configs, getenv: getenv, providers: providers}
	var errs []error
	for _, name := range task.SortedKeys(configs) {
		if _, err := s.resolve(name); err != nil {
			errs = append(errs, fmt.Errorf("models.%s: %w", name, err))
		}
	}
	return s, errors.Join(errs...)
}

// Check says why a model cannot be used.
func (s *Set) Check(name string) error {
	_, err := s.Model(name)
	return err
}

// Model returns a model from the settings, or anthropic/<name> or openai/<name>.
func (s *Set) Model(name string) (*Model, error) {
	if s == nil {
		return nil, errors.New("this worker has no models")
	}
	c, err := s.resolve(name)
	switch {
	case err != nil:
		return nil, err
	case c.APIKey == "" && c.URL == "":
		return nil, fmt.Errorf("%s needs %s on the worker", name, c.Provider.variable("API_KEY"))
	}
	return &Model{config: c, client: s.providers[c.Provider](c)}, nil
}

func (s *Set) resolve(name string) (Config, error) {
	c, listed := s.configs[name]
	if prefix, rest, ok := strings.Cut(name, "/"); ok && c.Provider == "" {
		c.Provider, c.Name = Provider(prefix), cmp.Or(c.Name, rest)
	} else {
		c.Name = cmp.Or(c.Name, name)
	}
	switch known := s.providers[c.Provider] != nil; {
	case !known && apis[c.Provider] != nil:
		return c, fmt.Errorf("this worker was built without the provider %s; its program must import Readback's worker/models/%[1]s", c.Provider)
	case !known && listed:
		return c, errors.New("provider must be anthropic or openai")
	case !known || c.Name == "":
		return c, fmt.Errorf("there is no model %q; write anthropic/<name>, openai/<name> or a name under models in the worker's settings", name)
	case c.MaxOutputTokens < 0:
		return c, errors.New("max_output_tokens cannot be negative")
	}
	c.MaxOutputTokens = cmp.Or(c.MaxOutputTokens, defaultMaxOutputTokens)
	if c.URL == "" {
		c.URL = s.getenv(c.Provider.variable("BASE_URL"))
		c.APIKey = cmp.Or(c.APIKey, s.getenv(c.Provider.variable("API_KEY")))
		if c.APIKey == "" && c.Provider == Anthropic {
			c.APIKey = s.getenv("ANTHROPIC_AUTH_TOKEN") // The SDK sends both in the same way.
		}
	}
	c.APIKey = strings.TrimSpace(c.APIKey)
	u, err := url.Parse(c.URL)
	if c.URL != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https")) {
		return c, fmt.Errorf("url (or %s) must start with http:// or https://", c.Provider.variable("BASE_URL"))
	}
	switch host := strings.ToLower(u.Hostname()); {
	case c.Provider == Anthropic:
		c.API = cmp.Or(c.API, Messages)
	case host == "" || strings.HasSuffix("."+host, ".api.openai.com"):
		c.API = cmp.Or(c.API, Responses)
	default:
		c.API = cmp.Or(c.API, Chat)
	}
	return c, c.checkRequest()
}

var (
	apis    = map[Provider][]API{Anthropic: {Messages}, OpenAI: {Responses, Chat}}
	efforts = map[Provider][]string{
		Anthropic: {"low", "medium", "high", "xhigh", "max"},
		OpenAI:    {"none", "minimal", "low", "medium", "high", "xhigh", "max"},
	}
	// ownFields carry the conversation, hold a reply to its budget, or decide its form.
	ownFields = []string{
		"model", "system", "instructions", "messages", "input", "tools", "previous_response_id", "conversation",
		"max_tokens", "max_completion_tokens", "max_output_tokens", "n", "stream", "background",
	}
)

// checkRequest checks the settings that shape each request.
func (c Config) checkRequest() error {
	extra, isObject := c.ExtraBody.Fields()
	switch {
	case !slices.Contains(apis[c.Provider], c.API):
		return fmt.Errorf("api must be one of %v for %s", apis[c.Provider], c.Provider)
	case c.Effort != "" && !slices.Contains(efforts[c.Provider], c.Effort):
		return fmt.Errorf("effort must be one of %v for %s", efforts[c.Provider], c.Provider)
	case !isObject && !c.ExtraBody.IsZero():
		return errors.New("extra_body must be a mapping of keys to values")
	}
	for _, name := range ownFields {
		if _, set := extra[name]; set {
			return fmt.Errorf("extra_body cannot set %s, which Readback decides", name)
		}
	}
	for _, name := range task.SortedKeys(c.Headers) {
		if !httpguts.ValidHeaderFieldName(name) {
			// It is not quoted, since a missing space after the colon makes the value part of it.
			return errors.New("headers has a name that HTTP does not allow")
		} else if !httpguts.ValidHeaderFieldValue(c.Headers[name]) {
			return fmt.Errorf("headers.%s holds a line break or another control character", name)
		}
	}
	return nil
}

// secrets lists what an error must not repeat, longest first. Any header may
// hold a credential, as its whole value or as one word of it.
func (c Config) secrets() []string {
	const shortest = 8 // Striking a shorter word would mangle the text around it.
	var secrets []string
	for _, value := range c.Headers {
		words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ,;="`, r) })
		secrets = append(secrets, slices.DeleteFunc(append(words, value), func(s string) bool { return len(s) < shortest })...)
	}
	if c.APIKey != "" {
		secrets = append(secrets, c.APIKey)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

func (p Provider) variable(suffix string) string { return strings.ToUpper(string(p)) + "_" + suffix }
