package slack

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kyokomi/emoji/v2"
)

// emojiStyle is the selector that asks for a character to be drawn as an emoji.
// Slack's names do not say whether it was there.
const emojiStyle = "\ufe0f"

var (
	escape       = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	unescape     = strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace
	unixNewlines = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace

	markup = regexp.MustCompile(`<[^<>]*>`)
	url    = regexp.MustCompile("https?://[^\\s<>|`\"]*[^\\s<>|`\".,;:!?)'*_~]")
	// linkable matches at least all that Slack may turn into a link.
	linkable  = regexp.MustCompile(`https?://[^\s|]+|[\w.+@-]+\.[A-Za-z]{2,}[\w/?=%#.-]*`)
	emojiName = regexp.MustCompile(`^(:[\w+'-]{1,80}:)(?::skin-tone-([2-6]):)?`)
)

// tidy drops from text what Slack would not keep.
func tidy(text string) string { return strings.TrimSpace(unixNewlines(text)) }

// linked escapes text and marks its URLs as links, for places where
// Slack's own parsing is off.
func linked(text string) string {
	var out strings.Builder
	end := 0
	for _, at := range url.FindAllStringIndex(text, -1) {
		out.WriteString(escape(text[end:at[0]]) + "<" + escape(text[at[0]:at[1]]) + ">")
		end = at[1]
	}
	return out.String() + escape(text[end:])
}

// slackText is stored text, with Slack's escaping and linking undone.
type slackText struct {
	plain string
	// links are the targets of its links.
	links []string
	// markup holds what plain text cannot have produced: mentions, and links that
	// lead elsewhere than they say. In plain, they look like their harmless twins.
	markup []string
}

func parseSlackText(stored string) slackText {
	text := slackText{links: []string{}, markup: []string{}}
	unlinked := markup.ReplaceAllStringFunc(stored, func(whole string) string {
		target, label, labelled := strings.Cut(whole[1:len(whole)-1], "|")
		if strings.Contains(target, ":") && !strings.ContainsAny(target[:1], "@#!") {
			text.links = append(text.links, unescape(target))
			if !labelled {
				return target
			}
			if slices.Contains([]string{label, "http://" + label, "https://" + label, "mailto:" + label, "tel:" + label}, target) {
				return label
			}
		}
		text.markup = append(text.markup, whole)
		return whole
	})
	text.plain = tidy(unescape(unlinked))
	return text
}

// slackLength estimates, on the high side, how many characters Slack needs to
// store text: it splits a post by that length, not by the one sent.
func slackLength(text string) int {
	text = escape(text)
	length := utf8.RuneCountInString(text)
	for _, link := range linkable.FindAllString(text, -1) {
		if length += len("<>"); !strings.Contains(link, "://") {
			length += len("mailto:|") + len(link)
		}
	}
	for _, r := range text {
		if r < utf8.RuneSelf {
			continue
		}
		longest := 0
		if r == 0x20E3 || r >= 0x1F1E6 && r <= 0x1F3FF {
			longest = len(":skin-tone-2:") // parts of keycaps, flags and tones have no name of their own
		}
		for _, name := range slices.Concat(emoji.RevCodeMap()[string(r)], emoji.RevCodeMap()[string(r)+emojiStyle]) {
			longest = max(longest, len(name))
		}
		length += longest
	}
	return length
}

// sameSlackText reports whether stored is wanted, but for emoji that became names.
func sameSlackText(stored, wanted string) bool {
	rest, ok := cutSlackText(withoutStyle(stored), withoutStyle(wanted))
	return ok && rest == ""
}

// hasSlackText is [strings.Contains], with emoji as in sameSlackText.
func hasSlackText(stored, wanted string) bool {
	stored, wanted = withoutStyle(stored), withoutStyle(wanted)
	for at := range stored {
		if _, ok := cutSlackText(stored[at:], wanted); ok {
			return true
		}
	}
	return wanted == ""
}

// cutSlackText walks both texts in step, and reads a name as an emoji only where
// one is wanted. Converting either text alone would misread 10:100:20 or a:b:x:.
func cutSlackText(stored, wanted string) (rest string, ok bool) {
	for wanted != "" {
		if stored != "" && stored[0] == wanted[0] {
			stored, wanted = stored[1:], wanted[1:]
			continue
		}
		name := emojiName.FindStringSubmatch(stored)
		if name == nil {
			return "", false
		}
		characters := slackEmoji(name[1], name[2])
		if wanted, ok = strings.CutPrefix(wanted, characters); !ok || characters == "" {
			return "", false
		}
		stored = stored[len(name[0]):]
	}
	return stored, true
}

// slackEmoji returns the characters for a name, and a skin tone from 2 to 6 or none.
func slackEmoji(name, tone string) string {
	modifier := func(digit byte) string { return string(0x1F3FB + rune(digit-'2')) }
	characters := withoutStyle(emoji.CodeMap()[name])
	if digit, ok := strings.CutPrefix(name, ":skin-tone-"); ok {
		characters = modifier(digit[0])
	} else if country, ok := strings.CutPrefix(name, ":flag-"); ok && len(country) == len("de:") {
		characters = string([]rune{0x1F1E6 + rune(country[0]-'a'), 0x1F1E6 + rune(country[1]-'a')})
	}
	if tone == "" || characters == "" {
		return characters
	}
	_, first := utf8.DecodeRuneInString(characters)
	return characters[:first] + modifier(tone[0]) + characters[first:]
}

func withoutStyle(text string) string { return strings.ReplaceAll(text, emojiStyle, "") }
