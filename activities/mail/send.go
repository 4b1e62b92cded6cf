package mail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/emersion/go-message/mail"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
	readside "github.com/readback/readback/verifiers/mail"
)

type sender struct {
	server
	login      Login
	from       *mail.Address
	copyToSelf bool
}

func (s sender) connect(ctx context.Context) (client *smtp.Client, err error) {
	conn, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	if !s.startTLS {
		client = smtp.NewClient(conn)
	} else if client, err = smtp.NewClientStartTLS(conn, s.tls); err != nil {
		return nil, err
	}
	mechanism := sasl.NewPlainClient("", s.login.User, s.login.Password)
	if !client.SupportsAuth(sasl.Plain) && client.SupportsAuth(sasl.Login) {
		mechanism = sasl.NewLoginClient(s.login.User, s.login.Password)
	}
	if err := client.Auth(mechanism); err != nil {
		_ = client.Close()
		return nil, err
	}
	return client, nil
}

func (s sender) check(ctx context.Context) error {
	client, err := s.connect(ctx)
	if err != nil {
		return fmt.Errorf("SMTP at %s: %w", s.address, err)
	}
	return client.Quit()
}

// send gives the mail to all of its recipients or to none. Until the dot that ends it, a server delivers nothing.
func (s sender) send(ctx context.Context, request connector.Request[readside.Message]) task.Reply {
	text, recipients, err := compose(s.from, request.Args, readside.Token(request.Key))
	if err != nil {
		return task.Reply{Class: task.ReplyRejected, Code: string(task.CodeInvalidArguments), Message: err.Error()}
	}
	if s.copyToSelf {
		recipients = append(recipients, s.from.Address)
	}
	client, err := s.connect(ctx)
	if err != nil {
		reply := unsent("signing in", err)
		reply.Denied = reply.Class == task.ReplyRejected
		return reply
	}
	defer func() { _ = client.Close() }()
	if err := client.Mail(s.from.Address, nil); err != nil {
		return unsent("the sender", err)
	}
	for i, address := range recipients {
		if slices.ContainsFunc(recipients[:i], func(earlier string) bool { return strings.EqualFold(earlier, address) }) {
			continue
		}
		if err := client.Rcpt(address, nil); err != nil {
			return unsent("the recipient "+address, err)
		}
	}
	data, err := client.Data()
	if err == nil {
		_, err = data.Write(text)
	}
	if err == nil && expired(ctx) {
		err = context.DeadlineExceeded
	}
	if err != nil {
		return unsent("the mail", err)
	}
	accepted, err := data.CloseWithResponse()
	// A 421 says that the server is going away, and a relay may send it for a mail that it has passed on.
	if refused, ok := errors.AsType[*smtp.SMTPError](err); ok && refused.Code >= 400 && refused.Code != 421 {
		return unsent("the mail", err)
	} else if err != nil {
		return task.Reply{Class: task.ReplyUnknown, Code: "no_reply", Message: err.Error()}
	}
	return task.Reply{Class: task.ReplyAccepted, RequestRef: accepted.StatusText}
}

// unsent is the reply for a mail that the server has surely not taken.
func unsent(what string, err error) task.Reply {
	reply := task.Reply{Class: task.ReplyThrottled, Code: string(task.CodeUnreachable), Message: what + ": " + err.Error()}
	if refused, ok := errors.AsType[*smtp.SMTPError](err); ok {
		if reply.Code = fmt.Sprint("smtp_", refused.Code); refused.Code >= 500 {
			reply.Class = task.ReplyRejected
		}
	}
	return reply
}
