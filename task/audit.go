package task

import "time"

// AuditWorkflowType reads past claims back. It takes an [AuditRequest], answers
// the status query with an [AuditSummary], and returns one. Like a task, it
// closes as Completed only if all is well.
const AuditWorkflowType = "ReadbackAudit"

// CauseInterrupted means that an audit found a write whose run was terminated
// before it had been read back.
const CauseInterrupted Cause = "interrupted"

// The limits on an audit.
const (
	// MaxClaims bounds the rows of one file of claims.
	MaxClaims = 1_000_000
	// MaxClaimSize bounds the mapped columns of one row, in bytes of JSON.
	MaxClaimSize = 64 << 10
	// DefaultAuditConcurrency is the number of reads in flight, up to [MaxConcurrency].
	DefaultAuditConcurrency = 8
)

// AuditRequest is the argument of the audit workflow. It has Since or Claims.
type AuditRequest struct {
	// Since selects Readback's own writes, back from the start of the audit.
	Since Duration `json:"since,omitempty"`
	// Claims describes the rows that `readback audit --claims` has stored under the audit's ID.
	Claims *AuditClaims `json:"claims,omitempty"`

	Concurrency int `json:"concurrency,omitempty"`
	// Rate is the most reads per second. The connections' own limits always apply.
	Rate float64 `json:"rate,omitempty"`
}

// AuditClaims describes a file of another system's claims.
type AuditClaims struct {
	File    string  `json:"file"`
	Rows    int     `json:"rows"`
	Mapping Mapping `json:"mapping"`
	// Unmapped counts the calls of each tool in a log that the mapping lacks.
	Unmapped map[string]int `json:"unmapped,omitempty"`
}

// AuditClass is what an audit made of one claim.
type AuditClass string

// The classes.
const (
	// AuditTrue means that the system of record shows what was claimed.
	AuditTrue AuditClass = "true"
	// AuditFalse means that it contradicts another system's claim.
	AuditFalse AuditClass = "false"
	// AuditDrifted means that it no longer shows what a task had found.
	AuditDrifted    AuditClass = "drifted"
	AuditDuplicated AuditClass = "duplicated"
	// AuditSuperseded means that a later verified write replaced or undid the effect.
	AuditSuperseded AuditClass = "superseded"
	// AuditUnreadable means that the audit could not tell. It is never a pass.
	AuditUnreadable AuditClass = "unreadable"
	// AuditBadRow is a row of a file that states no claim which could be checked.
	AuditBadRow AuditClass = "bad_row"
	// AuditLanded and AuditNotLanded settle a write that no task had proven.
	AuditLanded    AuditClass = "landed"
	AuditNotLanded AuditClass = "not_landed"
	// AuditSkipped is a write whose task is still running, or a row that no check selects.
	AuditSkipped AuditClass = "skipped"
)

// AuditClasses lists every class, in the order of the reports.
func AuditClasses() []AuditClass {
	return []AuditClass{
		AuditTrue, AuditFalse, AuditDrifted, AuditDuplicated, AuditUnreadable, AuditBadRow, AuditLanded, AuditNotLanded, AuditSuperseded, AuditSkipped,
	}
}

// Wrong reports whether the class counts as a mismatch.
func (c AuditClass) Wrong() bool { return c == AuditFalse || c == AuditDrifted || c == AuditDuplicated }

// Unchecked reports whether the class leaves a claim open.
func (c AuditClass) Unchecked() bool { return c == AuditUnreadable || c == AuditBadRow }

// AuditTally counts claims.
type AuditTally struct {
	// Counts has every class once the first claim is added.
	Counts map[AuditClass]int `json:"counts"`
	// MismatchRate is Wrong over Judged, or null if nothing was judged.
	MismatchRate *float64 `json:"mismatch_rate"`
}

// Add counts n more claims of a class.
func (t *AuditTally) Add(class AuditClass, n int) {
	if t.Counts == nil {
		t.Counts = map[AuditClass]int{}
		for _, each := range AuditClasses() {
			t.Counts[each] = 0
		}
	}
	t.Counts[class] += n
	if t.Judged() > 0 {
		t.MismatchRate = new(float64(t.Wrong()) / float64(t.Judged()))
	}
}

// Wrong counts the claims that are false, drifted or duplicated.
func (t AuditTally) Wrong() int { return t.sum(AuditClass.Wrong) }

// Judged counts the claims that are true or wrong.
func (t AuditTally) Judged() int { return t.Counts[AuditTrue] + t.Wrong() }

// Unchecked counts the unreadable claims and the bad rows.
func (t AuditTally) Unchecked() int { return t.sum(AuditClass.Unchecked) }

// Done counts the claims of every class.
func (t AuditTally) Done() int { return t.sum(func(AuditClass) bool { return true }) }

func (t AuditTally) sum(counts func(AuditClass) bool) (n int) {
	for _, class := range AuditClasses() {
		if counts(class) {
			n += t.Counts[class]
		}
	}
	return n
}

// AuditSummary is how an audit stands.
type AuditSummary struct {
	ID string `json:"audit_id"`
	// Status is running, then completed if all is well, failed if any claim is
	// wrong, unknown if none is but some could not be checked, or cancelled.
	Status Status `json:"status"`
	// File names the file of claims. Without one, Since starts the period.
	File      string    `json:"file,omitempty"`
	Since     time.Time `json:"since,omitzero"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Total     int       `json:"total"`
	AuditTally
	// DeadLetters counts those that this audit opened.
	DeadLetters int `json:"dead_letters"`
	// Unmapped counts the calls of each tool in a log that were skipped for want of a mapping.
	Unmapped map[string]int `json:"unmapped,omitempty"`
}

// Ending is the status of an audit that has been through all of its claims.
func (s AuditSummary) Ending() Status {
	switch {
	case s.Wrong() > 0:
		return StatusFailed
	case s.Unchecked() > 0, s.File != "" && s.Judged() == 0:
		// A mapping that selects no row has proven nothing.
		return StatusUnknown
	default:
		return StatusCompleted
	}
}

// AuditReport is a summary with its breakdowns.
type AuditReport struct {
	AuditSummary
	ByDay       []AuditGroup `json:"by_day"`
	ByOperation []AuditGroup `json:"by_operation"`
}

// AuditGroup counts the claims of one day or one operation. Those that have
// none are under the empty name.
type AuditGroup struct {
	Name string `json:"name"`
	AuditTally
}

// AuditEntry is what an audit found for one claim.
type AuditEntry struct {
	// Claim is a write's idempotency key, or the ID in a row.
	Claim  string     `json:"claim"`
	Line   int        `json:"line,omitempty"`
	TaskID string     `json:"task_id,omitempty"`
	Class  AuditClass `json:"class"`
	// Operation is the write, or the read that a row was checked with.
	Operation string    `json:"operation,omitempty"`
	ClaimedAt time.Time `json:"claimed_at,omitzero"`

	Verdict Verdict `json:"verification,omitempty"`
	Code    string  `json:"code,omitempty"`
	Message string  `json:"message,omitempty"`
	Ref     string  `json:"ref,omitempty"`
	// The values are left out for a claim that is true. Row holds the mapped columns.
	Row        Value        `json:"row,omitzero"`
	Expected   Value        `json:"expected,omitzero"`
	Observed   Value        `json:"observed,omitzero"`
	Diff       []Difference `json:"diff,omitempty"`
	Copies     []string     `json:"copies,omitempty"`
	VerifiedAt time.Time    `json:"verified_at,omitzero"`
	DeadLetter string       `json:"dead_letter,omitempty"`
}
