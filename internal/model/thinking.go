package model

import "regexp"

var (
	// taggedThinking is how a server without a field for it starts the text.
	// A reply that was cut off has no closing tag.
	taggedThinking = regexp.MustCompile(`(?s)^(\s*(<think>.*?(</think>|$)|<thinking>.*?(</thinking>|$)|<thought>.*?(</thought>|$)|\[THINK\].*?(\[/THINK\]|$)))+\s*`)
	// unopenedThinking is left by a chat template that puts the opening tag in the prompt.
	unopenedThinking = regexp.MustCompile(`(?s)^(.*?\n)?</think>(\s*\n|$)`)
)

// withoutThinking returns what a model said, without what it thought first.
func withoutThinking(text string, request Request) string {
	if found := taggedThinking.FindString(text); found != "" {
		return text[len(found):]
	}
	// A judge has no tools. It may quote a closing tag from its materials, and
	// cutting there would let them replace its verdict.
	if len(request.Tools) == 0 {
		return text
	}
	return text[len(unopenedThinking.FindString(text)):]
}
