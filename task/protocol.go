package task

import (
	"fmt"
	"strconv"
	"time"
)

// Key names one write for ever: every resend, restart, reset and resume of it.
type Key struct {
	Task string `json:"task"`
	Step string `json:"step"`
	// Index moves on only once every earlier send is proven to have had no
	// effect, or on a person's word.
	Index int `json:"index"`
}

// String returns <task>/<step>/<index>.
func (k Key) String() string { return k.Task + "/" + k.Step + "/" + strconv.Itoa(k.Index) }

// ReplyClass is what a target's reply claims.
type ReplyClass string

// The classes of reply. Whatever is not clearly one of the others is unknown.
const (
	ReplyAccepted ReplyClass = "accepted"
	// ReplyReplayed is a success that the target remembered for the key.
	ReplyReplayed ReplyClass = "replayed"
	// ReplyRejected surely had no effect, and the same request would fare no better.
	ReplyRejected ReplyClass = "rejected"
	// ReplyConflict surely had no effect, because the version was stale.
	ReplyConflict ReplyClass = "conflict"
	// ReplyThrottled surely had no effect, and can be sent again later.
	ReplyThrottled ReplyClass = "throttled"
	ReplyUnknown   ReplyClass = "unknown"
	// ReplyVoid marks a send that was called off before it was claimed. No
	// target gives it.
	ReplyVoid ReplyClass = "void"
)

// NoEffect reports whether a send with this reply surely changed nothing.
func (c ReplyClass) NoEffect() bool {
	return c == ReplyRejected || c == ReplyConflict || c == ReplyThrottled || c == ReplyVoid
}

// Success reports whether the target claimed to have done the write.
func (c ReplyClass) Success() bool { return c == ReplyAccepted || c == ReplyReplayed }

// Reply is a target's answer to one request. It is a claim, never evidence.
type Reply struct {
	Class ReplyClass `json:"class"`
	// Code is the target's stable error code.
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
	// Denied marks a rejection that is about credentials or permission.
	Denied bool `json:"denied,omitempty"`
	// AlreadySo marks a rejection which means that the state is as asked, such as
	// 404 to a delete. The read-back must still match.
	AlreadySo bool `json:"already_so,omitempty"`
	// Failed marks an unknown reply from something that ran and reported its own
	// failure, such as a command. It may have left part of its effect.
	Failed bool `json:"failed,omitempty"`
	// Ref is where the target says the effect is, as in stripe:re_123.
	Ref     string `json:"ref,omitempty"`
	Version string `json:"version,omitempty"`
	// RequestRef is the target's name for the request, for its support.
	RequestRef string   `json:"request_ref,omitempty"`
	RetryAfter Duration `json:"retry_after,omitempty"`
	// Receipt is what the verifier needs in order to look: an address to poll,
	// a log position, the reply's body. It is dropped above [MaxReceiptSize].
	Receipt Value `json:"receipt,omitzero"`
}

// FoundBeforeSend is the code of the reply that stands in for a request which the ledger knew nothing about.
const FoundBeforeSend = "found_before_send"

// MaxReceiptSize bounds [Reply.Receipt], in bytes.
const MaxReceiptSize = 16 << 10

// Send is one claim on a key, which allows one request.
type Send struct {
	Number    int       `json:"number"`
	ClaimedAt time.Time `json:"claimed_at"`
	// Deadline is when the request is given up.
	Deadline time.Time `json:"deadline"`
	// RepliedAt is zero, and the reply unknown, if no reply was recorded.
	RepliedAt time.Time `json:"replied_at,omitzero"`
	Reply     Reply     `json:"reply"`
}

// Verdict is what a read-back found.
type Verdict string

// The verdicts. The zero value means that nothing was read.
const (
	VerdictMatched Verdict = "matched"
	// VerdictPending means that the target is still working on it.
	VerdictPending Verdict = "pending"
	// VerdictUnreadable means that the read failed or the search was incomplete.
	VerdictUnreadable Verdict = "unreadable"
	// VerdictAbsent means that a complete search found nothing.
	VerdictAbsent    Verdict = "absent"
	VerdictMismatch  Verdict = "mismatch"
	VerdictDuplicate Verdict = "duplicate"
	// VerdictUnverified means that there is no read, or none that could prove the write or refute it.
	VerdictUnverified Verdict = "unverified"
)

// MarshalJSON writes the zero verdict as null.
func (v Verdict) MarshalJSON() ([]byte, error) { return Nullable(v).MarshalJSON() }

// Finding is the result of one read-back.
type Finding struct {
	Verdict  Verdict      `json:"verdict"`
	Ref      string       `json:"ref,omitempty"`
	Version  string       `json:"version,omitempty"`
	Expected Value        `json:"expected,omitzero"`
	Observed Value        `json:"observed,omitzero"`
	Diff     []Difference `json:"diff,omitempty"`
	Copies   []string     `json:"copies,omitempty"`
	// Void marks a mismatch that leaves no effect, such as a declined payment.
	Void bool `json:"void,omitempty"`
	// Payable marks a declined payment that its customer can still pay.
	Payable bool `json:"payable,omitempty"`
	// Struck means that a secret has been struck from Observed.
	Struck bool `json:"struck,omitempty"`
	// Spoiled marks a mismatch in which the target reports that part of the effect has failed, such as a bounce from one of two recipients.
	Spoiled bool `json:"spoiled,omitempty"`
	// Unchanged means that what the write should replace is still there.
	Unchanged bool `json:"unchanged,omitempty"`
	// Removable means that a second copy of the effect can and may be removed.
	Removable bool `json:"removable,omitempty"`
	// Target is what later writes overwrite to change a created effect. The write keeps it.
	Target string `json:"-"`
	// Proves is set when a draft has matched. The ledger keeps it.
	Proves *DraftProof `json:"-"`

	// Code and Message say why the effect is unreadable or void, or why it may differ.
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
	// Denied means that the reader lacks credentials or permission.
	Denied bool `json:"denied,omitempty"`
	// Hopeless means that the same read can never work while the target stays as it is.
	Hopeless bool `json:"-"`
	// OriginalHolds means that an undo has matched, and so does the write that it should have taken back.
	OriginalHolds bool `json:"-"`
	// RetryAfter is the least wait before the next read.
	RetryAfter Duration `json:"retry_after,omitempty"`
	// PendingUntil is when a pending effect will count, if that is known.
	PendingUntil time.Time `json:"pending_until,omitzero"`
	// At is when the read began.
	At time.Time `json:"verified_at"`
}

// DraftProof says that one of a draft's reads has shown a call with these arguments.
type DraftProof struct {
	// Read counts from 0, through the verify and then its also.
	Read int `json:"read"`
	// Arguments are the names of those that were compared, in order.
	Arguments []string `json:"arguments"`
}

// Difference is one place where what was read is not what was asked for.
type Difference struct {
	// Path is a field, or expect for a false expression.
	Path     string `json:"path"`
	Expected Value  `json:"expected"`
	Observed Value  `json:"observed"`
}

// String returns the difference as part of a sentence.
func (d Difference) String() string {
	return fmt.Sprintf("%s: expected %s, observed %s", d.Path, d.Expected.Clip(400), d.Observed.Clip(400))
}

// Traits are the facts about a write that decide when a resend is safe. The
// zero value promises nothing, and is never resent after a lost reply.
type Traits struct {
	// Sets means that the write sets a value, so doing it twice is doing it once.
	Sets bool `json:"sets,omitempty"`
	// Deletes means that what it sets is the absence of its target.
	Deletes bool `json:"deletes,omitempty"`
	// Dedup is how long after the first request the target remembers the key.
	Dedup Duration `json:"dedup,omitempty"`
	// Searchable means that the verifier can find the effect by key alone.
	Searchable bool `json:"searchable,omitempty"`
	// Money means that the write moves money: it is looked up before its first
	// send, and resent only while the target deduplicates.
	Money bool `json:"money,omitempty"`
	// SaysAlreadySo means that the target refuses, with [Reply.AlreadySo], to add what it has.
	SaysAlreadySo bool `json:"says_already_so,omitempty"`
	// FailsLate means that the target may report a failure hours after the effect has matched, as with a mail that bounces.
	FailsLate bool `json:"fails_late,omitempty"`
	// Generic means that a verify check, not built-in code, reads the write back.
	Generic bool `json:"generic,omitempty"`
	// Draft means that the check names only a read, in which the arguments are looked for. There may be no check.
	Draft bool `json:"draft,omitempty"`
}
