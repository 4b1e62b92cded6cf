package wire

import (
	"time"

	"github.com/readback/readback/task"
)

// The activities of an audit. Its reported writes and its findings stay in the ledger,
// so the workflow sees only counts.
var (
	// OpenAudit validates the request and lists what is to be read.
	OpenAudit = Activity[OpenAuditInput, AuditProgress]{"OpenAudit"}
	// AuditBatch reads reported writes back for a few seconds, and stores what it found.
	AuditBatch = Activity[RunLedger, AuditProgress]{"AuditBatch"}
	// EndAudit stores the ending.
	EndAudit = Activity[RunLedger, AuditProgress]{"EndAudit"}
	// AuditData moves one page into or out of the ledger.
	AuditData = Activity[AuditDataInput, AuditPage]{"AuditData"}
)

// OpenAuditInput is the input of [OpenAudit].
type OpenAuditInput struct {
	RunLedger
	Request []byte `json:"request"`
	// Origin is the workflow's first run, which all of its continuations share.
	Origin string `json:"origin"`
}

// AuditProgress is how an audit stands after an activity.
type AuditProgress struct {
	Ledger   string            `json:"ledger"`
	Problems task.Problems     `json:"problems,omitempty"`
	Summary  task.AuditSummary `json:"summary"`
	// Pause is how long to wait before the next batch.
	Pause task.Duration `json:"pause,omitempty"`
}

// AuditDataWorkflowType is a short workflow that runs [AuditData] for a command,
// which cannot reach the ledger. One for each page keeps every history small.
const AuditDataWorkflowType = "ReadbackAuditData"

// AuditPageSize is the size in bytes at which a page of reported writes or entries ends.
// It fits a payload even if JSON spells each byte with six.
const AuditPageSize = 200 << 10

// AuditCommand is what an [AuditDataInput] asks for.
type AuditCommand string

// The commands.
const (
	// AuditValidate holds Mapping to the worker's connections.
	AuditValidate AuditCommand = "validate"
	// AuditTargets gives the target of each of Claims under Mapping.
	AuditTargets AuditCommand = "targets"
	// AuditUpload stores Claims as those that follow the first After.
	AuditUpload AuditCommand = "upload"
	// AuditList gives the summaries of the stored audits, newest first.
	AuditList AuditCommand = "list"
	// AuditGetReport gives the report of audit ID.
	AuditGetReport AuditCommand = "report"
	// AuditGetEntries gives the entries that follow After. Only with All do they include the true ones.
	AuditGetEntries AuditCommand = "entries"
)

// AuditDataInput is the input of [AuditData].
type AuditDataInput struct {
	RunLedger
	Command AuditCommand    `json:"command"`
	ID      string          `json:"id,omitempty"`
	After   int             `json:"after,omitempty"`
	All     bool            `json:"all,omitempty"`
	Mapping *task.Mapping   `json:"mapping,omitempty"`
	Claims  []ReportedWrite `json:"claims,omitempty"`
}

// AuditPage is the result of [AuditData].
type AuditPage struct {
	Targets  []CallTarget        `json:"targets,omitempty"`
	Problems task.Problems       `json:"problems,omitempty"`
	Audits   []task.AuditSummary `json:"audits,omitempty"`
	Report   *task.AuditReport   `json:"report,omitempty"`
	Entries  []task.AuditEntry   `json:"entries,omitempty"`
	// Next is the After of the next page, or 0 if there is none.
	Next int `json:"next,omitempty"`
}

// ReportedWrite is one row of a file, as its mapping reads it.
type ReportedWrite struct {
	Line int       `json:"line"`
	ID   string    `json:"id,omitempty"`
	At   time.Time `json:"at,omitzero"`
	// Check is the number of the mapping's check that selects the row, from 1, or 0 for none.
	Check int        `json:"check,omitempty"`
	Item  task.Value `json:"item,omitzero"`
	// Problem says why the row is bad.
	Problem string `json:"problem,omitempty"`

	// Tool is set for a call in an agent's log, if it is mapped. Item then holds args and reply.
	Tool string `json:"tool,omitempty"`
	// Skipped says why a call is not checked.
	Skipped string      `json:"skipped,omitempty"`
	Later   *LaterCalls `json:"later,omitempty"`
}

// CallTarget is what a call overwrites, or zero, and the names in its arguments.
type CallTarget struct {
	Name   string   `json:"name,omitempty"`
	Fields []string `json:"fields,omitempty"`
}

// LaterCalls sums up those that follow a call on its target. ID is that of the next.
type LaterCalls struct {
	ID     string   `json:"id"`
	Fields []string `json:"fields,omitempty"`
}
