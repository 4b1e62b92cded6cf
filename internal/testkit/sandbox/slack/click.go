package slack

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// ackWithin is how long Slack waits for an app to acknowledge a click.
const ackWithin = 3 * time.Second

// Click is the payload that Slack sends to an app when somebody presses a button.
type Click json.RawMessage

// Press builds the click of a user on the button with this label.
func (m Message) Press(label, userID string) (Click, error) {
	var action object
	m.walkBlocks(func(block object) {
		elements, _ := block["elements"].([]any)
		walk(elements, func(button object) {
			if text, _ := button["text"].(object); button["type"] == "button" && text["text"] == label {
				action = button
				action["block_id"] = block["block_id"]
			}
		})
	})
	if action == nil {
		return nil, fmt.Errorf("message %s has no button %q", m.TS, label)
	}
	return json.Marshal(object{
		"type": "block_actions", "actions": []object{action},
		"team": object{"id": TeamID}, "channel": object{"id": m.Channel},
		"user":      object{"id": userID, "name": strings.ToLower(userID), "team_id": TeamID},
		"container": object{"type": "message", "channel_id": m.Channel, "message_ts": m.TS},
		"message":   object{"type": "message", "ts": m.TS, "user": m.User, "text": m.Text, "blocks": m.Blocks},
	})
}

// Post sends the click to an app's request URL and returns the HTTP status.
// Slack signs with [SigningSecret] and the present time.
func (c Click) Post(ctx context.Context, requestURL, secret string, signedAt time.Time) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, ackWithin)
	defer cancel()
	body, timestamp := url.Values{"payload": {string(c)}}.Encode(), strconv.FormatInt(signedAt.Unix(), 10)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, requestURL, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("v0:" + timestamp + ":" + body))
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("X-Slack-Request-Timestamp", timestamp)
	req.Header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func (s *Server) postEphemeral(r *http.Request, _ fault.Effect) (object, string) {
	if code := s.find(r.FormValue("channel")).writable(); code != "" {
		return nil, code
	}
	user := r.FormValue("user")
	s.whispers[user] = append(s.whispers[user], rewrite(r.FormValue("text"), false))
	return object{"message_ts": s.nextTS()}, ""
}

// Whispers returns the ephemeral messages that a user has been shown.
func (s *Server) Whispers(userID string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.whispers[userID])
}
