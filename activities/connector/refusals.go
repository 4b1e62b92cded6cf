package connector

import (
	"errors"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// RefusedReply is the reply for an error with which a vendor surely refused.
func RefusedReply(known *evidence.Error) task.Reply {
	reply := task.Reply{Class: task.ReplyRejected, Code: known.Code, Message: known.Message, Denied: known.Kind == evidence.Denied}
	if known.Kind == evidence.Throttled {
		reply.Class, reply.RetryAfter = task.ReplyThrottled, task.Duration(known.RetryAfter)
	}
	return reply
}

// UnsentReply is the reply for a write that never left, because a read that had to come first failed.
func UnsentReply(err error) task.Reply {
	if known, ok := errors.AsType[*evidence.Error](err); ok {
		return RefusedReply(known)
	}
	return task.Reply{Class: task.ReplyThrottled, Code: "unreachable", Message: err.Error()}
}
