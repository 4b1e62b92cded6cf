package commands

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

func TestRunningAFileTwiceHasOneEffect(t *testing.T) {
	d := newDesk(t)
	d.startDev("--sandbox")
	lost := d.inject(`{"kind": "lost_reply", "op": "stripe.refunds.create"}`)
	file := d.refundTask("refund.yaml")

	record := d.ends(task.StatusCompleted, "run", file, "--input", "amount=700")
	assert.Equal(t, "700", record.Steps[0].Observed.Field("amount").String())
	assert.Equal(t, 1, lost())

	again := d.expect(0, "run", file, "--input", "amount=700")
	assert.Contains(t, again.Stdout(), "✓ refund  stripe.refund  1 send · reply unknown · read back matched")
	assert.Contains(t, again.Stdout(), string(record.ResultRef))
	assert.NotContains(t, again.Output(), "\x1b")
	assert.Equal(t, 1, d.refunds())

	// Another contract under the ID is refused, and does not hide what was done.
	refused := d.ends(task.StatusInvalid, "run", file, "--id", record.TaskID, "--input", "amount=800")
	assert.Equal(t, task.CodeContractChanged, refused.Code)
	assert.Contains(t, d.expect(2, "status", record.TaskID).Stderr(), "--stored")
	d.ends(task.StatusCompleted, "status", record.TaskID, "--stored")

	d.ends(task.StatusCompleted, "run", file, "--id", "another")
	assert.Equal(t, 2, d.refunds())
	assert.Contains(t, d.expect(1, "status", "nobody").Stderr(), `there is no task "nobody"`)
	assert.Contains(t, d.expect(1, "status", "nobody", "--wait").Stderr(), `there is no task "nobody"`)
}

func TestEachEndingHasItsExitCode(t *testing.T) {
	d := newDesk(t)
	d.startDev("--sandbox", "--config", d.write("settings.yaml", "policy: [{match: stripe.refund, if: args.amount > 9000, deny: true}]"))

	typo := d.ends(task.StatusInvalid, "run", d.write("typo.yaml", "steps:\n  - {id: a, action: stripe.refnd}"))
	assert.Equal(t, 2, typo.Problems[0].Line, "the worker found it, and the command placed it")
	d.ends(task.StatusFailed, "run", d.refundTask("a.yaml"), "--input", "payment=pi_missing")
	d.ends(task.StatusBlocked, "run", "a.yaml", "--input", "amount=9500")
	d.ends(task.StatusConfirmationTimedOut, "run", d.refundTask("b.yaml", "approve: {within: 1s}"))

	d.asks(d.refundTask("c.yaml", askOncall), "no")
	d.ends(task.StatusRejected, "reject", "no", "--reason", "Wrong order.", "--wait")
	d.ends(task.StatusCancelled, "resume", "no", "--stop")

	d.asks("c.yaml", "stop")
	assert.Equal(t, task.StatusCancelled, decode[task.Record](d, 0, "cancel", "stop").Status)
	d.ends(task.StatusCancelled, "status", "stop")
	assert.Contains(t, d.expect(1, "cancel", "stop").Stderr(), "already ended as cancelled")
	assert.Zero(t, d.refunds())
}

func TestLeavingDoesNotCancel(t *testing.T) {
	d := newDesk(t)
	d.startDev("--sandbox")
	run := d.start("run", d.refundTask("refund.yaml", askOncall), "--id", "r1")
	request := run.WaitFor(`readback approve r1 --request (\S+) --by oncall\n`)[1]
	run.Signal(os.Interrupt)
	require.Equal(t, 11, run.Wait())
	assert.Contains(t, run.Stderr(), "readback status r1 --wait")

	d.expect(11, "status", "r1", "--timeout", "200ms")
	assert.True(t, decode[client.Handle](d, 0, "run", "refund.yaml", "--id", "r1", "--detach").Joined)
	assert.Contains(t, d.expect(1, "run", "refund.yaml", "--id", "r1", "--input", "amount=1").Stderr(), "other input")

	d.expect(0, "approve", "r1", "--request", request)
	d.ends(task.StatusCompleted, "status", "r1", "--wait")
	assert.Equal(t, 1, d.refunds())
}
