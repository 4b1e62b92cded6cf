package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// Original is a model's turn as its provider sent it. Providers put signatures
// and fields of their own there, and refuse a conversation that lacks them.
type Original struct {
	API API `json:"api"`
	// JSON is held as text, so that storing it changes no byte.
	JSON string `json:"json"`
	// Model is the provider's name for the model that wrote it.
	Model string `json:"model"`
	// Prefix is a digest of all that the model had been sent.
	Prefix string `json:"prefix"`
}

// OriginalFor returns the turn as it was sent, if it came through this API.
// Otherwise a client makes the turn from the message's text and calls.
func (m Message) OriginalFor(api API) (string, bool) {
	if m.Original == nil || m.Original.API != api {
		return "", false
	}
	return m.Original.JSON, true
}

// forModel returns the request as the named model can take it, and its digest.
// It leaves out another model's originals, and marks the displaced turns.
func (r Request) forModel(name string) (Request, string) {
	digest := sha256.New()
	sum := func() string { return hex.EncodeToString(digest.Sum(nil)) }
	add := json.NewEncoder(digest).Encode // It cannot fail on these types.
	_, _ = add(r.System), add(r.Tools)

	r.Messages = slices.Clone(r.Messages)
	for i := range r.Messages {
		m := &r.Messages[i]
		if m.Original != nil && m.Original.Model != name {
			m.Original = nil
		}
		m.Displaced = m.Original != nil && m.Original.Prefix != sum()
		_ = add(m)
	}
	return r, sum()
}

// WithField returns a JSON object with the field at a dotted path set, and every other byte kept.
func WithField(object, path string, value json.RawMessage) string {
	changed, err := sjson.SetRaw(object, path, string(value))
	if err != nil {
		return object // It is no object, which the provider will say better.
	}
	return changed
}

// WithText is [WithField] for a string. It changes nothing if the field holds that string already.
func WithText(object, path, text string) string {
	if gjson.Get(object, path).Str == text {
		return object
	}
	quoted, _ := json.Marshal(text)
	return WithField(object, path, quoted)
}
