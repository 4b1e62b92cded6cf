package ledger

import (
	"context"
	"time"
)

// An audit is a copy of what can be read again, and a schedule makes one after
// another, so audits expire by themselves.
const (
	// AuditsKept is how many ended audits a namespace keeps.
	AuditsKept = 50
	// auditLifetime is how long an audit is kept after its last change.
	auditLifetime = 30 * 24 * time.Hour
)

// ExpireAudits removes a namespace's audits that are too old or too many.
func (l *Ledger) ExpireAudits(ctx context.Context, namespace string) error {
	_, err := l.dropAudits(ctx, false, `SELECT state FROM audits WHERE namespace = $1 AND (updated_at < $2 OR status NOT IN ('', 'running')
		AND id NOT IN (SELECT id FROM audits WHERE namespace = $1 AND status NOT IN ('', 'running') ORDER BY updated_at DESC LIMIT $3))`,
		namespace, micros(l.Now().Add(-auditLifetime)), AuditsKept)
	return err
}

// PruneAudits removes the audits that ended before a time, and counts them. A dry run only counts.
func (l *Ledger) PruneAudits(ctx context.Context, before time.Time, dryRun bool) (int64, error) {
	return l.dropAudits(ctx, dryRun, `SELECT state FROM audits WHERE updated_at < $1 AND status NOT IN ('', 'running')`, micros(before))
}

func (l *Ledger) dropAudits(ctx context.Context, dryRun bool, query string, args ...any) (int64, error) {
	audits, err := all[Audit](&Tx{ctx: ctx, db: l.reader}, query, args...)
	for i := 0; i < len(audits) && err == nil && !dryRun; i++ {
		err = l.dropAudit(ctx, audits[i])
	}
	return int64(len(audits)), err
}

// dropAudit works in short transactions, since tasks wait for SQLite's one writer.
func (l *Ledger) dropAudit(ctx context.Context, a *Audit) error {
	const page = 5000
	for left := a.Summary.Total - page; ; left -= page {
		err := l.Update(ctx, func(tx *Tx) error {
			err := tx.exec(`DELETE FROM audit_entries WHERE namespace = $1 AND audit = $2 AND n > $3`, a.Namespace, a.Summary.ID, left)
			if err != nil || left > 0 {
				return err
			}
			return tx.exec(`DELETE FROM audits WHERE namespace = $1 AND id = $2`, a.Namespace, a.Summary.ID)
		})
		if err != nil || left <= 0 {
			return err
		}
	}
}
