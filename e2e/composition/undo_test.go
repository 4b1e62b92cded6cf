package composition_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/e2e/harness"
	"github.com/readback/readback/internal/testkit/sandbox/fault"
	"github.com/readback/readback/internal/testkit/sandbox/stripe"
	"github.com/readback/readback/task"
)

// doomedHolder starts a task that has charged, and that fails once its door is opened.
func (w *world) doomedHolder() *harness.Task {
	w.put("stock", "gone")
	return w.startWaiting("on_failure: undo\nsteps: [" + charge + undoCharge + "]\naccept: [" + wait + ", " + holds("stock", "reserved") + "]")
}

// leftForAPerson checks that a failed task kept a step's effect from being undone, and says so.
func (w *world) leftForAPerson(k *harness.Task, step string) {
	w.t.Helper()
	record := k.Wait()
	assert.Equal(w.t, task.StatusFailed, record.Status, record.Message)
	assert.True(w.t, record.NeedsHuman)
	assert.NotEqual(w.t, task.StepUndone, w.step(record, step).State)
	letter, err := w.Client.DeadLetter(w.t.Context(), k.ID)
	require.NoError(w.t, err)
	assert.Zero(w.t, letter.ClosedAt)
	assert.Contains(w.t, letter.Step, step)
}

func TestAnAdoptedEffectIsNotUndone(t *testing.T) {
	for name, adopterEndsFirst := range map[string]bool{"the adopter has ended": true, "the adopter is open": false} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			holder := w.doomedHolder()
			adopter := w.startWaiting("steps: [" + charge + "}, " + wait + "]")
			if adopterEndsFirst {
				w.open(adopter).Completes()
			}
			w.open(holder).Wait()
			require.Empty(t, w.refunds())
			w.leftForAPerson(holder, "charge")
			assert.Equal(t, holder.ID+"/charge/0", w.step(w.open(adopter).Completes(), "charge").AdoptedFrom)
			assert.Len(t, w.Stripe.Charges(""), 1)
		})
	}
}

func TestAnAdopterNeverCompletesOnAnEffectThatIsBeingUndone(t *testing.T) {
	w := newWorld(t)
	holder := w.doomedHolder()
	undo := w.Inject(fault.Spec{Kind: fault.Hold, Op: stripe.OpRefund, Delay: 3 * time.Second})
	w.open(holder)
	<-undo.Arrived()
	adopter := w.Start("steps: [" + charge + "}]")
	record := adopter.Wait()
	holder.Ends(task.StatusFailed, task.CodeCheckFailed)
	if record.Status != task.StatusCompleted {
		adopter.Resume(task.Resume{}).Completes()
	}
	assert.Len(t, w.Stripe.Charges(""), 2, "the order is paid once")
	assert.Equal(t, []int64{4900}, w.refunds())
}

func TestAOnceWhoseEffectFailedIsReleasedOnAPersonsWord(t *testing.T) {
	w := newWorld(t)
	source := "steps: [" + refund + ", once: order-7, settle: 300ms}]"
	w.Start(source).Completes()
	w.failRefund()
	k := w.Start(source)
	assert.Contains(t, k.Ends(task.StatusBlocked, task.CodeOnceHeld).NextAction, `"resolve":[{"outcome":"absent","step":"refund"}]`)
	assert.Len(t, w.refunds(), 1)

	k.Resume(absent("refund")).Completes()
	refunds := w.Stripe.Refunds("")
	require.Len(t, refunds, 2)
	assert.ElementsMatch(t, []string{"failed", "succeeded"}, []string{refunds[0].Status, refunds[1].Status})
}

func absent(step string) task.Resume {
	return task.Resume{Resolve: []task.Resolution{{Step: step, Outcome: task.LandingAbsent}}}
}

func TestAOnceWhoseEffectStandsIsNotReleasedOnAPersonsWord(t *testing.T) {
	w := newWorld(t)
	w.Start("steps: [" + refund + ", once: order-7}]").Completes()
	k := w.Start("steps: [{id: refund, action: stripe.refund, once: order-7, with: {payment_intent: pi_1, amount: 1000, currency: usd}}]")
	k.Ends(task.StatusBlocked, task.CodeOnceHeld)
	assert.Contains(t, []task.Status{task.StatusBlocked, task.StatusInvalid}, k.Resume(absent("refund")).Wait().Status)
	assert.Equal(t, []int64{2500}, w.refunds())
}

func TestAnUndoDoesNotOverwriteAColleaguesEdit(t *testing.T) {
	w := newWorld(t)
	w.put("health", "down")
	k := w.startWaiting(`
on_failure: undo
steps: [{id: set, action: file.write, with: {path: config, content: new}, undo: {action: file.write, with: {path: config, content: old}}}]
accept: [` + wait + ", " + holds("health", "ok") + "]")
	w.put("config", "a colleague's")
	w.open(k).Wait()
	require.Equal(t, "a colleague's", w.file("config"))
	w.leftForAPerson(k, "set")
}

// putBack is the undo that writes a file.
func putBack(path, content string) string {
	return fmt.Sprintf("undo: {action: file.write, with: {path: %s, content: %q}}", path, content)
}

// undoing starts a task whose check fails after its steps.
func (w *world) undoing(list ...string) *harness.Task {
	w.put("page", "old")
	w.put("health", "down")
	return w.Start("on_failure: undo\n" + steps(list...) + "accept: [" + holds("health", "ok") + "]")
}

func TestAnUndoThatWritesElsewhereHasUndoneNothing(t *testing.T) {
	w := newWorld(t)
	k := w.undoing(charge+undoCharge, setPage("set", "new", putBack("gape", "old")))
	w.leftForAPerson(k, "set")
	record := k.Wait()
	assert.Equal(t, "new", w.file("page"))
	assert.Contains(t, effects(record), "set")
	assert.Contains(t, record.Message, "set still reads back as it was written")
	assert.Len(t, w.refunds(), 1, "the earlier write is still undone")
}

func TestAValueThatIsSetElsewhereDoesNotUndoAPayment(t *testing.T) {
	w := newWorld(t)
	k := w.undoing(charge + ", " + putBack("page", "refund this") + "}")
	w.leftForAPerson(k, "charge")
	assert.Contains(t, effects(k.Wait()), "charge")
}

func TestARecordsMessageTellsOfAnUndoThatWasRefused(t *testing.T) {
	w := newWorld(t)
	w.Inject(fault.Spec{Kind: fault.Status, Op: stripe.OpRefund, Status: http.StatusBadRequest, Code: "charge_disputed"})
	assert.Contains(t, w.undoing(charge+undoCharge).Ends(task.StatusFailed, task.CodeCheckFailed).Message, "; charge.undo: ")
}

func TestTwoUndosThatPutBackOneValueUndoBothWrites(t *testing.T) {
	w := newWorld(t)
	record := w.undoing(setPage("first", "draft", putBack("page", "old")), setPage("second", "final", putBack("page", "old"))).Wait()
	assert.Equal(t, "old", w.file("page"))
	assert.Equal(t, []string{"second.undo"}, effects(record))
	assert.Contains(t, record.Message, "what had been verified was undone")
}

func TestARecordNamesTheWriteThatHadNoUndo(t *testing.T) {
	w := newWorld(t)
	record := w.undoing(charge+"}", setPage("set", "new", putBack("page", "old"))).Wait()
	assert.Empty(t, w.refunds())
	assert.Contains(t, record.Message, "every undo was made, and this stands: charge")
}

func TestAnUndoPutsBackWhatWasThereAfterTheWait(t *testing.T) {
	w := newWorld(t)
	k := w.undoing("{id: was, read: file.read, with: {path: page}}",
		setPage("set", "new", "approve: {}", `undo: {action: file.write, with: {path: "${steps.set.observed.path}", content: "${steps.was.observed.content}"}}`))
	k.Request("set")
	w.put("page", "a colleague's")
	k.Approve("set")
	k.Ends(task.StatusFailed, task.CodeCheckFailed)
	assert.Equal(t, "a colleague's", w.file("page"))
}

// verdicts gives the verification of each effect.
func verdicts(record task.Record) map[string]task.Verdict {
	found := map[string]task.Verdict{}
	for _, effect := range record.Effects {
		found[effect.Step] = effect.Verification
	}
	return found
}

func TestARecordShowsNoMatchForWhatItsTaskTookAway(t *testing.T) {
	t.Run("a later step", func(t *testing.T) {
		w := newWorld(t)
		record := w.Start(steps(setPage("first", "draft"), setPage("second", "final"), holds("page", "draft"))).Ends(task.StatusFailed, task.CodeCheckFailed)
		assert.Equal(t, map[string]task.Verdict{"first": task.VerdictMismatch, "second": task.VerdictMatched}, verdicts(record))
	})
	t.Run("finally", func(t *testing.T) {
		w := newWorld(t)
		k := w.Start(steps(setPage("first", "draft")) + "accept: [" + holds("page", "draft") + "]\nfinally: [" + setPage("last", "final") + "]")
		assert.Equal(t, task.VerdictMismatch, verdicts(k.Ends(task.StatusFailed, task.CodeChangedSince))["first"])
	})
	t.Run("the undo of what it adopted", func(t *testing.T) {
		w := newWorld(t)
		record := w.undoing(setPage("first", "new", "once: page", putBack("page", "old")), setPage("second", "new", "once: page")).Wait()
		assert.Equal(t, "old", w.file("page"))
		assert.NotEqual(t, task.VerdictMatched, verdicts(record)["second"])
		assert.Contains(t, record.Message, "what had been verified was undone")
	})
}

func TestMoneyInFinallyMovesOnceForTheTask(t *testing.T) {
	w := newWorld(t)
	w.put("stock", "out")
	k := w.Start("steps: [" + holds("stock", "back") + "]\nfinally: [" + refund + "}]")
	k.Ends(task.StatusFailed, task.CodeCheckFailed)
	w.put("stock", "back")
	k.Resume(task.Resume{}).Completes()
	assert.Equal(t, []int64{2500}, w.refunds())
}

func TestTheOtherArmOfAChoiceDoesNotRunOnceOneIsPaid(t *testing.T) {
	w := newWorld(t)
	w.put("plan", "full")
	w.put("ready", "no")
	w.Inject(fault.Spec{Kind: fault.Status, Op: stripe.OpRefund, Status: http.StatusBadRequest, Code: "charge_disputed"})
	k := w.Start(`
steps:
  - {id: plan, read: file.read, with: {path: plan}}
  - {id: full, if: steps.plan.observed.content == "full", action: stripe.refund, with: {payment_intent: pi_1, amount: 2500, currency: usd}}
  - {id: part, if: steps.plan.observed.content != "full", action: stripe.refund, with: {payment_intent: pi_1, amount: 1000, currency: usd}}
  - ` + holds("ready", "yes"))
	k.Ends(task.StatusFailed, "charge_disputed")
	k.Restart().Ends(task.StatusFailed, task.CodeCheckFailed)
	w.put("plan", "part")
	w.put("ready", "yes")
	record := k.Resume(task.Resume{}).Completes()
	assert.Equal(t, []int64{2500}, w.refunds())
	assert.Equal(t, task.StepSkipped, w.step(record, "part").State)
}
