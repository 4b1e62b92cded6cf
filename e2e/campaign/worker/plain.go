package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
	"github.com/readback/readback/worker/config"
)

// plainWrite is one step of the plain workflow.
type plainWrite struct {
	Key    task.Key   `json:"key"`
	Action string     `json:"action"`
	With   task.Value `json:"with"`
}

// plain is what a careful Temporal user writes: an activity for each write,
// default retries and a stable key. It returns how many writes succeeded.
func plain(ctx workflow.Context, writes []plainWrite, timeout time.Duration) (int, error) {
	// The default policy with a bound: it would never end, as Stripe replays a cached 500 for a day.
	retries := &temporal.RetryPolicy{MaximumAttempts: 6}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: timeout, RetryPolicy: retries})
	done := 0
	for done < len(writes) && workflow.ExecuteActivity(ctx, "Send", writes[done]).Get(ctx, nil) == nil {
		done++
	}
	return done, nil
}

// sender makes the same request as Readback does, and believes the reply.
type sender struct{ registry *connector.Registry }

func (s sender) send(ctx context.Context, w plainWrite) error {
	switch reply := s.registry.SendUnclaimed(ctx, w.Action, w.With, w.Key.String()); {
	case reply.Class.Success():
		return nil
	case reply.Class == task.ReplyRejected:
		return temporal.NewNonRetryableApplicationError(reply.Message, reply.Code, nil)
	default:
		return fmt.Errorf("%s: %s", reply.Class, reply.Message)
	}
}

func runPlain() error {
	settings, err := config.Load("", os.Getenv)
	if err != nil {
		return err
	}
	registry, closeRegistry, err := settings.Registry(context.Background())
	if err != nil {
		return err
	}
	defer func() { _ = closeRegistry() }()
	options, err := client.Options{}.Settings()
	if err != nil {
		return err
	}
	server, err := sdk.Dial(options)
	if err != nil {
		return err
	}
	defer server.Close()

	w := worker.New(server, os.Getenv("READBACK_TASK_QUEUE"), worker.Options{DeadlockDetectionTimeout: time.Minute})
	w.RegisterWorkflowWithOptions(plain, workflow.RegisterOptions{Name: "Plain"})
	w.RegisterActivityWithOptions(sender{registry}.send, activity.RegisterOptions{Name: "Send"})
	log.Print("worker started")
	return w.Run(worker.InterruptCh())
}
