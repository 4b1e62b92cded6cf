package fleet_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/readback/readback/internal/sandbox/fault"
	"github.com/readback/readback/internal/sandbox/slack"
	"github.com/readback/readback/internal/sandbox/stripe"
	"github.com/readback/readback/internal/testenv"
	"github.com/readback/readback/task"
)

const askInSlack = `approve: {by: [oncall], proof: verified, notify: {channel: "#fleet"}}`

// press waits for a request's message, and returns a member's click on Approve.
func (f *fleet) press(member string) (click slack.Click) {
	f.t.Helper()
	testenv.Await(f.t, "the request in Slack", func() (err error) {
		messages := f.box.Slack.Messages("")
		if len(messages) == 0 {
			return errors.New("no message")
		}
		click, err = messages[0].Press("Approve", member)
		return err
	})
	return click
}

func TestSlackButtons(t *testing.T) {
	t.Parallel()
	for name, variable := range map[string]string{"http": "SLACK_SIGNING_SECRET=" + slack.SigningSecret, "socket": "SLACK_APP_TOKEN=" + slack.AppToken} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, testenv.Temporal(t))
			f.settings = "approvers: {oncall: {slack_user: U0ONCALL}}"
			w, id := f.worker(variable), f.id("clicked")
			handle := f.start(f.payment(id, askInSlack))
			deliver := func(click slack.Click) {
				if name == "socket" {
					require.NoError(t, f.box.Slack.Deliver(f.ctx(), click))
					return
				}
				status, err := click.Post(f.ctx(), w.url+"/hooks/slack", slack.SigningSecret, time.Now())
				require.NoError(t, err)
				require.Equal(t, http.StatusOK, status)
			}
			told := func(member string) (whispers []string) {
				testenv.Await(t, member+" to be told why", func() error {
					if whispers = f.box.Slack.Whispers(member); len(whispers) == 0 {
						return errors.New("nothing yet")
					}
					return nil
				})
				return whispers
			}

			f.asked(id)
			deliver(f.press("U0OTHER"))
			assert.Contains(t, told("U0OTHER")[0], "oncall")
			assert.Zero(t, f.charges(id))

			click := f.press("U0ONCALL")
			deliver(click)
			approval := f.expect(handle, task.StatusCompleted).Approvals[0]
			assert.Equal(t, "oncall verified", fmt.Sprint(approval.By, " ", approval.Proof))
			deliver(click)
			assert.Contains(t, told("U0ONCALL")[0], "has ended")
			assert.Zero(t, w.Terminate())
		})
	}
}

func TestAStripeEventWakesItsTask(t *testing.T) {
	t.Parallel()
	f := newFleet(t, testenv.Temporal(t))
	w, id := f.worker("STRIPE_WEBHOOK_SECRET="+stripe.WebhookSecret), f.id("pending")
	pending := f.box.Faults.Add(fault.Spec{Kind: fault.AlterField, Op: stripe.OpCharge, Field: "status", Value: "processing"})
	handle := f.start(f.payment(id, "settle: 7d"))
	f.await(pending.Committed())
	notify := func(object string) {
		event, err := f.box.Stripe.Event(object)
		require.NoError(t, err)
		status, err := event.Post(f.ctx(), w.url+"/hooks/stripe", stripe.WebhookSecret, time.Now())
		require.NoError(t, err)
		assert.Less(t, status, 300)
	}

	payment := f.box.Stripe.Charges("")[0].ID
	notify(payment)
	assert.Equal(t, task.SignalWake, f.awaitEvent(id, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED).GetWorkflowExecutionSignaledEventAttributes().GetSignalName())
	require.True(t, f.box.Stripe.SetStatus(payment, "succeeded"))
	notify(payment)
	f.expect(handle, task.StatusCompleted)

	notify(payment) // Stripe must not retry for a task that has ended, nor for what is not ours.
	notify(f.box.Stripe.AddPayment(stripe.Object{}))
}

func (f *fleet) history(id string) (events []*historypb.HistoryEvent) {
	f.t.Helper()
	for all := f.temporal.Client.GetWorkflowHistory(f.ctx(), id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		require.NoError(f.t, err)
		events = append(events, event)
	}
	return events
}

// awaitEvent waits for an event of the kind in the task's history.
func (f *fleet) awaitEvent(id string, kind enumspb.EventType) (found *historypb.HistoryEvent) {
	f.t.Helper()
	testenv.Await(f.t, kind.String(), func() error {
		for _, found = range f.history(id) {
			if found.GetEventType() == kind {
				return nil
			}
		}
		return errors.New("not in the history")
	})
	return found
}
