// Package openai lets a program that imports it use OpenAI's models, and those of any server with the same API.
package openai

import (
	"github.com/readback/readback/internal/model"
	"github.com/readback/readback/internal/model/openai"
)

func init() { model.Link(model.OpenAI, openai.New) }
