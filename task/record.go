package task

import "time"

// Record is what a task did, what proves it, who accepted it and what to do next.
type Record struct {
	TaskID string `json:"task_id"`
	Goal   string `json:"goal,omitempty"`
	// RequestedBy is nil if nobody said who asked.
	RequestedBy *Requester `json:"requested_by,omitempty"`
	Outcome
	NeedsHuman bool `json:"needs_human"`
	// SuccessCriteria names the steps and checks that completed stands for.
	SuccessCriteria []string `json:"success_criteria"`

	// These three describe the write that stopped the task, or else the last one.
	ResultRef      Nullable `json:"result_ref"`
	IdempotencyKey Nullable `json:"idempotency_key"`
	Verification   Verdict  `json:"verification"`
	// Proof is draft if any of the steps has that proof.
	Proof Proof `json:"proof,omitempty"`

	// Evidence lists what was read back and matched.
	Evidence []string `json:"evidence"`
	// Effects lists the writes that still stand, or may.
	Effects   []Effect  `json:"effects"`
	Authority Authority `json:"authority"`

	// Steps has an entry for each step and check that was reached. The steps
	// of a loop's items are named loop[item key].step.
	Steps []StepRecord `json:"steps"`
	// Omitted counts the matched steps that a very long record leaves out.
	Omitted int `json:"omitted,omitempty"`

	Pending   []Request  `json:"pending"`
	Approvals []Approval `json:"approvals,omitempty"`
	// Remaining names the steps and checks that are not proven yet.
	Remaining []string `json:"remaining"`
	Spent     Spent    `json:"spent"`
	// Problems says what is wrong with an invalid task.
	Problems Problems `json:"problems,omitempty"`
	// Notes holds ignored signals, resumes and the like, up to [MaxNotes].
	Notes      []Note   `json:"notes,omitempty"`
	NextAction Nullable `json:"next_action"`

	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Replayed means that the work was not done now: the task had completed before, or money
	// was found under its key before the first send. CompletedAt is when the task completed.
	Replayed    bool      `json:"replayed,omitempty"`
	CompletedAt time.Time `json:"completed_at,omitzero"`
}

// NewRecord returns the record of a task that has done nothing yet. Its lists
// are empty and not nil, as JSON readers expect.
func NewRecord(id string) Record {
	return Record{
		TaskID: id, Outcome: Outcome{Status: StatusRunning}, Authority: Authority{Kind: AuthorityNone},
		SuccessCriteria: []string{}, Evidence: []string{}, Effects: []Effect{}, Steps: []StepRecord{}, Pending: []Request{}, Remaining: []string{},
	}
}

// MaxNotes caps [Record.Notes].
const MaxNotes = 50

// Step returns the entry with the given ID.
func (r Record) Step(id string) (StepRecord, bool) {
	for _, s := range r.Steps {
		if s.ID == id {
			return s, true
		}
	}
	return StepRecord{}, false
}

// StepState is how far a step has come.
type StepState string

// The states of a step.
const (
	StepRunning StepState = "running"
	// StepWaiting means that a person is being asked.
	StepWaiting StepState = "waiting"
	StepDone    StepState = "done"
	// StepSkipped means that the step's if was false.
	StepSkipped StepState = "skipped"
	StepStopped StepState = "stopped"
	// StepDropped means that a person took the step out of the contract.
	StepDropped StepState = "dropped"
	StepUndone  StepState = "undone"
	// StepChangedSince means that a write was verified, and that a later read
	// found another value or nothing.
	StepChangedSince StepState = "changed_since"
)

// StepRecord is one step of a [Record]. Long values in it are clipped.
type StepRecord struct {
	ID        string    `json:"id"`
	Kind      Kind      `json:"kind"`
	Operation string    `json:"operation,omitempty"`
	State     StepState `json:"state"`
	// Code and Message say why the step stopped, or what the target last answered.
	Code    Code   `json:"code,omitempty"`
	Message string `json:"message,omitempty"`

	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// Args and TargetKey, the key as the target got it, are there to look for a write that is not proven.
	Args      Value  `json:"args,omitzero"`
	TargetKey string `json:"target_key,omitempty"`
	// Sends counts the requests that left, or may have.
	Sends int `json:"sends"`
	// Reply is the class of the last reply: a claim, never evidence.
	Reply      ReplyClass `json:"reply,omitempty"`
	RequestRef string     `json:"request_ref,omitempty"`
	// AdoptedFrom is the key of another task's write that once made this step share.
	AdoptedFrom string `json:"adopted_from,omitempty"`
	// AlreadySo means that the read-back was true without the write, which is never undone.
	AlreadySo bool `json:"already_so,omitempty"`

	Verification Verdict      `json:"verification"`
	Proof        Proof        `json:"proof,omitempty"`
	ResultRef    string       `json:"result_ref,omitempty"`
	Version      string       `json:"version,omitempty"`
	Expected     Value        `json:"expected"`
	Observed     Value        `json:"observed"`
	Diff         []Difference `json:"diff"`
	// Copies names every copy of a duplicate.
	Copies     []string  `json:"copies,omitempty"`
	VerifiedAt time.Time `json:"verified_at,omitzero"`

	Items  *Progress `json:"items,omitempty"`
	Output Value     `json:"output,omitzero"`
	ModelRecord
}

// Progress counts the items of a loop.
type Progress struct {
	Total   int `json:"total"`
	Done    int `json:"done"`
	Stopped int `json:"stopped"`
	// Dropped counts the items of which a person dropped a step, or all.
	Dropped int `json:"dropped"`
}

// Effect is a write that stands in a system of record, or may.
type Effect struct {
	Step      string `json:"step"`
	Operation string `json:"operation"`
	Ref       string `json:"ref,omitempty"`
	// Verification is matched only for an effect that was there as asked when it was last read.
	Verification Verdict `json:"verification"`
}

// Authority says who accepted an ending.
type Authority struct {
	Kind  AuthorityKind `json:"kind"`
	By    string        `json:"by,omitempty"`
	Proof Proof         `json:"proof,omitempty"`
}

// AuthorityKind says whether a person stands behind an ending.
type AuthorityKind string

// The kinds of authority.
const (
	// AuthorityNone means that nobody has accepted anything.
	AuthorityNone AuthorityKind = "none"
	// AuthorityVerifier means that evidence alone decided.
	AuthorityVerifier AuthorityKind = "verifier"
	AuthorityHuman    AuthorityKind = "human"
)

// Note is something that happened to a task without being one of its steps.
type Note struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Headline is the little of a record that a list needs.
type Headline struct {
	Status Status `json:"status"`
	Code   Code   `json:"code"`
	Goal   string `json:"goal,omitempty"`
	// InInbox means that the ending needs a person for just as long as its [InboxWorkflowType] runs.
	InInbox bool `json:"in_inbox,omitempty"`
	// Pending holds the first few open requests, without what they show.
	Pending []Request `json:"pending,omitempty"`
}
