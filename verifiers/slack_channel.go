package verifiers

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"
)

// slackNameLifetime is how long a name is taken to stand for the same channel.
const slackNameLifetime = time.Minute

var (
	slackChannelID   = regexp.MustCompile(`^[CGD][A-Z0-9]{2,30}$`)
	slackUserID      = regexp.MustCompile(`^[UW][A-Z0-9]{8,}$`)
	slackChannelName = regexp.MustCompile(`^#?[^\s\pC#@<>|,/]{1,80}$`)
	slackTSPattern   = regexp.MustCompile(`^\d{10}\.\d{6}$`)
)

// SlackChannel is a channel's ID, or its name with or without #.
type SlackChannel string

// Clean returns the ID, or the one spelling of the name.
func (c SlackChannel) Clean() string {
	if slackChannelID.MatchString(string(c)) {
		return string(c)
	}
	return "#" + strings.ToLower(strings.TrimPrefix(string(c), "#"))
}

func (c SlackChannel) validate() error {
	switch {
	case slackUserID.MatchString(string(c)):
		return fmt.Errorf("channel: %s is a user; give the ID of the direct conversation, which starts with D", c)
	case !slackChannelName.MatchString(string(c)):
		return fmt.Errorf(`channel: %q is neither a name like "#support" nor an ID like C0123456789; in YAML, quote a #`, c)
	}
	return nil
}

func validateSlackTS(field, ts string) error {
	if ts != "" && !slackTSPattern.MatchString(ts) {
		return fmt.Errorf(`%s: %q is not a message's ts, such as "1735100000.000100"`, field, ts)
	}
	return nil
}

// ChannelID returns the ID of a channel. Slack reads by ID only.
func (s *Slack) ChannelID(ctx context.Context, channel SlackChannel) (string, error) {
	name, isName := strings.CutPrefix(channel.Clean(), "#")
	if !isName {
		return name, nil
	}
	return s.channels.find(ctx, name)
}

// slackDirectory remembers channel names, because Slack allows few listings.
type slackDirectory struct {
	api slackReads
	// turn is held while listing, so that a burst of tasks shares one listing.
	turn chan struct{}

	mu    sync.Mutex
	known map[string]slackListing
}

type slackListing struct {
	id string
	at time.Time
}

func (d *slackDirectory) find(ctx context.Context, name string) (string, error) {
	if id := d.recall(name); id != "" {
		return id, nil
	}
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if id := d.recall(name); id != "" {
		return id, nil
	}
	id, err := d.list(ctx, name, "public_channel", "private_channel")
	// Asking for both kinds fails if the app has the scope for only one.
	if !hasSlackCode(err, "missing_scope") {
		return id, err
	}
	if id, err = d.list(ctx, name, "public_channel"); hasSlackCode(err, "missing_scope") {
		return d.list(ctx, name, "private_channel")
	}
	return id, err
}

func (d *slackDirectory) list(ctx context.Context, name string, types ...string) (string, error) {
	params := slack.GetConversationsParameters{Types: types, Limit: slackPageSize}
	for range maxSlackPages {
		channels, next, err := d.api.GetConversationsContext(ctx, &params)
		if err != nil {
			return "", SlackError(err)
		}
		d.remember(channels)
		if id := d.recall(name); id != "" {
			return id, nil
		}
		if params.Cursor = next; next == "" {
			return "", Errorf(Invalid, "channel_not_found", "the app sees no channel #%s: a private one needs an invitation and the scope groups:read", name)
		}
	}
	return "", Errorf(Invalid, "search_too_long", "#%s is not in the first %d pages of channels: give its ID", name, maxSlackPages)
}

func (d *slackDirectory) recall(name string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if listing := d.known[name]; time.Since(listing.at) < slackNameLifetime {
		return listing.id
	}
	return ""
}

func (d *slackDirectory) remember(channels []slack.Channel) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.known == nil {
		d.known = map[string]slackListing{}
	}
	for _, c := range channels {
		d.known[c.Name] = slackListing{id: c.ID, at: time.Now()}
	}
}
