package ledger

import (
	"time"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// Ref names a task.
type Ref struct {
	Namespace string `json:"namespace"`
	ID        string `json:"id"`
}

// Task is what all runs of a task share.
type Task struct {
	Ref
	Status    task.Status `json:"status"`
	StartedAt time.Time   `json:"started_at"`
	// Budget is the contract's, with what resumes have changed.
	Budget task.Budget `json:"budget,omitzero"`
	Spent  task.Spent  `json:"spent,omitzero"`
	// Concurrency is the highest of its loops. Its targets take as many reads at once.
	Concurrency int `json:"concurrency,omitempty"`
	// Seq counts the task's keys, and so orders its writes.
	Seq int64 `json:"seq,omitempty"`

	// CompletedSeq is Seq as of the task's latest completion. The writes up to it are never undone.
	CompletedSeq int64 `json:"completed_seq,omitempty"`
	// Use is the name of the worker's task that the contract came from, if any.
	Use string `json:"use,omitempty"`
	// Requester is who asked for the contract, if anybody said.
	Requester *task.Requester `json:"requester,omitempty"`
	// Systems says which system each connection of the contract is.
	Systems map[string]task.System `json:"systems,omitempty"`
	// Derived means that its ID was made from a file.
	Derived bool `json:"derived,omitempty"`
	// ChildSince is when it was first started, by Temporal's clock, if its ID was made from its parent's.
	ChildSince time.Time `json:"child_since,omitzero"`
	// LastEnding has the status, the code and the step of the latest ending.
	LastEnding *wire.Stop `json:"last_ending,omitempty"`

	// Run is the only Temporal run that may claim, and Engine is its [wire.Engine].
	Run    string `json:"run"`
	Engine int    `json:"engine,omitempty"`
	// Reconciled is a run that must start over, since a reconcile could not bring back all that it relies on. Run is then empty.
	Reconciled string `json:"reconciled,omitempty"`
	// FirstRun is the one that was started, at RunStartedAt, and that has continued as new to Run.
	FirstRun     string    `json:"first_run,omitempty"`
	RunStartedAt time.Time `json:"run_started_at,omitzero"`
	// Saves counts those of Run, of which LastSave is the latest.
	Saves    int            `json:"saves,omitempty"`
	LastSave wire.SaveOrder `json:"last_save,omitzero"`

	// SendsForbidden means that the watch has started the current run, which may claim nothing.
	SendsForbidden bool `json:"sends_forbidden,omitempty"`
	// Halt is a cancel, a rejection or a person's closing. Only a resume lifts it.
	Halt    *wire.Stop `json:"halt,omitempty"`
	Dropped []string   `json:"dropped,omitempty"`
	// Resumes holds the original run and the signature of each resume, since
	// neither may be used twice. The latest, Resume, started the run ResumeRun.
	Resumes   []string        `json:"resumes,omitempty"`
	Resume    *task.Resume    `json:"resume,omitempty"`
	ResumeRun string          `json:"resume_run,omitempty"`
	Resumer   *task.Authority `json:"resumer,omitempty"`

	// Undoing is set by the first undo, after which the task never goes forward.
	Undoing *wire.Stop `json:"undoing,omitempty"`
	Undone  bool       `json:"undone,omitempty"`
	// Pruned means that its writes are gone, so it must never run again.
	Pruned bool `json:"pruned,omitempty"`
	// Erased means that it has lost its contract and its values too. It is then Pruned.
	Erased bool `json:"erased,omitempty"`
}

// Task reads a task and, in an update, locks it. One that is erased may have [Ref.Alias] as its ID.
func (tx *Tx) Task(ref Ref) (*Task, error) {
	return one[Task](tx, `SELECT body FROM tasks WHERE namespace = $1 AND id IN ($2, $3)`+tx.lock, ref.Namespace, ref.ID, ref.Alias())
}

// AddTask stores a new task. It fails if another transaction has just done so.
func (tx *Tx) AddTask(t *Task) error {
	return tx.put(t, `INSERT INTO tasks (namespace, id, status, updated_at, engine, body) VALUES ($1, $2, $3, $4, $5, $6)`,
		t.Namespace, t.ID, string(t.Status), tx.touch(t.Ref), t.Engine)
}

// PutTask stores the changes to a task.
func (tx *Tx) PutTask(t *Task) error {
	return tx.put(t, `UPDATE tasks SET status = $3, updated_at = CASE WHEN updated_at > $4 THEN updated_at ELSE $4 END, engine = $5, body = $6 WHERE namespace = $1 AND id = $2`,
		t.Namespace, t.ID, string(t.Status), tx.touch(t.Ref), t.Engine)
}

// touch gives the time of a change to a task, which is the transaction's footprint. It never goes back, whatever the workers' clocks.
func (tx *Tx) touch(ref Ref) int64 {
	now := micros(tx.Now())
	tx.left = &footprint{`SELECT 1 FROM tasks WHERE namespace = $1 AND id = $2 AND updated_at >= $3`, []any{ref.Namespace, ref.ID, now}}
	return now
}

// OpenTasksBelow names the open tasks whose run has an older engine.
func (tx *Tx) OpenTasksBelow(namespace string, engine int) ([]string, error) {
	return column[string](tx, `SELECT id FROM tasks WHERE namespace = $1 AND engine < $2 AND status IN ('running', 'awaiting_confirmation')`, namespace, engine)
}

// Document names a value of type T that belongs to a task.
type Document[T any] string

// The documents that every task has.
const (
	Contract Document[task.Task]   = "contract"
	Record   Document[task.Record] = "record"
)

// Defaults are the inputs in the file of a named task, as they were when it began.
const Defaults Document[map[string]task.Value] = "defaults"

// Progress is that of the task's open run, as of its last checkpoint.
const Progress Document[wire.Progress] = "progress"

// Get reads the document.
func (d Document[T]) Get(tx *Tx, ref Ref) (*T, error) {
	body, err := d.body(tx, ref)
	if err != nil {
		return nil, err
	}
	return decode[T](body)
}

func (d Document[T]) body(tx *Tx, ref Ref) (string, error) {
	return scalar[string](tx, `SELECT body FROM documents WHERE namespace = $1 AND task = $2 AND name = $3`, ref.Namespace, ref.ID, string(d))
}

// Put stores or replaces the document.
func (d Document[T]) Put(tx *Tx, ref Ref, value T) error {
	return tx.put(value, `INSERT INTO documents (namespace, task, name, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT (namespace, task, name) DO UPDATE SET body = excluded.body`, ref.Namespace, ref.ID, string(d))
}

// Delete removes the document, if there is one.
func (d Document[T]) Delete(tx *Tx, ref Ref) error {
	return tx.exec(`DELETE FROM documents WHERE namespace = $1 AND task = $2 AND name = $3`, ref.Namespace, ref.ID, string(d))
}

// StepResult is what a step that is not a write gave.
type StepResult struct {
	Finding task.Finding `json:"finding,omitzero"`
	Output  task.Value   `json:"output,omitzero"`
	// Question is a digest of what was asked, so that a changed step is not answered from here.
	Question string `json:"question,omitempty"`
	// Seq is the task's at the time.
	Seq int64 `json:"seq,omitempty"`
}

// ResultOf names the result of a step.
func ResultOf(step string) Document[StepResult] { return Document[StepResult]("result/" + step) }

// ClickOf names a worker's word that Slack delivered this answer.
func ClickOf(answer task.Answer) Document[time.Time] {
	return Document[time.Time]("click/" + digest(answer.Request, string(answer.Decision), answer.By))
}

// Voucher is the inbox's word that a signed-in person made a decision. It holds what their provider said of them.
type Voucher struct {
	Subject string   `json:"subject,omitempty"`
	Groups  []string `json:"groups,omitempty"`
}

// VoucherOf names the voucher for this decision.
func VoucherOf(decision task.Value) Document[Voucher] {
	return Document[Voucher]("voucher/" + decision.Digest())
}
