package slack

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// longestChannelName is not part of channelName, whose class would be compiled that many times, into megabytes.
const longestChannelName = 80

var (
	slackChannelID = regexp.MustCompile(`^[CGD][A-Z0-9]{2,30}$`)
	userID         = regexp.MustCompile(`^[UW][A-Z0-9]{8,}$`)
	channelName    = regexp.MustCompile(`^#?[^\s\pC#@<>|,/]+$`)
	tsPattern      = regexp.MustCompile(`^\d{10}\.\d{6}$`)
)

// Channel is a channel's ID, or its name with or without #.
type Channel string

// Clean returns the ID, or the one spelling of the name.
func (c Channel) Clean() string {
	if slackChannelID.MatchString(string(c)) {
		return string(c)
	}
	return "#" + strings.ToLower(strings.TrimPrefix(string(c), "#"))
}

func (c Channel) validate() error {
	switch {
	case userID.MatchString(string(c)):
		return fmt.Errorf("channel: %s is a user; give the ID of the direct conversation, which starts with D", c)
	case !channelName.MatchString(string(c)), utf8.RuneCountInString(strings.TrimPrefix(string(c), "#")) > longestChannelName:
		return fmt.Errorf(`channel: %q is neither a name like "#support" nor an ID like C0123456789; in YAML, quote a #`, c)
	}
	return nil
}

func validateSlackTS(field, ts string) error {
	if ts != "" && !tsPattern.MatchString(ts) {
		return fmt.Errorf(`%s: %q is not a message's ts, such as "1735100000.000100"`, field, ts)
	}
	return nil
}

// ChannelID returns the ID of a channel that is not archived. Slack reads by ID only.
func (s *Reader) ChannelID(ctx context.Context, channel Channel) (string, error) {
	found, err := s.lookUp(ctx, s.open, channel)
	return found.id, err
}

// anyChannelID also finds an archived channel, which can still be read.
func (s *Reader) anyChannelID(ctx context.Context, channel Channel) (string, error) {
	// One that has been sought among them was not found among the open ones.
	if name := strings.TrimPrefix(channel.Clean(), "#"); !s.all.concerns(name) {
		if id, err := s.ChannelID(ctx, channel); !hasSlackCode(err, "channel_not_found") {
			return id, err
		}
	}
	found, err := s.lookUp(ctx, s.all, channel)
	return found.id, err
}

func (s *Reader) lookUp(ctx context.Context, in *directory, channel Channel) (listed, error) {
	name, isName := strings.CutPrefix(channel.Clean(), "#")
	if !isName {
		return listed{id: name}, nil
	}
	return in.find(ctx, name, s.TeamID)
}

// access is how a read of a channel went.
type access struct {
	readable bool
	at       time.Time
}

// ReadableID is [Reader.ChannelID] for a channel whose messages the app can read.
// With the scope chat:write.public it could post to others, and never find the post.
func (s *Reader) ReadableID(ctx context.Context, channel Channel) (string, error) {
	found, err := s.lookUp(ctx, s.open, channel)
	if err != nil {
		return "", err
	}
	self, err := s.identity(ctx)
	if err != nil {
		return "", err
	}
	scopes, needed := scopesOf(self), "channels:history"
	if found.private {
		needed = "groups:history"
	}
	// Slack allows few reads of history, so the listing or a recent read answers if it can.
	readable := found.member && (scopes == nil || slices.Contains(scopes, needed))
	latest, _ := s.access.Load(found.id)
	if latest, ok := latest.(access); ok && latest.at.After(found.at) && time.Since(latest.at) < nameLifetime {
		readable = latest.readable
	}
	if !readable {
		if _, err := s.page(ctx, slackRange{channel: found.id}, "", 1); err != nil {
			return "", fmt.Errorf("read %s before posting to it: %w", channel.Clean(), err)
		}
	}
	return found.id, nil
}
