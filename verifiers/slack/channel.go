package slack

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/slack-go/slack"

	"github.com/readback/readback/verifiers/evidence"
)

// nameLifetime is how long a name is taken to stand for the same channel.
const nameLifetime = time.Minute

var (
	slackChannelID = regexp.MustCompile(`^[CGD][A-Z0-9]{2,30}$`)
	userID         = regexp.MustCompile(`^[UW][A-Z0-9]{8,}$`)
	channelName    = regexp.MustCompile(`^#?[^\s\pC#@<>|,/]{1,80}$`)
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
	case !channelName.MatchString(string(c)):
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

// ChannelID returns the ID of a channel. Slack reads by ID only.
func (s *Reader) ChannelID(ctx context.Context, channel Channel) (string, error) {
	name, isName := strings.CutPrefix(channel.Clean(), "#")
	if !isName {
		return name, nil
	}
	return s.channels.find(ctx, name)
}

// directory remembers channel names, because Slack allows few listings.
type directory struct {
	api reads
	// turn is held while listing, so that a burst of tasks shares one listing.
	turn chan struct{}

	mu    sync.Mutex
	known map[string]listing
}

type listing struct {
	id string
	at time.Time
}

func (d *directory) find(ctx context.Context, name string) (string, error) {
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

func (d *directory) list(ctx context.Context, name string, types ...string) (string, error) {
	params := slack.GetConversationsParameters{Types: types, Limit: pageSize}
	for range maxSlackPages {
		channels, next, err := d.api.GetConversationsContext(ctx, &params)
		if err != nil {
			return "", Classify(err)
		}
		d.remember(channels)
		if id := d.recall(name); id != "" {
			return id, nil
		}
		if params.Cursor = next; next == "" {
			return "", evidence.Errorf(evidence.Invalid, "channel_not_found", "the app sees no channel #%s: a private one needs an invitation and the scope groups:read", name)
		}
	}
	return "", evidence.Errorf(evidence.Invalid, "search_too_long", "#%s is not in the first %d pages of channels: give its ID", name, maxSlackPages)
}

func (d *directory) recall(name string) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if listing := d.known[name]; time.Since(listing.at) < nameLifetime {
		return listing.id
	}
	return ""
}

func (d *directory) remember(channels []slack.Channel) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.known == nil {
		d.known = map[string]listing{}
	}
	for _, c := range channels {
		d.known[c.Name] = listing{id: c.ID, at: time.Now()}
	}
}
