package commands

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/task"
)

func TestRetryingADeadLetterWithMoreBudget(t *testing.T) {
	d := newDesk(t)
	d.startDev("--sandbox")
	d.write("refund.yaml", d.read(d.refundTask("refund.yaml"))+"\nbudget: {money: {usd: 100}}")
	d.ends(task.StatusBudgetExhausted, "run", "refund.yaml", "--id", "r1")
	letters := decode[[]task.DeadLetter](d, 0, "dlq", "list")
	require.Len(t, letters, 1)
	assert.Contains(t, d.expect(0, "dlq", "list").Stdout(), "never_happened")

	for _, command := range []*testenv.Process{d.expect(6, "status", "r1"), d.expect(0, "dlq", "show", "r1")} {
		assert.Regexp(t, `next +readback resume r1 --budget money.usd=\d+\n`, command.Stdout())
	}

	d.ends(task.StatusInvalid, "resume", "r1", "--drop", "no_such_step")
	assert.Zero(t, d.refunds())
	d.ends(task.StatusCompleted, "dlq", "retry", letters[0].ID, "--budget", "money.usd=2500")
	assert.Equal(t, 1, d.refunds())
	assert.Empty(t, decode[[]task.DeadLetter](d, 0, "dlq", "list"))
	assert.Contains(t, d.expect(1, "dlq", "show", "nothing").Stderr(), "no dead letter")
}

func TestResolvingAnUnknownWrite(t *testing.T) {
	d := newDesk(t)
	d.startDev("--sandbox")
	lost := d.inject(`{"kind": "lost_request", "op": "stripe.refunds.create"}`)
	d.ends(task.StatusUnknown, "run", d.refundTask("refund.yaml", "resend: never", "timeout: 2s", "settle: 0s"), "--id", "r1")
	assert.Equal(t, 1, lost())
	assert.Zero(t, d.refunds())

	d.ends(task.StatusCompleted, "resume", "r1", "--resolve", "refund=absent")
	assert.Equal(t, 1, d.refunds())
}

func TestAnOpenCircuitIsClosedByHand(t *testing.T) {
	d := newDesk(t)
	d.startDev("--sandbox", "--config", d.write("settings.yaml", "breaker: {failures: 1, cooldown: 1h}"))
	altered := d.inject(`{"kind": "alter_field", "op": "stripe.refunds.create", "field": "amount", "value": "2000"}`)
	d.ends(task.StatusFailed, "run", d.refundTask("refund.yaml"), "--id", "altered")
	assert.Equal(t, 1, altered())
	assert.Contains(t, d.expect(0, "dlq", "show", "altered").Stdout(), "amount: expected 2500, observed 2000")
	assert.Equal(t, "finance", decode[task.DeadLetter](d, 0, "dlq", "close", "altered", "--by", "finance").ClosedBy)
	assert.Len(t, decode[[]task.DeadLetter](d, 0, "dlq", "list", "--all"), 1)
	d.ends(task.StatusAcceptedPartial, "resume", "altered", "--accept-partial")

	assert.Equal(t, task.CodeCircuitOpen, d.ends(task.StatusBlocked, "run", "refund.yaml", "--id", "next").Code)
	assert.Regexp(t, `stripe +1 +open`, d.expect(0, "circuit", "list").Stdout())
	d.expect(1, "circuit", "close", "strpe")
	d.expect(0, "circuit", "close", "stripe")
	d.ends(task.StatusCompleted, "resume", "next")
	assert.Equal(t, 2, d.refunds())
}
