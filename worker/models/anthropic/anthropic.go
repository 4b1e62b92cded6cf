// Package anthropic lets a program that imports it use Anthropic's models.
package anthropic

import (
	"github.com/readback/readback/internal/model"
	"github.com/readback/readback/internal/model/anthropic"
)

func init() { model.Link(model.Anthropic, anthropic.New) }
