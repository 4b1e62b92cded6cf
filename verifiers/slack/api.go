package slack

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slack-go/slack"

	"github.com/readback/readback/verifiers/evidence"
	"github.com/readback/readback/verifiers/web"
)

const (
	pageSize      = 999
	maxSlackPages = 100
	maxSlackPage  = 64 << 20
)

// reads is the part of Slack's API that changes nothing.
type reads interface {
	AuthTestContext(context.Context) (*slack.AuthTestResponse, error)
	GetConversationsContext(context.Context, *slack.GetConversationsParameters) ([]slack.Channel, string, error)
	GetConversationHistoryContext(context.Context, *slack.GetConversationHistoryParameters) (*slack.GetConversationHistoryResponse, error)
	GetConversationRepliesContext(context.Context, *slack.GetConversationRepliesParameters) ([]slack.Message, bool, string, error)
}

// readMethods are the methods behind [reads]. Slack takes them by POST, as it does writes.
var readMethods = []string{"auth.test", "conversations.list", "conversations.history", "conversations.replies"}

// Reader reads one workspace.
type Reader struct {
	api      reads
	self     atomic.Pointer[slack.AuthTestResponse]
	channels directory
}

// NewReader returns a reader for the workspace of a bot token. The address of
// the Web API ends in a slash.
func NewReader(token, apiURL string) *Reader {
	api := slack.New(token, slack.OptionAPIURL(apiURL), slack.OptionHTTPClient(strictClient{web.NewReadClient(readMethods...)}))
	return &Reader{api: api, channels: directory{api: api, turn: make(chan struct{}, 1)}}
}

// strictClient fails a reply that says neither ok nor why not. slack-go
// takes that for a success, and so for an empty channel.
type strictClient struct{ client *http.Client }

func (c strictClient) Do(req *http.Request) (*http.Response, error) {
	resp, err := c.client.Do(req) //nolint:gosec // The address is the worker's setting.
	if err != nil || resp.StatusCode != http.StatusOK {
		return resp, err
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxSlackPage))
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return nil, err
	}
	var reply struct {
		OK    bool   `json:"ok"`
		Error string `json:"error"`
	}
	if json.Unmarshal(body, &reply) != nil || !reply.OK && strings.TrimSpace(reply.Error) == "" {
		return nil, errors.New("the reply is neither a result nor an error of Slack's")
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// Check tries the token, and the scopes that every write and its read-back need.
func (s *Reader) Check(ctx context.Context) error {
	self, err := s.api.AuthTestContext(ctx)
	if err != nil {
		return Classify(err)
	}
	scopes := strings.Split(strings.ReplaceAll(self.Header.Get("X-OAuth-Scopes"), " ", ""), ",")
	if scopes[0] == "" {
		return nil
	}
	if !slices.Contains(scopes, "chat:write") {
		return evidence.Errorf(evidence.Denied, "missing_scope", "the Slack app lacks the scope chat:write")
	}
	if !slices.ContainsFunc(scopes, func(scope string) bool { return strings.HasSuffix(scope, ":history") }) {
		return evidence.Errorf(evidence.Denied, "missing_scope", "the Slack app lacks the scope channels:history, so no post could be read back")
	}
	return nil
}

func (s *Reader) identity(ctx context.Context) (*slack.AuthTestResponse, error) {
	if self := s.self.Load(); self != nil {
		return self, nil
	}
	self, err := s.api.AuthTestContext(ctx)
	if err != nil {
		return nil, Classify(err)
	}
	s.self.Store(self)
	return self, nil
}

// slackRange is a channel's own messages, or one thread's, between two ts.
// Both bounds are inclusive, and may be empty.
type slackRange struct{ channel, thread, oldest, latest string }

// scan visits every message in the range, or fails. A thread's first message
// may be visited although it is out of range, and more than once.
func (s *Reader) scan(ctx context.Context, in slackRange, visit func(slack.Message)) error {
	cursor := ""
	for range maxSlackPages {
		messages, more, next, err := s.page(ctx, in, cursor)
		if err != nil {
			return Classify(err)
		}
		for _, m := range messages {
			visit(m)
		}
		// A short or empty page says nothing. Only the cursor does.
		if cursor = next; cursor == "" && more {
			return errors.New("the Slack API has more messages, but gave no cursor for them")
		} else if cursor == "" {
			return nil
		}
	}
	return evidence.Errorf(evidence.Invalid, "search_too_long", "%s has more than %d pages of messages to search", in.channel, maxSlackPages)
}

func (s *Reader) page(ctx context.Context, in slackRange, cursor string) (_ []slack.Message, more bool, next string, _ error) {
	if in.thread != "" {
		return s.api.GetConversationRepliesContext(ctx, &slack.GetConversationRepliesParameters{
			ChannelID: in.channel, Timestamp: in.thread, Oldest: in.oldest, Latest: in.latest,
			Inclusive: true, IncludeAllMetadata: true, Limit: pageSize, Cursor: cursor,
		})
	}
	page, err := s.api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{
		ChannelID: in.channel, Oldest: in.oldest, Latest: in.latest,
		Inclusive: true, IncludeAllMetadata: true, Limit: pageSize, Cursor: cursor,
	})
	if err != nil {
		return nil, false, "", err
	}
	return page.Messages, page.HasMore, page.ResponseMetaData.NextCursor, nil
}

// message returns the message with this ts, or nil. History leaves out replies,
// so it looks in the likelier place first and then in the other.
func (s *Reader) message(ctx context.Context, channel, thread, ts string) (*slack.Message, error) {
	other := ts
	if thread != "" {
		other = ""
	}
	var found *slack.Message
	for _, place := range []string{thread, other} {
		err := s.scan(ctx, slackRange{channel: channel, thread: place, oldest: ts, latest: ts}, func(m slack.Message) {
			if m.Timestamp == ts && m.SubType != "tombstone" {
				found = &m
			}
		})
		if found != nil {
			return found, nil
		} else if err != nil && !hasSlackCode(err, "thread_not_found") {
			return nil, err
		}
	}
	return nil, nil //nolint:nilnil // A missing message is a finding, and no error.
}

func ts(t time.Time) string { return fmt.Sprintf("%010d.%06d", t.Unix(), t.Nanosecond()/1000) }

// oldest is the bound for what was posted since t, give or take margin.
func oldest(t time.Time, margin time.Duration) string {
	if t = t.Add(-margin); t.Unix() <= 0 {
		return ""
	}
	return ts(t)
}

func hasSlackCode(err error, code string) bool {
	known, ok := errors.AsType[*evidence.Error](err)
	return ok && known.Code == code
}

// Classify gives an error from slack-go its kind, if it is one with which
// Slack surely refuses a request. Others, such as internal_error, stay as they are.
func Classify(err error) error {
	if limited, ok := errors.AsType[*slack.RateLimitedError](err); ok {
		return &evidence.Error{Kind: evidence.Throttled, Code: "ratelimited", Message: err.Error(), RetryAfter: limited.RetryAfter}
	}
	refusal, _ := errors.AsType[slack.SlackErrorResponse](err)
	status, _ := errors.AsType[slack.StatusCodeError](err)
	code := cmp.Or(refusal.Err, map[int]string{
		http.StatusTooManyRequests: "ratelimited", http.StatusUnauthorized: "invalid_auth", http.StatusForbidden: "access_denied",
	}[status.Code])
	kind := slackKind(code)
	if kind == "" {
		return err
	}
	message := "Slack answered " + code
	if advice := slackAdvice[code]; advice != "" {
		message += ": " + advice
	} else if details := refusal.ResponseMetadata.Messages; len(details) > 0 {
		message += ": " + strings.Join(details, "; ")
	}
	return &evidence.Error{Kind: kind, Code: code, Message: message}
}

var slackAdvice = map[string]string{
	"not_in_channel":    "invite the app to the channel",
	"channel_not_found": "check the channel, and invite the app if it is private",
	"missing_scope":     "the app needs chat:write, the channel's history scope and, to find it by name, its read scope",
	"invalid_auth":      "check the bot token",
}

func slackKind(code string) evidence.ErrorKind {
	switch code {
	case "ratelimited", "rate_limited":
		return evidence.Throttled
	case "not_authed", "invalid_auth", "token_revoked", "token_expired", "account_inactive", "not_allowed_token_type", "missing_scope",
		"no_permission", "access_denied", "not_in_channel", "ekm_access_denied", "team_access_not_granted", "cant_update_message":
		return evidence.Denied
	case "thread_not_found", "message_not_found":
		return evidence.NotFound
	// A private channel that the app is not in is "not found" too, so this
	// never shows that a message is missing.
	case "channel_not_found", "is_archived", "no_text", "msg_too_long", "invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long",
		"metadata_too_large", "invalid_metadata_format", "invalid_arguments", "edit_window_closed", "cannot_reply_to_message":
		return evidence.Invalid
	}
	if strings.HasPrefix(code, "restricted_action") {
		return evidence.Denied
	}
	return ""
}
