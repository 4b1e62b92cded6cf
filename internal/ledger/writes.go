package ledger

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// Write is one key, with every claim on it and what was last read.
type Write struct {
	Namespace string   `json:"namespace"`
	Key       task.Key `json:"key"`
	Seq       int64    `json:"seq"`
	// Spec is empty while the key has only void sends.
	wire.Spec `json:"spec"`
	Traits    task.Traits `json:"traits,omitzero"`
	// Canonical is Args in their canonical form, if the claim needed that and it differs.
	Canonical task.Value `json:"canonical,omitzero"`
	// Target is what the write overwrites on its connection, if anything.
	Target string     `json:"target,omitempty"`
	Money  task.Money `json:"money,omitzero"`
	// Prior is a digest of what was there before, or empty if it could not be read.
	Prior string `json:"prior,omitempty"`

	Sends []task.Send `json:"sends,omitempty"`
	// Approvals are those under which the latest send was claimed.
	Approvals []task.Approval `json:"approvals,omitempty"`
	// EarlierAttempts were used by the step's earlier keys.
	EarlierAttempts int `json:"earlier_attempts,omitempty"`
	// Adopted is a copy of the write whose effect this one shares, through once.
	Adopted *Write `json:"adopted,omitempty"`

	// Proof is the latest read that matched, and Doubt any later one that did not.
	Proof *task.Finding `json:"proof,omitempty"`
	Doubt *task.Finding `json:"doubt,omitempty"`
	Era   time.Time     `json:"era,omitzero"`

	// Ended is how the workflow gave the write up, and Clear that it found no
	// effect. A new claim or a match resets both.
	Ended *task.Outcome `json:"ended,omitempty"`
	Clear bool          `json:"clear,omitempty"`
	// Word is what a person said became of it.
	Word *task.Resolution `json:"word,omitempty"`
	// Retired means that the step has moved on to the next index.
	Retired bool `json:"retired,omitempty"`
	Undone  bool `json:"undone,omitempty"`
	// Charged means that Money is part of what the task has spent.
	Charged bool `json:"charged,omitempty"`
	// Limited means that [Tx.Count] has counted the write against some limit.
	Limited bool `json:"limited,omitempty"`
}

// Ref names the write's task.
func (w *Write) Ref() Ref { return Ref{Namespace: w.Namespace, ID: w.Key.Task} }

// VendorKey is the key as targets get it.
func (w *Write) VendorKey() string { return VendorKey(w.Namespace, w.Key) }

// Connection is the first half of the operation's name.
func (w *Write) Connection() string {
	connection, _, _ := strings.Cut(w.Operation, ".")
	return connection
}

// Tally sums up the sends.
func (w *Write) Tally() task.Tally { return task.TallyOf(w.Sends) }

// Finding is the latest read, or zero.
func (w *Write) Finding() task.Finding {
	for _, finding := range []*task.Finding{w.Doubt, w.Proof} {
		if finding != nil {
			return *finding
		}
	}
	return task.Finding{}
}

// Stands reports whether an effect exists, or may.
func (w *Write) Stands() bool {
	if w.Retired || w.Undone || w.Clear || w.Finding().Void {
		return false
	}
	return w.Proof != nil || !w.Tally().NoEffect()
}

// ClaimedAt is when the first request left, or when another's was adopted.
func (w *Write) ClaimedAt() time.Time {
	if w.Adopted != nil {
		return w.Adopted.ClaimedAt()
	}
	return w.Tally().FirstAt
}

var (
	plainKey = regexp.MustCompile(`^[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+){3}$`)
	awkward  = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)
)

// VendorKey is <namespace>/<key> if that is short and plain, and otherwise its
// start with a digest of the whole. Targets hold these keys, so the form can
// never change.
func VendorKey(namespace string, key task.Key) string {
	const longest, prefix = 128, 80
	full := namespace + "/" + key.String()
	if len(full) <= longest && plainKey.MatchString(full) {
		return full
	}
	start := awkward.ReplaceAllString(full, "-")
	return start[:min(len(start), prefix)] + "." + digest(namespace, key.Task, key.Step, strconv.Itoa(key.Index))
}

// Write reads the write that has the given vendor key.
func (tx *Tx) Write(vendorKey string) (*Write, error) {
	return one[Write](tx, `SELECT state FROM writes WHERE vendor_key = $1`, vendorKey)
}

// LatestWrite reads a step's write with the highest index.
func (tx *Tx) LatestWrite(ref Ref, step string) (*Write, error) {
	// The + keeps SQLite from walking the whole task in the order of writes_by_seq.
	return one[Write](tx, `SELECT state FROM writes WHERE namespace = $1 AND task = $2 AND step = $3 ORDER BY +seq DESC LIMIT 1`,
		ref.Namespace, ref.ID, step)
}

// PutWrite stores a write. Its task must be locked.
func (tx *Tx) PutWrite(w *Write) error {
	if err := tx.recount(w); err != nil {
		return err
	}
	undoable := w.Undo != nil && w.Adopted == nil && w.Stands() && w.Finding().Verdict == task.VerdictMatched
	return tx.put(w, `INSERT INTO writes (vendor_key, namespace, task, step, seq, item, role, target, verdict, proven, stands, retired, undoable, era, claimed_at, state)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16)
		ON CONFLICT (vendor_key) DO UPDATE SET role = $7, target = $8, verdict = $9, proven = $10, stands = $11,
			retired = $12, undoable = $13, era = $14, claimed_at = $15, state = $16`,
		w.VendorKey(), w.Namespace, w.Key.Task, w.Key.Step, w.Seq, wire.Item(w.Key.Step), string(w.Role), w.targetDigest(), string(w.Finding().Verdict),
		flag(w.Proof != nil), flag(w.Stands()), flag(w.Retired), flag(undoable), micros(w.Era), micros(w.ClaimedAt()))
}

func (w *Write) targetDigest() string {
	if w.Target == "" {
		return ""
	}
	return digest(w.Connection(), w.Target)
}

// DueWrites gives up to limit of a task's writes, in order, that the input selects.
func (tx *Tx) DueWrites(ref Ref, due wire.ListInput, limit int) ([]*Write, error) {
	return all[Write](tx, `SELECT state FROM writes
		WHERE namespace = $1 AND task = $2 AND seq > $3 AND retired = 0 AND role NOT IN ('', 'notify') AND proven >= $4
			AND (era < $5 OR $6 = 1 AND stands = 1 AND verdict <> 'matched')
		ORDER BY seq LIMIT $7`, ref.Namespace, ref.ID, due.After, flag(due.OnlyProven), micros(due.Era), flag(due.Doubtful), limit)
}

// LastUndoable reads the latest verified write that has an undo and still stands.
func (tx *Tx) LastUndoable(ref Ref) (*Write, error) {
	return one[Write](tx, `SELECT state FROM writes WHERE namespace = $1 AND task = $2 AND undoable = 1 ORDER BY seq DESC LIMIT 1`, ref.Namespace, ref.ID)
}

// ClaimedSteps names the steps and finally steps that have a claim.
func (tx *Tx) ClaimedSteps(ref Ref) ([]string, error) {
	return column[string](tx, `SELECT DISTINCT step FROM writes WHERE namespace = $1 AND task = $2 AND role IN ('step', 'finally')`, ref.Namespace, ref.ID)
}

// Superseded reports whether a later write of the same task may have overwritten w.
func (tx *Tx) Superseded(w *Write) (bool, error) {
	if w.Target == "" {
		return false, nil
	}
	return tx.exists(`SELECT 1 FROM writes WHERE target <> '' AND target = $1 AND namespace = $2 AND task = $3 AND seq > $4 AND stands = 1 LIMIT 1`,
		w.targetDigest(), w.Namespace, w.Key.Task, w.Seq)
}

// WrittenSince reports whether a step's write that came after seq stands. With
// an item, only that item's writes count.
func (tx *Tx) WrittenSince(ref Ref, item string, seq int64) (bool, error) {
	return tx.exists(`SELECT 1 FROM writes WHERE namespace = $1 AND task = $2 AND seq > $3 AND role = 'step' AND stands = 1 AND ($4 = '' OR item = $4) LIMIT 1`,
		ref.Namespace, ref.ID, seq, item)
}

func (tx *Tx) exists(query string, args ...any) (bool, error) {
	_, err := scalar[int](tx, query, args...)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Once is a once key on the connection that it is held under.
type Once struct{ Connection, Key string }

// OnceOf is a once key on the connection of an operation.
func OnceOf(operation, key string) Once {
	connection, _, _ := strings.Cut(operation, ".")
	return Once{Connection: connection, Key: key}
}

// Hold locks a once key, and gives it to w if nobody has held it. It returns
// the holder's vendor key.
func (tx *Tx) Hold(w *Write, once Once) (string, error) {
	return scalar[string](tx, `INSERT INTO onces (digest, holder) VALUES ($1, $2)
		ON CONFLICT (digest) DO UPDATE SET holder = onces.holder RETURNING holder`, digest(once.Connection, once.Key), w.VendorKey())
}

// TakeOver gives w a once key that [Tx.Hold] has locked.
func (tx *Tx) TakeOver(w *Write, once Once) error {
	return tx.exec(`UPDATE onces SET holder = $2 WHERE digest = $1`, digest(once.Connection, once.Key), w.VendorKey())
}
