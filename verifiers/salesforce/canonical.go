package salesforce

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// CanonicalUpsert spells names in the org's letter case, and IDs with 18 characters.
func (s *Reader) CanonicalUpsert(ctx context.Context, u Upsert) (Upsert, error) {
	record, fields, err := s.canonical(ctx, u.Record(), u.Fields)
	u.Object, u.ExternalIDField, u.ExternalID, u.Fields = record.Object, record.ExternalIDField, record.ExternalID, fields
	return u, err
}

// CanonicalUpdate is [Reader.CanonicalUpsert] for an update.
func (s *Reader) CanonicalUpdate(ctx context.Context, u Update) (Update, error) {
	record, fields, err := s.canonical(ctx, u.Record(), u.Fields)
	u.Object, u.ID, u.Fields = record.Object, record.ID, fields
	return u, err
}

// CanonicalRecord is [Reader.CanonicalUpsert] for the name of a record.
func (s *Reader) CanonicalRecord(ctx context.Context, record Record) (Record, error) {
	record, _, err := s.canonical(ctx, record, nil)
	return record, err
}

func (s *Reader) canonical(ctx context.Context, record Record, values map[string]task.Value) (Record, map[string]task.Value, error) {
	record.ID = canonicalID(record.ID)
	if !salesforceName.MatchString(record.Object) {
		return record, values, nil
	}
	names := task.SortedKeys(values)
	if record.ExternalIDField != "" {
		names = append(names, record.ExternalIDField)
	}
	object, err := s.description(ctx, record.Object, names)
	if known, ok := errors.AsType[*evidence.Error](err); ok && (known.Kind == evidence.NotFound || known.Kind == evidence.Invalid) {
		return record, values, nil // There is no such object, as the write itself will say.
	} else if err != nil {
		return record, values, err
	}
	record.Object = cmp.Or(object.Name, record.Object)
	record.ExternalIDField, record.ExternalID = object.respell(record.ExternalIDField, record.ExternalID)
	respelled := map[string]task.Value{}
	for name, value := range values {
		name, value = object.respell(name, value)
		respelled[name] = value
	}
	return record, respelled, nil
}

// respell leaves alone the types whose stored form a guard could not read, such as times.
func (d salesforceDescription) respell(name string, value task.Value) (string, task.Value) {
	at := slices.IndexFunc(d.Fields, func(f field) bool { return strings.EqualFold(f.Name, name) })
	if at < 0 {
		return name, value
	}
	switch f := d.Fields[at]; f.Type {
	case "id", "reference":
		if id, ok := value.Text(); ok {
			value = task.ValueOf(canonicalID(id))
		}
	case "boolean", "int", "long", "double", "currency", "percent", "email":
		value = f.canonical(value)
	}
	return d.Fields[at].Name, value
}

// canonicalID also restores the letter case of a long ID, which its last three characters record.
func canonicalID(id string) string {
	if len(id) != 18 || !salesforceID.MatchString(id) {
		return LongID(id)
	}
	short := []byte(strings.ToLower(id[:15]))
	for i := range short {
		capitals := strings.Index("abcdefghijklmnopqrstuvwxyz012345", strings.ToLower(id[15+i/5:][:1]))
		if capitals >= 0 && capitals&(1<<(i%5)) != 0 && 'a' <= short[i] && short[i] <= 'z' {
			short[i] -= 'a' - 'A'
		}
	}
	if long := LongID(string(short)); strings.EqualFold(long, id) {
		return long
	}
	return id
}
