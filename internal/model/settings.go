package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/readback/readback/task"
)

// Config is what readback.yaml holds under models.NAME.
type Config struct {
	// Provider and Name default to the halves of a NAME such as openai/gpt-5.
	Provider Provider `json:"provider,omitempty"`
	Name     string   `json:"name,omitempty"`
	// URL and APIKey default to the provider's usual variables. A model with a
	// URL of its own never gets the key from there, which is for another host.
	URL    string  `json:"url,omitempty"`
	APIKey string  `json:"api_key,omitempty"`
	Prices *Prices `json:"prices,omitempty"`
	// MaxOutputTokens bounds one reply.
	MaxOutputTokens int64 `json:"max_output_tokens,omitempty"`
	// LegacyMaxTokens sends that bound as max_tokens, for an OpenAI-compatible
	// server that ignores max_completion_tokens.
	LegacyMaxTokens bool `json:"legacy_max_tokens,omitempty"`
}

// HTTPClient returns the client through which a provider sends this model's requests.
func (Config) HTTPClient() *http.Client {
	// A redirect would take the conversation and the key to another host.
	return &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

const defaultMaxOutputTokens = 8192

// Provider names a wire protocol.
type Provider string

// The providers.
const (
	Anthropic Provider = "anthropic"
	OpenAI    Provider = "openai"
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
	if u, err := url.Parse(c.URL); c.URL != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https")) {
		return c, fmt.Errorf("url (or %s) must start with http:// or https://", c.Provider.variable("BASE_URL"))
	}
	return c, nil
}

func (p Provider) variable(suffix string) string { return strings.ToUpper(string(p)) + "_" + suffix }
