package task

import (
	"encoding/json"
	"slices"
)

// Status is how a task stands. The zero value is no status.
type Status string

// The statuses.
const (
	StatusInvalid              Status = "invalid"
	StatusUnknown              Status = "unknown"
	StatusCancelled            Status = "cancelled"
	StatusRejected             Status = "rejected"
	StatusConfirmationTimedOut Status = "confirmation_timed_out"
	StatusBlocked              Status = "blocked"
	StatusFailed               Status = "failed"
	StatusBudgetExhausted      Status = "budget_exhausted"
	StatusAcceptedPartial      Status = "accepted_partial"
	StatusUnverified           Status = "unverified"
	StatusCompleted            Status = "completed"
	StatusRunning              Status = "running"
	StatusAwaitingConfirmation Status = "awaiting_confirmation"
)

// Statuses lists every status. When several fit, the first wins.
func Statuses() []Status {
	return []Status{
		StatusInvalid, StatusUnknown, StatusCancelled, StatusRejected, StatusConfirmationTimedOut, StatusBlocked,
		StatusFailed, StatusBudgetExhausted, StatusAcceptedPartial, StatusUnverified, StatusCompleted, StatusRunning, StatusAwaitingConfirmation,
	}
}

// Outranks reports whether s wins when both it and other fit.
func (s Status) Outranks(other Status) bool {
	return slices.Index(Statuses(), s) < slices.Index(Statuses(), other)
}

// Open reports whether the task is still going.
func (s Status) Open() bool { return s == StatusRunning || s == StatusAwaitingConfirmation }

// NeedsHuman reports whether the task goes no further until a person acts.
func (s Status) NeedsHuman() bool {
	return slices.Contains([]Status{
		StatusUnknown, StatusConfirmationTimedOut, StatusBlocked, StatusFailed, StatusBudgetExhausted, StatusAwaitingConfirmation,
	}, s)
}

// ExitCode is what a command that reports s exits with. Anything that is not a
// status gives 1, the code for a command's own errors.
func (s Status) ExitCode() int {
	code, ok := map[Status]int{
		StatusCompleted: 0, StatusInvalid: 2, StatusFailed: 3, StatusUnknown: 4, StatusBlocked: 5,
		StatusBudgetExhausted: 6, StatusRejected: 7, StatusConfirmationTimedOut: 8, StatusCancelled: 9,
		StatusAcceptedPartial: 10, StatusRunning: 11, StatusAwaitingConfirmation: 11, StatusUnverified: 12,
	}[s]
	if !ok {
		return 1
	}
	return code
}

// Code is the stable reason for a status. Besides those below, it can be a
// [Verdict] or a target's own error code, such as card_declined.
type Code string

// Readback's own codes.
const (
	CodeInvalidTask      Code = "invalid_task"
	CodeInvalidResume    Code = "invalid_resume"
	CodeContractChanged  Code = "contract_changed"
	CodeUndone           Code = "undone"
	CodeInterrupted      Code = "interrupted"
	CodeStopped          Code = "stopped"
	CodeExpression       Code = "expression_error"
	CodeInvalidArguments Code = "invalid_arguments"
	CodeCheckFailed      Code = "check_failed"
	CodePrecondition     Code = "precondition_failed"
	CodeNotFound         Code = "not_found"
	CodeConflict         Code = "conflict"
	CodeTooLarge         Code = "too_large"
	CodeInvalidItems     Code = "invalid_items"
	CodePolicy           Code = "policy"
	CodeCircuitOpen      Code = "circuit_open"
	CodeOnceHeld         Code = "once_held"
	// CodeNoApprover means that a gate of the policy takes a verified answer, and that the settings let nobody give one.
	CodeNoApprover Code = "no_approver"
	// CodeHoldsSecret means that the arguments hold text from which a secret was struck.
	CodeHoldsSecret   Code = "holds_secret"
	CodeNotConfigured Code = "not_configured"
	CodeAttempts      Code = "attempts"
	CodeTime          Code = "time"
	CodeMoney         Code = "money"
	// CodeNothingToDo marks a task that completed with no effect and no check that ran.
	CodeNothingToDo Code = "nothing_to_do"
	// CodeAlreadySo means that a read-back was true without the write, and so proves nothing.
	CodeAlreadySo Code = "already_so"
	// CodeCannotVerify means that a write was not sent, because its verify could not have shown its effect.
	CodeCannotVerify Code = "cannot_verify"
	// CodeErased means that a write of some fields emptied another.
	CodeErased Code = "erased"
	// CodeSendsForbidden ends a run that the watch started, where it would have to send or to ask.
	CodeSendsForbidden Code = "sends_forbidden"
	// CodeChangedSince and CodeAdopted say why an undo was not sent.
	CodeChangedSince Code = "changed_since"
	CodeAdopted      Code = "adopted"
	// CodeUnproven means that a task reached its end with an obligation that is not met.
	CodeUnproven Code = "unproven"
	// CodeAlreadyCompleted refuses a start that asks for new work under the ID of a completed task.
	CodeAlreadyCompleted Code = "already_completed"
	// CodeUnreachable means that no connection to the target could be made.
	CodeUnreachable Code = "unreachable"
	// CodeLedgerLost refuses a task while the ledger is behind Temporal, and closes one that could not be brought back.
	CodeLedgerLost Code = "ledger_lost"
	// CodeOtherSystem means that a connection is no longer the system that the task began on.
	CodeOtherSystem Code = "other_system"
	// CodeEarlierChild refuses a child task whose ID an earlier run of its parent has used.
	CodeEarlierChild Code = "earlier_child"
	// CodeToolError is that of an MCP tool's own error, which does not say whether anything was done.
	CodeToolError Code = "tool_error"
	// CodeNotSent means that a guard could not pass a call on, or that an operation's own rule refused it.
	CodeNotSent Code = "not_sent"
	// CodeNoLookup means that a write cannot be looked for without its reply.
	CodeNoLookup Code = "no_lookup"
	// CodeNoRead means that a write has no read-back at all.
	CodeNoRead Code = "no_read"
	// CodeNotSeen means that a draft's read shows nothing new, which it may yet do.
	CodeNotSeen Code = "not_seen"
)

// MarshalJSON writes the empty code as null.
func (c Code) MarshalJSON() ([]byte, error) { return Nullable(c).MarshalJSON() }

// Nullable is a string that is null in JSON when it is empty.
type Nullable string

// MarshalJSON implements [json.Marshaler].
func (s Nullable) MarshalJSON() ([]byte, error) {
	if s == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(s))
}

// Outcome is a status with its reason.
type Outcome struct {
	Status  Status `json:"status"`
	Code    Code   `json:"code"`
	Message string `json:"message,omitempty"`
}
