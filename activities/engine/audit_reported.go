package engine

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/internal/ledger"
	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// auditReported checks one row of another system's export.
func (b *auditBatch) auditReported(ctx context.Context, s *ledger.Subject) (task.AuditEntry, error) {
	reported, checks := s.Claim, b.request.Claims.Mapping.Checks
	entry := task.AuditEntry{Claim: reported.ID, Line: reported.Line, ClaimedAt: reported.At, Class: task.AuditBadRow, Message: reported.Problem}
	if reported.Check < 1 || reported.Check > len(checks) {
		if reported.Problem == "" {
			entry.Class, entry.Message = task.AuditSkipped, "no check selects this row"
		}
		return entry, nil
	}
	check, scope := checks[reported.Check-1], task.Scope{Item: reported.Item}
	if entry.Operation = check.Read; reported.Problem != "" {
		return entry, nil
	}
	op, err := b.registry.Find(check.Read, task.KindRead)
	if err != nil {
		return b.describe(entry, task.AuditUnreadable, evidence.Unreadable(err)), nil
	}
	entry.Row = reported.Item.Mask(op.Hide).Clip(wire.MaxShown)
	want, err := claimed(op, check, scope)
	if err != nil {
		entry.Message = b.registry.Scrub(err.Error())
		return entry, nil
	}

	call := Call{Connection: op.Connection, Operation: check.Read, Key: task.Key{Task: b.ID, Step: "line-" + strconv.Itoa(reported.Line)}}
	finding, err := b.observe(ctx, s, call, task.Duration(task.DefaultTimeout), func(ctx context.Context) task.Finding {
		return b.registry.ScrubFinding(equals(b.registry.ObserveCheck(ctx, check.Check, scope), want, op.Hide), op.Hide)
	})
	return b.describe(entry, classOf(finding, task.AuditFalse), finding), err
}

// classOf classes a reported write by its read alone. An effect that is pending is not yet true or wrong.
func classOf(f task.Finding, wrong task.AuditClass) task.AuditClass {
	switch f.Verdict {
	case task.VerdictMatched:
		return task.AuditTrue
	case task.VerdictAbsent, task.VerdictMismatch:
		return wrong
	case task.VerdictDuplicate:
		return task.AuditDuplicated
	default:
		return task.AuditUnreadable
	}
}

// claimed resolves a check's equals. Its error is the row's fault, and says nothing about the reported write.
func claimed(op *connector.Operation, check task.ClaimCheck, scope task.Scope) (map[string]task.Value, error) {
	args, err := scope.Resolve(check.With)
	if err == nil {
		_, err = op.Check(args)
	}
	want := maps.Clone(check.Equals)
	for _, path := range task.SortedKeys(want) {
		var failed error
		want[path], failed = scope.Resolve(want[path])
		err = errors.Join(err, failed)
	}
	return want, err
}

// equals holds a finding to the value that is claimed at each path.
func equals(f task.Finding, want map[string]task.Value, hide []string) task.Finding {
	if len(want) == 0 {
		return f
	}
	compare := f.Verdict == task.VerdictMatched || f.Verdict == task.VerdictMismatch
	shown := map[string]task.Value{}
	if expression := f.Expected.Field("expect"); !expression.IsZero() {
		shown["expect"] = expression
	}
	for _, path := range task.SortedKeys(want) {
		hidden := hiddenPath(path, hide)
		if shown[path] = want[path]; hidden {
			shown[path] = task.ValueOf(task.Hidden)
		}
		if !compare {
			continue
		}
		// A path that is missing differs from everything, null included.
		got, err := task.Scope{Observed: f.Observed}.Resolve(task.ObservedAt(path))
		if err == nil && len(evidence.Diff(task.ValueOf([]task.Value{want[path]}), task.ValueOf([]task.Value{got}))) == 0 {
			continue
		}
		if hidden {
			got = shown[path]
		}
		f.Verdict, f.Diff = task.VerdictMismatch, append(f.Diff, task.Difference{Path: path, Expected: shown[path], Observed: got})
	}
	f.Expected = task.ValueOf(shown)
	return f
}

var pathSeparator = regexp.MustCompile(`[.\[\]"'()?]+`)

func hiddenPath(path string, hide []string) bool {
	return slices.ContainsFunc(pathSeparator.Split(path, -1), func(field string) bool {
		return slices.ContainsFunc(hide, func(name string) bool { return strings.EqualFold(name, field) })
	})
}
