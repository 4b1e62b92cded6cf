package ledger

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/rules"
)

// Write is one key, with every claim on it and what was last read.
type Write struct {
	Namespace string     `json:"namespace"`
	Key       task.Key   `json:"key"`
	Seq       int64      `json:"seq"`
	State     WriteState `json:"state"`
	// Spec is empty while the key has only void sends.
	wire.Spec `json:"spec"`
	Traits    task.Traits `json:"traits,omitzero"`
	// Hide and Describe are the operation's, for readers that lack the worker's settings.
	Hide     []string `json:"hide,omitempty"`
	Describe string   `json:"describe,omitempty"`
	// Canonical is Args in their canonical form, if the claim needed that and it differs.
	Canonical task.Value `json:"canonical,omitzero"`
	Money     task.Money `json:"money,omitzero"`
	// Prior is a digest of what was there before, or empty if it could not be read.
	Prior string `json:"prior,omitempty"`
	// Before is what the reads of a verify that uses the variable before gave then.
	Before map[string]task.Value `json:"before,omitempty"`
	// MatchedBefore means that the read-back was true before the first request left.
	MatchedBefore bool `json:"matched_before,omitempty"`
	// Unprovable says why no match counts for a guard's call whose read before the send failed.
	Unprovable string `json:"unprovable,omitempty"`
	// Turns are the names of those that the write has taken.
	Turns []string `json:"turns,omitempty"`
	// List names the list to which a write without a key adds a copy, and OldCopies are the refs of the equal ones that it had.
	List      string   `json:"list,omitempty"`
	OldCopies []string `json:"old_copies,omitempty"`
	// Filled has the path of each field that the write must not leave empty.
	Filled [][]string `json:"filled,omitempty"`
	// Searched means that it was sent again on the strength of a search, so that a second copy may yet land.
	Searched bool `json:"searched,omitempty"`
	// Removals are the claims for removing second copies, all of which spare the copy Kept.
	Removals []task.Send `json:"removals,omitempty"`
	Kept     string      `json:"kept,omitempty"`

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
	// Seen is an earlier Proof that later steps have built on, if the latest differs from it.
	Seen *task.Finding `json:"seen,omitempty"`
	// Stamp is the one of [wire.Stamps] under which it was last read.
	Stamp time.Time `json:"stamp,omitzero"`

	Aim rules.Aim `json:"aim,omitzero"`
	// Follows has the vendor keys of the writes that held just before this one was
	// sent. Its first match makes it one of their Successors, and empties the list.
	Follows    []string         `json:"follows,omitempty"`
	Successors rules.Successors `json:"successors,omitempty"`
	// HeldFor names a later write and its run, if it has so many to read first that it takes several tries.
	HeldFor string `json:"held_for,omitempty"`
	// Unaimed means that an earlier release stored the write, and that it has no Aim yet. That release
	// had FormerTarget, and Disturbed means that it saw a change which no write of the task explained.
	Unaimed      bool   `json:"unaimed,omitempty"`
	FormerTarget string `json:"target,omitempty"`
	Disturbed    bool   `json:"disturbed,omitempty"`

	// Ended is how the workflow gave the write up. A new claim or a match resets it.
	Ended *task.Outcome `json:"ended,omitempty"`
	// Resolution is what a person said became of it.
	Resolution *task.Resolution `json:"resolution,omitempty"`
	// UndoKey is the vendor key of the latest undo that was claimed for the write.
	UndoKey string `json:"undo_key,omitempty"`
	// IdleUndo means that the write is an undo which has matched, and has not taken its original back.
	IdleUndo bool `json:"idle_undo,omitempty"`
	// Charged means that Money is part of what the task has spent.
	Charged bool `json:"charged,omitempty"`
	// Limited means that [Tx.Count] has counted the write against some limit.
	Limited bool `json:"limited,omitempty"`

	// ErasedAs is the status that the write had when its values were erased, or empty.
	ErasedAs WriteStatus `json:"erased_as,omitempty"`
	// Alias has taken the place of the vendor key, if that held some of them.
	Alias string `json:"alias,omitempty"`

	// indexed is what the search index knows of the write, or has a note to learn.
	indexed indexedFields
	// body is the JSON that the write was read from, or stored as.
	body string
	// vendorKey is the one that its row has. For most steps of a loop it takes a digest.
	vendorKey string
}

// Ref names the write's task.
func (w *Write) Ref() Ref { return Ref{Namespace: w.Namespace, ID: w.Key.Task} }

// VendorKey is the key as targets get it.
func (w *Write) VendorKey() string {
	if known := cmp.Or(w.Alias, w.vendorKey); known != "" {
		return known
	}
	return VendorKey(w.Namespace, w.Key)
}

// Connection is the first half of the operation's name.
func (w *Write) Connection() string {
	connection, _, _ := strings.Cut(w.Operation, ".")
	return connection
}

// Tally sums up the sends.
func (w *Write) Tally() rules.Tally { return rules.TallyOf(w.Sends) }

// Finding is the latest read, or zero.
func (w *Write) Finding() task.Finding {
	for _, finding := range []*task.Finding{w.Doubt, w.Proof} {
		if finding != nil {
			return *finding
		}
	}
	return task.Finding{}
}

// InFlight reports whether the write's own task may still be working on it. A
// terminated task never says that it has stopped, hence the bound in time.
func (w *Write) InFlight(now time.Time) bool {
	const grace = time.Minute
	last := w.Sends[len(w.Sends)-1]
	return w.Proof == nil && w.Ended == nil && now.Before(last.Deadline.Add(w.Settle.Std()+grace))
}

// SendsWithoutReceipts lists the sends for a dead letter, since a receipt may be sensitive. The write may be nil.
func (w *Write) SendsWithoutReceipts() []task.Send {
	sends := []task.Send{}
	if w != nil {
		for _, send := range w.Sends {
			send.Reply.Receipt = task.Value{}
			sends = append(sends, send)
		}
	}
	return sends
}

// ClaimedAt is when the first request left, or when another's was adopted.
func (w *Write) ClaimedAt() time.Time {
	if w.Adopted != nil {
		return w.Adopted.ClaimedAt()
	}
	return w.Tally().FirstAt
}

func isPlain(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '.' || c == '-'
}

// dashed puts one dash for each run of characters that are not plain.
func dashed(text string) string {
	out, inRun := make([]byte, 0, len(text)), false
	for _, c := range text {
		if isPlain(c) {
			out = utf8.AppendRune(out, c)
		} else if !inRun {
			out = append(out, '-')
		}
		inRun = !isPlain(c)
	}
	return string(out)
}

// VendorKey is <namespace>/<key> if that is short and plain, and otherwise its
// start with a digest of the whole. Targets hold these keys, so the form can
// never change.
func VendorKey(namespace string, key task.Key) string {
	const longest, prefix = 128, 80
	full := namespace + "/" + key.String()
	plain := func(part string) bool { return part != "" && strings.TrimFunc(part, isPlain) == "" }
	if len(full) <= longest && plain(namespace) && plain(key.Task) && plain(key.Step) {
		return full
	}
	start := dashed(full)
	return start[:min(len(start), prefix)] + "." + digest(namespace, key.Task, key.Step, strconv.Itoa(key.Index))
}

// WriteNamed reads a write by its key as text. A task's ID and a step's name may both hold a slash, so it tries each.
func (tx *Tx) WriteNamed(namespace, key string) (*Write, error) {
	parts := strings.Split(key, "/")
	last := len(parts) - 1
	index, _ := strconv.Atoi(parts[last])
	for at := 1; at < last; at++ {
		w, err := Optional(tx.Write(VendorKey(namespace, task.Key{Task: strings.Join(parts[:at], "/"), Step: strings.Join(parts[at:last], "/"), Index: index})))
		if w != nil || err != nil {
			return w, err
		}
	}
	return nil, ErrNotFound
}

// Write reads the write that has the given vendor key.
func (tx *Tx) Write(vendorKey string) (*Write, error) {
	return one[Write](tx, `SELECT body FROM writes WHERE vendor_key = $1`, vendorKey)
}

// Latest reads a write again. The one given must be as it was read or stored, and may share memory with the result.
func (tx *Tx) Latest(w *Write) (*Write, error) {
	body, err := scalar[string](tx, `SELECT body FROM writes WHERE vendor_key = $1`, w.VendorKey())
	if err != nil {
		return nil, err
	}
	if body == w.body {
		return new(*w), nil // Decoding is most of the cost of a read.
	}
	return decode[Write](body)
}

// LockWrite is [Tx.Write] for a write of any task, whose undo and adoption exclude each other. It also finds one by the key that it had before an erase.
func (tx *Tx) LockWrite(vendorKey string) (*Write, error) {
	return one[Write](tx, `SELECT body FROM writes WHERE vendor_key IN ($1, $2)`+tx.lock, vendorKey, aliasOf(vendorKey))
}

// LatestWrite reads a step's write with the highest index.
func (tx *Tx) LatestWrite(ref Ref, step string) (*Write, error) {
	// The + keeps SQLite from walking the whole task in the order of writes_by_seq.
	return one[Write](tx, `SELECT body FROM writes WHERE namespace = $1 AND task = $2 AND step = $3 ORDER BY +seq DESC LIMIT 1`,
		ref.Namespace, ref.ID, step)
}

// PutWrite stores a write. Its task must be locked.
func (tx *Tx) PutWrite(w *Write) (err error) {
	stored := w.body != ""
	w.vendorKey = w.VendorKey()
	w.body, err = encode(w)
	if err != nil {
		return err
	}
	if err := cmp.Or(tx.recount(w), tx.noteForIndex(w)); err != nil {
		return err
	}
	undoable := w.Undo != nil && w.Adopted == nil && w.Stands() && w.Proof != nil && !w.TrueWithoutIt()
	var adopted string
	if w.Adopted != nil && w.State != WriteNoEffect && w.State != WriteRetired {
		adopted = w.Adopted.VendorKey()
	}
	columns := []any{
		w.VendorKey(), w.Seq, w.targetDigest(), micros(w.ClaimedAt()), adopted,
		string(w.Role), string(w.Finding().Verdict), flag(w.Proof != nil), flag(w.Stands()), flag(w.State == WriteRetired), flag(undoable),
		micros(w.Stamp), w.body, w.openTarget(),
	}
	const unindexed = `role = $6, verdict = $7, proven = $8, stands = $9, retired = $10, undoable = $11, stamp = $12, body = $13`
	if stored {
		// SQLite rewrites the index of each column that is set, even to the value that it has.
		done, err := tx.changes(`UPDATE writes SET `+unindexed+` WHERE vendor_key = $1 AND seq = $2 AND target = $3 AND claimed_at = $4 AND adopted = $5 AND open_target = $14`, columns...)
		if done || err != nil {
			return err
		}
	}
	return tx.exec(`INSERT INTO writes (vendor_key, seq, target, claimed_at, adopted, role, verdict, proven, stands, retired, undoable,
			stamp, body, open_target, namespace, task, step, item)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
		ON CONFLICT (vendor_key) DO UPDATE SET seq = $2, target = $3, claimed_at = $4, adopted = $5, open_target = $14, `+unindexed,
		append(columns, w.Namespace, w.Key.Task, w.Key.Step, wire.Item(w.Key.Step))...)
}
