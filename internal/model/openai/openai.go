// Package openai speaks OpenAI's Responses API, and the Chat Completions of
// compatible servers, through OpenAI's official SDK.
package openai

import (
	"io"
	"net/http"

	"github.com/openai/openai-go/v3/option"

	"github.com/readback/readback/internal/model"
)

// New returns the client of one model.
func New(c model.Config) model.Client {
	// These go to a service, since openai.NewClient would add this process's OPENAI_* variables, whatever the host.
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithHTTPClient(c.HTTPClient()), option.WithMaxRetries(0)}
	if c.URL != "" {
		options = append(options, option.WithBaseURL(c.URL))
	}
	if c.APIKey != "" {
		options = append(options, option.WithAPIKey(c.APIKey))
	}
	if c.API == model.Responses {
		return newResponses(c, options)
	}
	return newChat(c, options)
}

// failure reads a refusal itself. Compatible servers shape their errors in many
// ways, not all of which the SDK reads.
func failure(response *http.Response, err error) error {
	if response == nil || response.StatusCode < http.StatusMultipleChoices {
		return err
	}
	body, _ := io.ReadAll(response.Body)
	return model.StatusError{Response: response, Detail: string(body)}
}

// parametersOf gives a tool's schema to the SDK without passing its numbers through a float.
func parametersOf(tool model.Tool) map[string]any {
	schema := map[string]any{}
	fields, _ := tool.Schema.Fields()
	for name, value := range fields {
		schema[name] = value
	}
	return schema
}

// usageOf splits a count of prompt tokens that includes the cached ones.
func usageOf(prompt, cacheRead, cacheWrite, output int64) model.Usage {
	return model.Usage{Input: prompt - cacheRead - cacheWrite, CacheRead: cacheRead, CacheWrite: cacheWrite, Output: output}
}
