package task

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// The names by which an outside agent reaches its task.
const (
	// UpdateAct takes an [AgentMove], and gives its [MoveAnswer].
	UpdateAct = "act"
	// QueryAssignment gives the [Assignment] of the step that takes moves now.
	QueryAssignment = "assignment"
)

// The types of the application errors that [UpdateAct] fails with. None of them changes anything.
const (
	// ErrorBadMove refuses a move that is malformed or too large, or whose ID another move has.
	ErrorBadMove = "bad_move"
	// ErrorMoveEarly asks for the same move again in a moment.
	ErrorMoveEarly = "move_early"
	// ErrorMoveLate means that the step takes no more moves in this run.
	ErrorMoveLate = "move_late"
)

// The limits on outside agents.
const (
	// DefaultSilence is how long a step with no timeout waits for each move.
	DefaultSilence = time.Hour
	// MaxMoves bounds the moves of one step, over all runs.
	MaxMoves = 10000
	// MaxMoveSize bounds a move, in bytes of JSON.
	MaxMoveSize = 256 << 10
	// MaxAssignmentSize bounds a step's instructions and the descriptions of its tools, in bytes of JSON.
	MaxAssignmentSize = 512 << 10
	// MaxQueuedMoves bounds the moves that wait for their answers. Temporal lets
	// ten Updates be in flight, and an approval needs one of those.
	MaxQueuedMoves = 8
)

// The codes of outside agents.
const (
	// CodeAgentSilent means that no move came within the step's timeout.
	CodeAgentSilent Code = "agent_silent"
	// CodeAgentCrashed means that the program which runs the agent has reported it dead.
	CodeAgentCrashed Code = "agent_crashed"
	// CodeTooManyMoves means that a step has taken [MaxMoves].
	CodeTooManyMoves Code = "too_many_moves"
)

// Assignment is what a step asks of an outside agent.
type Assignment struct {
	// Step is empty while no step takes moves. Upcoming then says whether one still may.
	Step     string `json:"step,omitempty"`
	Upcoming bool   `json:"upcoming,omitempty"`

	Instructions string `json:"instructions,omitempty"`
	// Tools has the step's own, then [ToolDone] and the others that every agent has.
	Tools []OfferedTool `json:"tools,omitempty"`
}

// OfferedTool is a tool as an agent sees it.
type OfferedTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Schema is the JSON Schema of the arguments that are the agent's to choose.
	Schema Value `json:"schema"`
	// ReadOnly marks a tool that changes nothing.
	ReadOnly bool `json:"read_only,omitempty"`
}

// AgentMove is one call of an outside agent.
type AgentMove struct {
	// ID is the sender's choice, and names this move for the whole task: up to
	// 128 letters, digits and _ . : -
	ID string `json:"id"`
	// Step is that of the [Assignment].
	Step string `json:"step"`
	// Tool names one of the assignment's tools. Args is an object, or null for no arguments.
	Tool string `json:"tool,omitempty"`
	Args Value  `json:"args,omitzero"`
	// Crashed, in place of Tool, says what became of an agent that can make no
	// more moves. The task ends blocked, with [CodeAgentCrashed].
	Crashed string `json:"crashed,omitempty"`
}

// Digest is the same for two moves only if they have the same ID and content.
func (m AgentMove) Digest() string { return ValueOf(m).Digest() }

var moveIDPattern = regexp.MustCompile(`^[A-Za-z0-9_.:-]{1,128}$`)

// ParseAgentMove reads a move, or says what is wrong with its form.
func ParseAgentMove(raw Value) (move AgentMove, err error) {
	if raw.Size() > MaxMoveSize {
		return move, fmt.Errorf("the move takes %d bytes, and the limit is %d", raw.Size(), MaxMoveSize)
	}
	if _, ok := raw.Fields(); !ok {
		return move, errors.New(`a move is a JSON object such as {"id": "1", "step": "fix", "tool": "done", "args": {"summary": "…"}}`)
	}
	if err := raw.Decode(&move); err != nil {
		return move, errors.New(ClipText(strings.TrimPrefix(err.Error(), "json: "), 200))
	}
	switch _, object := move.Args.Fields(); {
	case !moveIDPattern.MatchString(move.ID):
		return move, errors.New("id must name the move, in up to 128 letters, digits and _ . : -")
	case move.Step == "":
		return move, errors.New("step must name the step that the move is for")
	case (move.Tool == "") == (move.Crashed == ""):
		return move, errors.New("a move has either tool or crashed")
	case !object && !move.Args.IsZero():
		return move, errors.New("args must be an object")
	}
	return move, nil
}

// MoveAnswer is all that an outside agent learns of a move.
type MoveAnswer struct {
	// Text is for the agent to read.
	Text string `json:"text"`
	// Failed means that the call was refused or went wrong, or that "done" was not true.
	Failed bool `json:"failed,omitempty"`
	// Passed means that the step's checks have borne out "done". Only the
	// task's own status says whether it has completed.
	Passed bool `json:"passed,omitempty"`
	// Over means that the step takes no more moves: it has passed, the task has
	// stopped, or this move came late.
	Over bool `json:"over,omitempty"`
	// Status and Code are set if the task has stopped.
	Status Status `json:"status,omitempty"`
	Code   Code   `json:"code,omitempty"`
}

// AnswerOnStop is the answer to a move that a task's stop has overtaken. It
// leaves out the messages that tell a person how to go on.
func AnswerOnStop(stop Outcome) MoveAnswer {
	text := "The task has stopped as " + string(stop.Status)
	if stop.Code != "" {
		text += " (" + string(stop.Code) + ")"
	}
	switch stop.Status {
	case StatusCompleted:
		text = "Not carried out: the task has completed already"
	case StatusFailed, StatusRejected, StatusBudgetExhausted:
		text += ": " + strings.TrimSuffix(stop.Message, ".")
	case StatusUnknown:
		text += ". Your last write may have happened, so do not make it in another way"
	default:
	}
	return MoveAnswer{Text: text + ". It takes no more calls.", Failed: true, Over: true, Status: stop.Status, Code: stop.Code}
}

// AnsweredMove is an answer with the [AgentMove.Digest] of its move.
type AnsweredMove struct {
	Digest string     `json:"digest"`
	Answer MoveAnswer `json:"answer"`
}

// AnswerTo gives the answer again, or refuses another move that has the same ID.
func (a AnsweredMove) AnswerTo(move AgentMove) (MoveAnswer, error) {
	if a.Digest != move.Digest() {
		return MoveAnswer{}, fmt.Errorf("another move has the id %q; give each move its own", move.ID)
	}
	return a.Answer, nil
}

// OutsideSteps names the steps that an outside agent works, from the step with the given index on.
func (t Task) OutsideSteps(from int) (ids []string) {
	for _, step := range t.Steps[min(from, len(t.Steps)):] {
		if step.Agent != nil && step.Agent.Outside {
			ids = append(ids, step.ID)
		}
	}
	return ids
}
