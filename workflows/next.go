package workflows

import (
	"strings"

	"github.com/readback/readback/internal/shell"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// someone stands in a command for the name of whoever pastes it.
const someone = "operator"

// answerCommand approves a request.
func (r *reporter) answerCommand(request task.Request) string {
	by := someone
	if len(request.By) > 0 {
		by = request.By[0]
	}
	if request.Proof == task.ProofVerified {
		return r.command("readback", "approve", r.control.id(), "--request", request.ID, "--by", by, "--ssh-agent")
	}
	answer := task.Answer{Request: request.ID, Decision: task.DecisionApprove, By: by}
	return r.command("temporal", "workflow", "signal", "--workflow-id", r.control.id(), "--name", task.SignalConfirm, "--input", task.ValueOf(answer).String())
}

// nextAction is a command for a task that has ended and needs a person. It never
// vouches for an effect: a resume reads an unknown write back before anything else.
func (r *reporter) nextAction(stop *wire.Stop, undone bool) string {
	if undone || !stop.Status.NeedsHuman() ||
		stop.Status == task.StatusFailed && (stop.Code == task.Code(task.VerdictMismatch) || stop.Code == task.Code(task.VerdictDuplicate)) {
		return r.command("readback", "dlq", "show", r.control.id())
	}
	resume := task.Resume{By: someone, Budget: stop.Raise}
	if stop.Status == task.StatusUnknown {
		resume.Budget = task.Budget{}
	}
	if e := r.Journal.find(stop.Step); e != nil && e.Code == task.CodeOnceHeld && !e.Stands {
		// That frees the key only if a fresh read shows that the holder's effect has failed.
		resume.Resolve = []task.Resolution{{Step: stop.Step, Outcome: task.LandingAbsent}}
	}
	for _, gate := range r.control.begun.Policy.ResumeGates() {
		if len(gate.By) > 0 {
			resume.By = gate.By[0]
		}
	}
	return r.command("temporal", "workflow", "start", "--type", task.WorkflowType, "--task-queue", r.control.info.TaskQueueName,
		"--workflow-id", r.control.id(), "--input", task.ValueOf(task.Task{Resume: &resume}).String())
}

func (r *reporter) command(words ...string) string {
	if r.control.info.Namespace != "default" {
		words = append(words, "--namespace", r.control.info.Namespace)
	}
	for i, word := range words {
		words[i] = shell.Quote(word)
	}
	return strings.Join(words, " ")
}
