package sqs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
)

const (
	// keyAttribute carries the write's key, for the consumer to store with its effect.
	keyAttribute = "readback_key"
	// maxAttributes is SQS's ten, less that one.
	maxAttributes = 9
	maxDelay      = 15 * time.Minute
)

type sqsMessage struct {
	Body       task.Value        `json:"body" jsonschema:"a string is sent as it is, and anything else as JSON"`
	Attributes map[string]string `json:"attributes,omitempty" jsonschema:"up to 9 string attributes"`
}

type standardMessage struct {
	sqsMessage
	Delay task.Duration `json:"delay,omitempty" jsonschema:"whole seconds, up to 15m"`
}

type fifoMessage struct {
	sqsMessage
	Group string `json:"group,omitempty" jsonschema:"messages of one group keep their order; the default is readback"`
}

func (m sqsMessage) text() string {
	if text, ok := m.Body.Text(); ok {
		return text
	}
	return m.Body.String()
}

func (m sqsMessage) Validate() error {
	forbidden := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\r", r) || r == 0xFFFE || r == 0xFFFF }
	_, reserved := m.Attributes[keyAttribute]
	switch {
	case m.Body.IsZero() || m.text() == "":
		return errors.New("body: SQS takes no empty message")
	case strings.ContainsFunc(m.text(), forbidden):
		return errors.New("body: SQS takes no control characters but tab, line feed and carriage return")
	case reserved || len(m.Attributes) > maxAttributes:
		return fmt.Errorf("attributes: give up to %d, and leave %s to Readback", maxAttributes, keyAttribute)
	}
	return nil
}

func (m standardMessage) Validate() error {
	if m.Delay.Std() > maxDelay || m.Delay.Std()%time.Second != 0 {
		return errors.New("delay: want whole seconds, up to 15m")
	}
	return m.sqsMessage.Validate()
}

var groupPattern = regexp.MustCompile(`^[!-~]{0,128}$`)

func (m fifoMessage) Validate() error {
	if !groupPattern.MatchString(m.Group) {
		return errors.New("group: want up to 128 ASCII letters, digits and punctuation marks")
	}
	return m.sqsMessage.Validate()
}

func (q sqsQueue) sendStandard(ctx context.Context, r connector.Request[standardMessage]) task.Reply {
	return q.send(ctx, r.Key, r.Args.sqsMessage, &sqs.SendMessageInput{DelaySeconds: int32(r.Args.Delay.Std().Seconds())})
}

// sendFIFO always names the deduplication ID. Deduplication by content would
// drop another task's equal message, and report success.
func (q sqsQueue) sendFIFO(ctx context.Context, r connector.Request[fifoMessage]) task.Reply {
	return q.send(ctx, r.Key, r.Args.sqsMessage, &sqs.SendMessageInput{MessageDeduplicationId: &r.Key, MessageGroupId: new(cmp.Or(r.Args.Group, "readback"))})
}

func (q sqsQueue) send(ctx context.Context, key string, message sqsMessage, input *sqs.SendMessageInput) task.Reply {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	client, err := q.client()
	if err == nil {
		// Fetched here, a failure is known to come before the request.
		_, err = client.Options().Credentials.Retrieve(ctx)
	}
	if ctx.Err() != nil {
		return task.Reply{Class: task.ReplyThrottled, Code: "timeout", Message: "the time ran out before the message was sent"}
	} else if err != nil {
		return task.Reply{Class: task.ReplyRejected, Code: "no_credentials", Message: err.Error(), Denied: true}
	}

	attribute := func(value string) types.MessageAttributeValue {
		return types.MessageAttributeValue{DataType: new("String"), StringValue: &value}
	}
	input.QueueUrl, input.MessageBody = &q.url, new(message.text())
	input.MessageAttributes = map[string]types.MessageAttributeValue{keyAttribute: attribute(key)}
	for name, value := range message.Attributes {
		input.MessageAttributes[name] = attribute(value)
	}
	sent, err := client.SendMessage(ctx, input)
	if err != nil {
		return failure(err)
	}
	id := aws.ToString(sent.MessageId)
	if id == "" {
		return task.Reply{Class: task.ReplyUnknown, Code: "bad_reply", Message: "the reply names no message"}
	}
	request, _ := awsmiddleware.GetRequestIDMetadata(sent.ResultMetadata)
	return task.Reply{Class: task.ReplyAccepted, Ref: "sqs:" + id, RequestRef: request, Receipt: task.ValueOf(map[string]string{"message_id": id})}
}

// The error codes that SQS gives before it stores a message. It has two
// spellings for many, and each may have a prefix or end in Exception.
var (
	throttled = regexp.MustCompile(`Throttl`)
	denied    = regexp.MustCompile(`AccessDenied|NotAuthorized|InvalidClientTokenId|UnrecognizedClient|InvalidSecurity|Signature|ExpiredToken|MissingAuthenticationToken|OptInRequired|^(Kms|KMS\.)`)
	refused   = regexp.MustCompile(`NonExistentQueue|QueueDoesNotExist|InvalidAddress|InvalidMessageContents|InvalidParameter|InvalidAttribute|MissingParameter|UnsupportedOperation|Validation`)
)

func failure(err error) task.Reply {
	response, answered := errors.AsType[*awshttp.ResponseError](err)
	refusal, named := errors.AsType[smithy.APIError](err)
	if !answered || !named {
		return connector.NoReply(err)
	}
	reply := task.Reply{Class: task.ReplyUnknown, Code: refusal.ErrorCode(), Message: refusal.ErrorMessage(), RequestRef: response.ServiceRequestID()}
	switch {
	case response.HTTPStatusCode()/100 != 4:
	case throttled.MatchString(reply.Code):
		reply.Class = task.ReplyThrottled
	case denied.MatchString(reply.Code):
		reply.Class, reply.Denied = task.ReplyRejected, true
	case refused.MatchString(reply.Code):
		reply.Class = task.ReplyRejected
	}
	return reply
}
