package connector

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/readback/readback/task"
)

const (
	// minSecret is the shortest secret that is struck out. Striking a shorter
	// one would mangle ordinary text, and so give it away.
	minSecret = 8
	// MaxMessage bounds the text of a target's error.
	MaxMessage = 1000
)

// Scrub strikes every connection's secrets from a message, and cuts it to [MaxMessage].
func (r *Registry) Scrub(message string) string { return r.secrets.message(message) }

// ScrubFinding strikes the secrets from a finding, and hides the named fields in its diff.
func (r *Registry) ScrubFinding(f task.Finding, hide []string) task.Finding {
	return r.secrets.finding(f, hide)
}

// scrubber strikes secrets from whatever is on its way to a history, a record or a log.
type scrubber struct{ secrets []string }

func newScrubber(connections []*Connection) *scrubber {
	s := new(scrubber)
	for _, c := range connections {
		for _, secret := range c.Secrets {
			if len(secret) >= minSecret {
				s.secrets = append(s.secrets, secret, url.QueryEscape(secret))
			}
		}
	}
	// Longest first, since one secret may hold another.
	slices.SortStableFunc(s.secrets, func(a, b string) int { return len(b) - len(a) })
	return s
}

func (s *scrubber) text(text string) string {
	for _, secret := range s.secrets {
		text = strings.ReplaceAll(text, secret, "[secret]")
	}
	return text
}

func (s *scrubber) message(text string) string { return task.ClipText(s.text(text), MaxMessage) }

func (s *scrubber) value(v task.Value) task.Value {
	if len(s.secrets) == 0 {
		return v
	}
	return v.MapText(s.text)
}

func (s *scrubber) reply(r task.Reply) task.Reply {
	r.Code, r.Message, r.Receipt = s.message(r.Code), s.message(r.Message), s.value(r.Receipt)
	r.Ref, r.RequestRef, r.Version = s.message(r.Ref), s.message(r.RequestRef), s.message(r.Version)
	return r
}

// finding also hides the sensitive fields of the diff. Expected and Observed
// keep theirs, because later steps read them; the record masks its own copies.
func (s *scrubber) finding(f task.Finding, hide []string) task.Finding {
	f.Code, f.Message, f.Ref = s.message(f.Code), s.message(f.Message), s.message(f.Ref)
	f.Expected, f.Observed = s.value(f.Expected), s.value(f.Observed)
	for i, d := range f.Diff {
		d.Expected, d.Observed = s.value(d.Expected).Mask(hide), s.value(d.Observed).Mask(hide)
		for _, field := range strings.Split(d.Path, ".") {
			if slices.ContainsFunc(hide, func(name string) bool { return strings.EqualFold(name, field) }) {
				d.Expected, d.Observed = task.ValueOf(task.Hidden), task.ValueOf(task.Hidden)
			}
		}
		f.Diff[i] = d
	}
	return f
}

var credentialName = regexp.MustCompile(`(?i)auth|cookie|credential|key|pass|secret|session|signature|token`)

// CredentialsIn picks the secrets among headers or variables. Striking the
// others, such as application/json, would mangle what is observed.
func CredentialsIn(values map[string]string) []string {
	var secrets []string
	for name, value := range values {
		if credentialName.MatchString(name) {
			_, token, _ := strings.Cut(value, " ")
			secrets = append(secrets, value, token)
		}
	}
	return secrets
}
