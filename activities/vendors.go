package activities

import (
	"errors"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

// refusedReply is the reply for an error with which a vendor surely refused.
func refusedReply(known *verifiers.Error) task.Reply {
	reply := task.Reply{Class: task.ReplyRejected, Code: known.Code, Message: known.Message, Denied: known.Kind == verifiers.Denied}
	if known.Kind == verifiers.Throttled {
		reply.Class, reply.RetryAfter = task.ReplyThrottled, task.Duration(known.RetryAfter)
	}
	return reply
}

// unsentReply is the reply for a write that never left, because a read that had to come first failed.
func unsentReply(err error) task.Reply {
	if known, ok := errors.AsType[*verifiers.Error](err); ok {
		return refusedReply(known)
	}
	return task.Reply{Class: task.ReplyThrottled, Code: "unreachable", Message: err.Error()}
}
