package activities

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/slack-go/slack"
	"go.temporal.io/sdk/activity"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

// SlackConfig configures [NewSlack].
type SlackConfig struct {
	// Token is the bot token.
	Token string `json:"token"`
	// URL is the address of the Web API. Empty means Slack's own.
	URL string `json:"url,omitempty"`
	// SigningSecret lets a worker take clicks on Approve and Reject over HTTP.
	SigningSecret string `json:"signing_secret,omitempty"`
	// AppToken lets a worker take them over Socket Mode, with no public address.
	AppToken string `json:"app_token,omitempty"`
}

// APIURL returns URL or its default, ending in a slash.
func (c SlackConfig) APIURL() string {
	return strings.TrimSuffix(cmp.Or(c.URL, slack.APIURL), "/") + "/"
}

// NewSlack returns a connection that posts to and reads one Slack workspace.
func NewSlack(name string, config SlackConfig) *Connection {
	reader := verifiers.NewSlack(config.Token, config.APIURL())
	w := slackWriter{api: slack.New(config.Token, slack.OptionAPIURL(config.APIURL()), slack.OptionHTTPClient(NewWriteClient())), reader: reader}
	c := &Connection{
		Name: name, Secrets: []string{config.Token, config.SigningSecret, config.AppToken}, Check: reader.Check,
		// Slack allows a post a second to each channel, and 50 reads of history a
		// minute. What is left of the 50 is for a burst.
		Limits: Limits{Concurrency: 16, LaneRate: 1, ReadRate: 0.65},
	}
	AddWrite(c, "post", Write[verifiers.SlackPost]{
		Summary: "Post a message to a channel or a thread.",
		Traits:  task.Traits{Searchable: true},
		Lane:    func(args verifiers.SlackPost) string { return args.Channel.Clean() },
		Send: func(ctx context.Context, r Request[verifiers.SlackPost]) task.Reply {
			draft := r.Args.Draft()
			return w.send(ctx, draft.Channel, draft.Post(r.Key, sendingTask(ctx)))
		},
	}, reader.VerifyPost)
	AddWrite(c, task.OperationAsk, Write[verifiers.SlackAsk]{
		Summary: "Post a request with Approve and Reject buttons. A gate's notify sends this.",
		Traits:  task.Traits{Searchable: true},
		Lane:    func(args verifiers.SlackAsk) string { return verifiers.SlackChannel(args.Channel).Clean() },
		Send: func(ctx context.Context, r Request[verifiers.SlackAsk]) task.Reply {
			draft := r.Args.Draft()
			return w.sendFor(ctx, r.Args.Task, draft.Channel, draft.Post(r.Key, r.Args.Task))
		},
	}, reader.VerifyAsk)
	AddWrite(c, task.OperationAnswered, Write[verifiers.SlackAnswered]{
		Summary: "Replace a request's buttons with its outcome. A gate's notify sends this.",
		Traits:  task.Traits{Sets: true},
		Target:  func(args verifiers.SlackAnswered) string { return args.Channel + "/" + args.TS },
		Lane:    func(args verifiers.SlackAnswered) string { return verifiers.SlackChannel(args.Channel).Clean() },
		Send: func(ctx context.Context, r Request[verifiers.SlackAnswered]) task.Reply {
			draft := r.Args.Draft()
			return w.sendFor(ctx, r.Args.Task, draft.Channel, draft.Content(), slack.MsgOptionUpdate(r.Args.TS))
		},
	}, reader.VerifyAnswered)
	AddRead(c, "get_message", Read[verifiers.SlackMessageID]{Summary: "Read one message.", Read: reader.GetMessage})
	AddRead(c, "list_messages", Read[verifiers.SlackQuery]{
		Summary: "Count and list the messages of a channel or a thread, by task, text or time.", Read: reader.ListMessages,
	})
	return c
}

type slackWriter struct {
	api    *slack.Client
	reader *verifiers.Slack
}

// sendingTask returns the ID of the task that a request is made for, if any.
func sendingTask(ctx context.Context) string {
	if !activity.IsActivity(ctx) {
		return ""
	}
	return activity.GetInfo(ctx).WorkflowExecution.ID
}

// sendFor keeps one task from putting its own words above another's buttons.
func (w slackWriter) sendFor(ctx context.Context, taskID string, channel verifiers.SlackChannel, message ...slack.MsgOption) task.Reply {
	if sender := sendingTask(ctx); sender != "" && sender != taskID {
		return task.Reply{Class: task.ReplyRejected, Code: string(task.CodeInvalidArguments), Message: "task: a task can post only its own requests"}
	}
	return w.send(ctx, channel, message...)
}

// send goes by ID even though Slack takes names, so that the read-back knows
// where to look when the reply is lost.
func (w slackWriter) send(ctx context.Context, channel verifiers.SlackChannel, message ...slack.MsgOption) task.Reply {
	channelID, err := w.reader.ChannelID(ctx, channel)
	if err != nil {
		return unsentReply(err)
	}
	landedIn, ts, _, err := w.api.SendMessageContext(ctx, channelID, message...)
	reply := task.Reply{Class: task.ReplyAccepted, Ref: verifiers.SlackRef(cmp.Or(landedIn, channelID), ts)}
	if err != nil {
		reply = slackFailure(err)
	} else if ts == "" {
		// slack-go takes any JSON that names no error for a success.
		reply = task.Reply{Class: task.ReplyUnknown, Code: "bad_reply", Message: "Slack's reply names neither a message nor an error"}
	}
	reply.Receipt = task.ValueOf(verifiers.SlackReceipt{Channel: channel.Clean(), ID: channelID})
	return reply
}

func slackFailure(err error) task.Reply {
	if known, ok := errors.AsType[*verifiers.Error](verifiers.SlackError(err)); ok {
		return refusedReply(known)
	}
	if answer, ok := errors.AsType[slack.SlackErrorResponse](err); ok {
		return task.Reply{Class: task.ReplyUnknown, Code: answer.Err, Message: "Slack answered " + answer.Err + ", which it may after posting"}
	}
	if _, ok := errors.AsType[slack.StatusCodeError](err); ok {
		return task.Reply{Class: task.ReplyUnknown, Code: "http_error", Message: err.Error()}
	}
	return NoReply(err)
}
