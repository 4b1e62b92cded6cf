package verifiers

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/readback/readback/task"
)

// Salesforce reads one org. It reads records by ID and external ID, which see a
// write at once, and never through the search index, which lags.
type Salesforce struct {
	Login *SalesforceLogin
	// API is the path of the API version, such as /services/data/v62.0.
	API string

	descriptions sync.Map
}

// Check logs in and reads the API's index.
func (s *Salesforce) Check(ctx context.Context) error {
	_, err := s.Login.get(ctx, s.API+"/")
	return err
}

// Get is the read get.
func (s *Salesforce) Get(ctx context.Context, record SalesforceRecord) (Object, error) {
	found, err := s.find(ctx, record)
	switch {
	case err != nil:
		return Object{}, err
	case len(found) == 0:
		return Object{}, Errorf(NotFound, "NOT_FOUND", "there is no %s, or it is not shared with the reader", record.Path())
	case len(found) > 1:
		return Object{}, Errorf(Invalid, "MULTIPLE_CHOICES", "%d records match %s", len(found), record.Path())
	}
	return found[0], nil
}

// VerifyUpdate is the [Verifier] of update.
func (s *Salesforce) VerifyUpdate(ctx context.Context, w Write[SalesforceUpdate]) (Observation, error) {
	fields, err := s.describe(ctx, w.Args.Object, task.SortedKeys(w.Args.Fields))
	if err != nil {
		return Observation{}, err
	}
	found, err := s.find(ctx, w.Args.Record())
	if err == nil && len(found) == 0 {
		err = errSalesforceHidden(w.Args.ID)
	}
	return salesforceObservation(fields, w.Args.Fields, found), err
}

// VerifyUpsert is the [Verifier] of upsert. It reads the record that the reply
// named, and always looks the external ID up too, which finds any duplicate.
func (s *Salesforce) VerifyUpsert(ctx context.Context, w Write[SalesforceUpsert]) (Observation, error) {
	values := maps.Clone(w.Args.Fields)
	values[w.Args.ExternalIDField] = w.Args.ExternalID
	fields, err := s.describe(ctx, w.Args.Object, task.SortedKeys(values))
	if err != nil {
		return Observation{}, err
	}
	named, err := s.findRefs(ctx, w.Args.Object, w.Refs)
	if err != nil {
		return Observation{}, err
	}
	found, err := s.find(ctx, w.Args.Record())
	if err != nil {
		return Observation{}, err
	}

	key := fields[w.Args.ExternalIDField]
	switch {
	case len(found) > 0:
		// Salesforce matches an external ID in any letter case, and keeps the spelling that it had.
		given, _ := scalarText(w.Args.ExternalID)
		if kept, _ := found[0].State.Field(key.Name).Text(); !key.CaseSensitive && kept != given && strings.EqualFold(kept, given) {
			delete(values, w.Args.ExternalIDField)
		}
	case len(named) > 0:
		found = named[:1] // it has lost its external ID, which the diff will show
	case len(w.Refs) > 0:
		err = errSalesforceHidden(w.Refs[0])
	case !key.Unique:
		// A record that is hidden, or still being written, would get a twin from a resend.
		err = Errorf(Invalid, "not_unique", "no %s with this %s is visible, but the field is not Unique, so another upsert could make a duplicate", w.Args.Object, key.Name)
	}
	return salesforceObservation(fields, values, found), err
}

func errSalesforceHidden(record string) error {
	return Errorf(Invalid, "not_visible", "Salesforce does not show %s: it is deleted, was never stored, or is not shared with the reader", record)
}

// salesforceObservation spells both sides alike, under the fields' own names.
func salesforceObservation(fields map[string]salesforceField, values map[string]task.Value, found []Object) Observation {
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
	return Observation{Expected: task.ValueOf(expected), Found: found}
}

func (s *Salesforce) findRefs(ctx context.Context, object string, refs []string) ([]Object, error) {
	var all []Object
	for _, ref := range refs {
		id := strings.TrimPrefix(ref, "salesforce:")
		if !salesforceID.MatchString(id) {
			continue
		}
		found, err := s.find(ctx, SalesforceRecord{Object: object, ID: id})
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
func (s *Salesforce) find(ctx context.Context, record SalesforceRecord) ([]Object, error) {
	reply, err := s.Login.get(ctx, s.API+record.Path())
	if known, ok := errors.AsType[*Error](err); ok && known.Kind == NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if reply.Status == http.StatusMultipleChoices {
		var links []string
		if json.Unmarshal(reply.Body, &links) != nil || len(links) < 2 || record.ID != "" {
			return nil, SalesforceError(reply)
		}
		for i, link := range links {
			links[i] = path.Base(link)
		}
		found, err := s.findRefs(ctx, record.Object, links[:min(len(links), maxSalesforceCopies)])
		if err == nil && len(found) < 2 {
			return nil, SalesforceError(reply)
		}
		return found, err
	}

	body, err := reply.JSON()
	if err != nil {
		return nil, err
	}
	id, _ := body.Field("Id").Text()
	if id == "" {
		return nil, SalesforceError(reply)
	}
	state, _ := body.Fields()
	delete(state, "attributes")
	return []Object{{Ref: "salesforce:" + id, Version: salesforceVersion(record.Object, reply, body), State: task.ValueOf(state)}}, nil
}

// salesforceVersion is what update can make its write depend on.
func salesforceVersion(object string, reply HTTPReply, record task.Value) string {
	if tag := reply.Header.Get("ETag"); tag != "" && strings.EqualFold(object, "Account") {
		return tag
	}
	modified, _ := record.Field("LastModifiedDate").Text()
	if at, err := time.Parse(salesforceTime, modified); err == nil {
		return at.UTC().Format(http.TimeFormat)
	}
	return reply.Header.Get("Last-Modified")
}
