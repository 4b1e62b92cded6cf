package slack

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/readback/readback/verifiers/evidence"
)

// Canonical gives a channel as #name. A direct conversation has no name and
// keeps its ID, as does a channel whose name the app may not read.
func (s *Reader) Canonical(ctx context.Context, channel Channel) (Channel, error) {
	clean := channel.Clean()
	switch {
	case channel.validate() != nil, strings.HasPrefix(clean, "D"):
		return channel, nil //nolint:nilerr // It names no channel, so it has no other form.
	case !strings.HasPrefix(clean, "#"):
		return s.nameOf(ctx, clean)
	case !s.unnamed.Load():
		return Channel(clean), nil
	}
	// Some ID has stayed an ID, and a name that the app cannot see may be that very channel.
	_, err := s.anyChannelID(ctx, channel)
	if hasSlackCode(err, "missing_scope") || hasSlackCode(err, "channel_not_found") {
		err = evidence.Errorf(evidence.Denied, "missing_scope", "the app cannot tell which ID %s has; give it the scopes channels:read and groups:read", clean)
	}
	return Channel(clean), err
}

func (s *Reader) nameOf(ctx context.Context, id string) (Channel, error) {
	kept, _ := s.names.Load(id)
	if known, ok := kept.(naming); ok && time.Since(known.at) < nameLifetime {
		return known.channel, nil
	}
	channel := Channel(id)
	info, err := s.api.call(ctx, "conversations.info", url.Values{"channel": {id}})
	switch name := info.Get("channel.name").Str; {
	case name != "":
		channel = Channel("#" + name)
	case hasSlackCode(err, "missing_scope"):
		s.unnamed.Store(true)
	case err != nil && !hasSlackCode(err, "channel_not_found"):
		return channel, err
	default:
		return channel, nil // The app may be invited at any moment, so this is not remembered.
	}
	s.names.Store(id, naming{channel: channel, at: time.Now()})
	return channel, nil
}

// naming is what Slack called an ID, and when.
type naming struct {
	channel Channel
	at      time.Time
}

// AsPost is the plain post that would show the same words in the same place.
func (a Ask) AsPost() Post {
	return Post{Channel: Channel(a.Channel), Text: strings.TrimSuffix(a.Question+"\n"+a.shown(), "\n")}
}

// AsPost is [Ask.AsPost] with the outcome.
func (a Answered) AsPost() Post {
	post := Ask(a.AskArgs).AsPost()
	post.Text += "\n" + a.Outcome
	return post
}
