package mail

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/emersion/go-imap/v2"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// Proof is how far a mail is known to have come.
type Proof string

// The proofs.
const (
	// FiledAsSent means that the sender's server has kept a copy.
	FiledAsSent Proof = "filed_as_sent"
	// Delivered means that every recipient's inbox holds it.
	Delivered Proof = "delivered"
)

// Reader reads back the mail of one sender.
type Reader struct {
	// Name is the first half of each Ref.
	Name, From string
	// Sender is the account that gets the server's copy, and the bounces.
	Sender Account
	// Folder is where that copy is. Empty means the folder that the server marks as Sent.
	Folder string
	// Recipients are the accounts that can be read, by their address in lower case.
	Recipients map[string]Account
	// BounceWait is how long a mail that is not known to be delivered is pending.
	BounceWait time.Duration
}

// state is what expressions see as observed.
type state struct {
	content
	// Bounced gives the reason for each recipient that will not get the mail.
	Bounced map[string]string `json:"bounced"`

	MessageID   string   `json:"message_id,omitempty"`
	Proven      Proof    `json:"proven,omitempty"`
	DeliveredTo []string `json:"delivered_to,omitempty"`
}

// Fields names what is observed of a mail.
func Fields() []string { return evidence.FieldsOf[state]() }

// Check signs in to every account, and opens the folder of the copies.
func (r Reader) Check(ctx context.Context) error {
	token := Token("")
	_, _, err := r.atSender(ctx, token)
	for _, address := range task.SortedKeys(r.Recipients) {
		if err == nil {
			_, err = r.atRecipient(ctx, address, token)
		}
	}
	return err
}

// Verify is the verifier of send.
func (r Reader) Verify(ctx context.Context, w evidence.Write[Message]) (evidence.Observation, error) {
	want, token := w.Args.contentOf(r.From), Token(w.Key)
	seen := evidence.Observation{Expected: task.ValueOf(state{content: want, Bounced: map[string]string{}})}
	if w.Foreign {
		return seen, evidence.Errorf(evidence.Invalid, string(task.CodeNoLookup), "a mail is found by its key, which another program's mail lacks")
	}
	most, bounced, err := r.atSender(ctx, token)
	if err != nil {
		return seen, err
	}
	recipients := slices.Compact(slices.Sorted(slices.Values(slices.Concat(want.To, want.Cc))))
	got, witnesses, awaited := state{content: want, Bounced: bounced, Proven: FiledAsSent}, slices.Clone(most), false
	for _, address := range recipients {
		if r.Recipients[address] == nil {
			continue
		}
		copies, err := r.atRecipient(ctx, address, token)
		if err != nil {
			return seen, err
		}
		if witnesses, awaited = append(witnesses, copies...), awaited || len(copies) == 0; len(copies) > 0 {
			got.DeliveredTo = append(got.DeliveredTo, address)
		}
		if len(copies) > len(most) {
			most = copies
		}
	}
	if len(witnesses)+len(bounced) == 0 {
		return seen, nil
	}
	for _, witness := range witnesses {
		if got.content, got.MessageID = witness.content, witness.id; task.ValueOf(got.content) != task.ValueOf(want) {
			break
		}
	}
	if len(got.DeliveredTo) == len(recipients) {
		got.Proven = Delivered
	}
	object := evidence.Object{Pending: awaited || got.Proven != Delivered && time.Since(w.Since) < r.BounceWait}
	if len(bounced) > 0 {
		got.Proven, object.Spoiled = "", "bounced"
		if !slices.ContainsFunc(recipients, func(address string) bool { _, failed := bounced[address]; return !failed }) {
			object.Void = "bounced"
		}
	}
	object.State, object.Ref = task.ValueOf(got), r.ref(got, token)
	seen.Found = []evidence.Object{object}
	for n := 2; n <= len(most); n++ {
		again := object
		again.Ref = fmt.Sprintf("%s#%d", object.Ref, n)
		seen.Found = append(seen.Found, again)
	}
	return seen, nil
}

func (r Reader) ref(got state, token string) string {
	if len(got.Bounced) > 0 {
		return r.Name + ":bounced/" + token
	}
	return fmt.Sprintf("%s:%s/%s", r.Name, got.Proven, got.MessageID)
}

func (r Reader) atSender(ctx context.Context, token string) (copies []stored, bounced map[string]string, err error) {
	session, err := r.Sender(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = session.Close() }()
	folder := r.Folder
	if folder == "" {
		if folder, err = sentFolder(session); err != nil {
			return nil, nil, err
		}
	}
	if copies, err = copiesIn(session, folder, token); err != nil {
		return nil, nil, err
	}
	// The status and the returned headers come before the returned body.
	const reportStart = 128 << 10
	reports, err := search(session, inbox, &imap.SearchCriteria{
		Header: []imap.SearchCriteriaHeaderField{{Key: "Content-Type", Value: "report"}}, Text: []string{token},
	}, reportStart)
	bounced = map[string]string{}
	for _, report := range reports {
		maps.Copy(bounced, bounces(report, token))
	}
	return copies, bounced, err
}

func (r Reader) atRecipient(ctx context.Context, address, token string) ([]stored, error) {
	session, err := r.Recipients[strings.ToLower(address)](ctx)
	if err != nil {
		return nil, fmt.Errorf("the mailbox of %s: %w", address, err)
	}
	defer func() { _ = session.Close() }()
	return copiesIn(session, inbox, token)
}
