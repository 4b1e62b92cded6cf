package model

import (
	"fmt"
	"net/http"
)

// openAI is what OpenAI's two APIs share.
type openAI struct{}

func (openAI) failure(status int, code, message string) object {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"type": kind, "code": code, "message": message, "param": nil}}
}

func (o openAI) overflow(tokens int) object {
	return o.failure(http.StatusBadRequest, "context_length_exceeded", fmt.Sprintf("Your messages resulted in %d tokens.", tokens))
}
