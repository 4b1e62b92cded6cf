package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

const (
	// A batch takes up to so many reported writes, and starts reads for so long. That is
	// also all that a dead worker loses.
	auditBatchSize = 1000
	auditBatchTime = 2 * time.Second
	// auditPatience is the longest that a read waits in the activity for the
	// connection's limits. A longer wait is the workflow's.
	auditPatience = 20 * time.Second
	// auditReadTime cuts a step's own timeout, so that a batch ends.
	auditReadTime = task.Duration(2 * time.Minute)

	// A reported write is unreadable after so many failed reads, or so many throttled ones.
	auditTries          = 3
	auditThrottledTries = 10
	// maxAuditPause bounds a target's Retry-After.
	maxAuditPause = 15 * time.Minute
)

// errAuditLater leaves a reported write as it is, for another batch.
var errAuditLater = errors.New("not now")

// auditBatch is one call of AuditBatch.
type auditBatch struct {
	*Activities
	caller
	request task.AuditRequest
	// askedAhead has the numbers of the subjects whose reads were tried in bulk. For
	// a write of Readback's it holds the run that its task had ended with by then.
	askedAhead map[int]string

	mu sync.Mutex
	// quietUntil is when a connection wants to hear from the audit again.
	quietUntil time.Time
	entries    map[int]task.AuditEntry
	postponed  []*ledger.Subject
	err        error
}

func (a *Activities) auditBatch(ctx context.Context, c caller, _ wire.RunLedger) (wire.AuditProgress, error) {
	b := &auditBatch{Activities: a, caller: c, askedAhead: map[int]string{}, entries: map[int]task.AuditEntry{}}
	var subjects []*ledger.Subject
	err := a.ledger.View(ctx, func(tx *ledger.Tx) error {
		audit, err := storedAudit(tx, c.Ref)
		if err == nil {
			b.request = audit.Request
			subjects, err = tx.Subjects(c.Ref, auditBatchSize)
		}
		return err
	})
	if err != nil {
		return wire.AuditProgress{}, err
	}
	b.readAll(ctx, a.readAhead(ctx, PhaseAudit, b.questions(ctx, subjects)), subjects)

	// If ctx has ended this fails, and reads that it cut short are not kept as unreadable.
	audit, err := a.updateAudit(ctx, c, b.store)
	if err = cmp.Or(err, b.err); err != nil {
		return wire.AuditProgress{}, err
	}
	progress := wire.AuditProgress{Ledger: a.ledger.ID(), Summary: audit.Summary}
	if audit.Summary.Done() < audit.Summary.Total {
		progress.Pause = task.Duration(max(0, time.Until(b.quietUntil)))
	}
	return progress, nil
}

// questions gives the reads that can be made in bulk. An audit with a rate has none.
func (b *auditBatch) questions(ctx context.Context, subjects []*ledger.Subject) []connector.Question {
	switch {
	case b.request.Rate > 0:
		return nil
	case b.request.Claims != nil:
		return b.questionsOfRows(subjects)
	default:
		return b.questionsOfWrites(ctx, subjects)
	}
}

// readAll starts reads at the audit's pace, until the batch is over.
func (b *auditBatch) readAll(ctx, withAnswers context.Context, subjects []*ledger.Subject) {
	var interval time.Duration
	if b.request.Rate > 0 {
		interval = time.Duration(float64(time.Second) / b.request.Rate)
	}
	slots := make(chan struct{}, cmp.Or(b.request.Concurrency, task.DefaultAuditConcurrency))
	var reads sync.WaitGroup
	end, next := time.Now().Add(auditBatchTime), time.Time{}
	defer func() {
		reads.Wait()
		b.keepQuiet(next)
	}()
	for i, s := range subjects {
		if s.Due.After(next) {
			next = s.Due
		}
		slots <- struct{}{}
		if next.After(end) || i > 0 && time.Now().After(end) || !auditSleep(ctx, time.Until(next)) || b.stopped() {
			return
		}
		next = time.Now().Add(interval)
		reads.Go(func() {
			defer func() { <-slots }()
			if _, asked := b.askedAhead[s.N]; asked {
				b.readOne(withAnswers, s)
			} else {
				b.readOne(ctx, s)
			}
		})
	}
}

func (b *auditBatch) readOne(ctx context.Context, s *ledger.Subject) {
	read := b.auditWrite
	if s.Claim != nil && len(b.request.Claims.Mapping.Tools) > 0 {
		read = b.auditCall
	} else if s.Claim != nil {
		read = b.auditReported
	}
	tries := s.Tries
	entry, err := read(ctx, s)

	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil:
		b.entries[s.N] = entry
	case !errors.Is(err, errAuditLater):
		b.err = err
	case s.Tries > tries:
		b.postponed = append(b.postponed, s)
	}
}

func (b *auditBatch) store(tx *ledger.Tx, audit *ledger.Audit) error {
	for n, entry := range b.entries {
		if err := tx.PutEntry(audit, n, entry); err != nil {
			return err
		}
	}
	for _, s := range b.postponed {
		if err := tx.Postpone(b.Ref, s); err != nil {
			return err
		}
	}
	return nil
}

// observe makes one read within the connection's limits. It gives
// [errAuditLater] if there is no room, or if the read is worth another try.
func (b *auditBatch) observe(ctx context.Context, s *ledger.Subject, call Call, timeout task.Duration, read func(context.Context) task.Finding) (task.Finding, error) {
	call.Phase, read = PhaseAudit, recovering(read)
	finding, busy := b.look(ctx, call, min(timeout, auditReadTime), read)
	for giveUp := time.Now().Add(auditPatience); busy > 0; finding, busy = b.look(ctx, call, min(timeout, auditReadTime), read) {
		if back := time.Now().Add(busy.Std()); back.After(giveUp) || !auditSleep(ctx, busy.Std()) || b.stopped() {
			b.keepQuiet(back)
			return finding, errAuditLater
		}
	}
	if finding.Verdict != task.VerdictUnreadable || finding.Denied {
		return finding, ctx.Err()
	}
	limit := auditTries
	if finding.RetryAfter > 0 {
		limit = auditThrottledTries
		b.keepQuiet(time.Now().Add(min(finding.RetryAfter.Std(), maxAuditPause)))
	}
	if s.Tries++; s.Tries >= limit {
		return finding, ctx.Err()
	}
	s.Due = time.Now().Add(time.Duration(s.Tries) * time.Second)
	return finding, errAuditLater
}

// recovering keeps a connector's panic from ending the worker: Temporal guards
// only the activity's own goroutine.
func recovering(read func(context.Context) task.Finding) func(context.Context) task.Finding {
	return func(ctx context.Context) (finding task.Finding) {
		defer func() {
			if cause := recover(); cause != nil {
				finding = task.Finding{Verdict: task.VerdictUnreadable, Message: fmt.Sprintf("the connector panicked with a %T", cause)}
			}
		}()
		return read(ctx)
	}
}

// keepQuiet starts no more reads before a time.
func (b *auditBatch) keepQuiet(until time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if until.After(b.quietUntil) && until.After(time.Now()) {
		b.quietUntil = until
	}
}

func (b *auditBatch) stopped() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err != nil || time.Now().Before(b.quietUntil)
}

// auditSleep reports false if the activity or its worker is told to stop.
func auditSleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-activity.GetWorkerStopChannel(ctx):
		return false
	case <-time.After(d):
		return true
	}
}

// describe puts a finding into an entry, as a report may show it.
func (b *auditBatch) describe(entry task.AuditEntry, class task.AuditClass, f task.Finding) task.AuditEntry {
	entry.Class, entry.Verdict, entry.Ref, entry.VerifiedAt = class, f.Verdict, f.Ref, f.At
	entry.Code, entry.Message = f.Code, cmp.Or(entry.Message, f.Message)
	if class == task.AuditTrue {
		entry.Row = task.Value{}
		return entry
	}
	op, _ := b.registry.Operation(entry.Operation)
	f = wire.Shown(f, op.Hide)
	entry.Expected, entry.Observed, entry.Diff, entry.Copies = f.Expected, f.Observed, f.Diff, f.Copies[:min(len(f.Copies), wire.MaxDiffs)]
	if entry.Message == "" {
		entry.Message = map[task.Verdict]string{
			task.VerdictAbsent:    "it is not in the system of record",
			task.VerdictMismatch:  "the system of record shows something else",
			task.VerdictDuplicate: "the effect exists more than once",
			task.VerdictPending:   "the target has not finished with it",
		}[f.Verdict]
	}
	return entry
}
