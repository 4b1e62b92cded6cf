// Package salesforce reads records from Salesforce. It never writes.
package salesforce

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
	"github.com/readback/readback/verifiers/web"
)

// Reader reads one org. It reads records by ID and external ID, which see a
// write at once, and never through the search index, which lags.
type Reader struct {
	Login *Login
	// API is the path of the API version, such as /services/data/v62.0.
	API string

	descriptions sync.Map
}

// Check logs in and reads the API's index.
func (s *Reader) Check(ctx context.Context) error {
	_, err := s.Login.get(ctx, s.API+"/")
	return err
}

// Get is the read get.
func (s *Reader) Get(ctx context.Context, record Record) (evidence.Object, error) {
	found, err := s.find(ctx, record)
	switch {
	case err != nil:
		return evidence.Object{}, err
	case len(found) == 0:
		return evidence.Object{}, evidence.Errorf(evidence.NotFound, "NOT_FOUND", "there is no %s, or it is not shared with the reader", record.Path())
	case len(found) > 1:
		return evidence.Object{}, evidence.Errorf(evidence.Invalid, "MULTIPLE_CHOICES", "%d records match %s", len(found), record.Path())
	}
	return found[0], nil
}

// VerifyUpdate is the [evidence.Verifier] of update.
func (s *Reader) VerifyUpdate(ctx context.Context, w evidence.Write[Update]) (evidence.Observation, error) {
	fields, err := s.describe(ctx, w.Args.Object, task.SortedKeys(w.Args.Fields))
	if err != nil {
		return evidence.Observation{}, err
	}
	found, err := s.find(ctx, w.Args.Record())
	if err == nil && len(found) == 0 {
		err = errSalesforceHidden(w.Args.ID)
	}
	return observation(fields, w.Args.Fields, found, causes(w.Args.Object, w.Args.AutoAssign)), err
}

// VerifyUpsert is the [evidence.Verifier] of upsert. It reads the record that the reply
// named, and always looks the external ID up too, which finds any duplicate.
func (s *Reader) VerifyUpsert(ctx context.Context, w evidence.Write[Upsert]) (evidence.Observation, error) {
	values := maps.Clone(w.Args.Fields)
	values[w.Args.ExternalIDField] = w.Args.ExternalID
	fields, err := s.describe(ctx, w.Args.Object, task.SortedKeys(values))
	if err != nil {
		return evidence.Observation{}, err
	}
	named, err := s.findRefs(ctx, w.Args.Object, w.Refs)
	if err != nil {
		return evidence.Observation{}, err
	}
	found, err := s.find(ctx, w.Args.Record())
	if err != nil {
		return evidence.Observation{}, err
	}

	key := fields[w.Args.ExternalIDField]
	switch {
	case len(found) > 0:
		// Salesforce matches an external ID in any letter case, and keeps the spelling that it had.
		given, _ := web.ScalarText(w.Args.ExternalID)
		if kept, _ := found[0].State.Field(key.Name).Text(); !key.CaseSensitive && kept != given && strings.EqualFold(kept, given) {
			delete(values, w.Args.ExternalIDField)
		}
	case len(named) > 0:
		found = named[:1] // it has lost its external ID, which the diff will show
	case len(w.Refs) > 0:
		err = errSalesforceHidden(w.Refs[0])
	case !key.Unique:
		// A record that is hidden, or still being written, would get a twin from a resend.
		err = evidence.Errorf(evidence.Invalid, "not_unique", "no %s with this %s is visible, but the field is not Unique, so another upsert could make a duplicate", w.Args.Object, key.Name)
	}
	return observation(fields, values, found, causes(w.Args.Object, w.Args.AutoAssign)), err
}

func errSalesforceHidden(record string) error {
	return evidence.Errorf(evidence.Invalid, "not_visible", "Salesforce does not show %s: it is deleted, was never stored, or is not shared with the reader", record)
}

// causes points to assignment rules where they ran. The REST API does not say whether one applied.
func causes(object string, autoAssign *bool) map[string]string {
	if autoAssign != nil && !*autoAssign || !slices.Contains([]string{"account", "case", "lead"}, strings.ToLower(object)) {
		return nil
	}
	return map[string]string{"OwnerId": "an assignment rule has probably changed the owner: give auto_assign: false to keep the OwnerId that was sent"}
}

// observation spells both sides alike, under the fields' own names.
func observation(fields map[string]field, values map[string]task.Value, found []evidence.Object, causes map[string]string) evidence.Observation {
	expected := map[string]task.Value{}
	for name, value := range values {
		expected[fields[name].Name] = fields[name].canonical(value)
	}
	for i, object := range found {
		state, _ := object.State.Fields()
		for _, field := range fields {
			if value, present := state[field.Name]; present {
				state[field.Name] = field.canonical(value)
			}
		}
		found[i].State = task.ValueOf(state)
	}
	return evidence.Observation{Expected: task.ValueOf(expected), Found: found, Causes: causes}
}

func (s *Reader) findRefs(ctx context.Context, object string, refs []string) ([]evidence.Object, error) {
	var all []evidence.Object
	for _, ref := range refs {
		id := strings.TrimPrefix(ref, "salesforce:")
		if !salesforceID.MatchString(id) {
			continue
		}
		found, err := s.find(ctx, Record{Object: object, ID: id})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// maxSalesforceCopies bounds how many duplicates of a record are read.
const maxSalesforceCopies = 10

// find returns no record for Salesforce's own 404, and several for a 300.
func (s *Reader) find(ctx context.Context, record Record) ([]evidence.Object, error) {
	reply, err := s.Login.get(ctx, s.API+record.Path())
	if known, ok := errors.AsType[*evidence.Error](err); ok && known.Kind == evidence.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if reply.Status == http.StatusMultipleChoices {
		var links []string
		if json.Unmarshal(reply.Body, &links) != nil || len(links) < 2 || record.ID != "" {
			return nil, Classify(reply)
		}
		for i, link := range links {
			links[i] = path.Base(link)
		}
		found, err := s.findRefs(ctx, record.Object, links[:min(len(links), maxSalesforceCopies)])
		if err == nil && len(found) < 2 {
			return nil, Classify(reply)
		}
		return found, err
	}

	body, err := reply.JSON()
	if err != nil {
		return nil, err
	}
	id, _ := body.Field("Id").Text()
	if id == "" {
		return nil, Classify(reply)
	}
	state, _ := body.Fields()
	delete(state, "attributes")
	return []evidence.Object{{Ref: "salesforce:" + id, Version: version(record.Object, reply, body), State: task.ValueOf(state)}}, nil
}

// version is what update can make its write depend on.
func version(object string, reply web.Reply, record task.Value) string {
	if tag := reply.Header.Get("ETag"); tag != "" && strings.EqualFold(object, "Account") {
		return tag
	}
	modified, _ := record.Field("LastModifiedDate").Text()
	if at, err := time.Parse(salesforceTime, modified); err == nil {
		return at.UTC().Format(http.TimeFormat)
	}
	return reply.Header.Get("Last-Modified")
}
