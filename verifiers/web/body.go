package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/readback/readback/task"
)

// BodyEncoding is how the body of a request is written. Empty means JSON.
type BodyEncoding string

// The encodings.
const (
	EncodingJSON BodyEncoding = "json"
	EncodingForm BodyEncoding = "form"
)

// Body is the body of a request.
type Body struct {
	Content  task.Value
	Encoding BodyEncoding
}

// Encode returns the body's text, and names its type in the header.
func (b Body) Encode(header http.Header) (string, error) {
	if b.Encoding != EncodingForm {
		header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/json"))
		return b.Content.String(), nil
	}
	fields, isObject := b.Content.Fields()
	if !isObject {
		return "", errors.New("body: a form is an object of fields")
	}
	form := url.Values{}
	for _, name := range task.SortedKeys(fields) {
		if err := addToForm(form, name, fields[name]); err != nil {
			return "", err
		}
	}
	header.Set("Content-Type", "application/x-www-form-urlencoded")
	return form.Encode(), nil
}

// addToForm repeats the name for a list of single values, and puts what is nested in brackets.
func addToForm(form url.Values, name string, value task.Value) error {
	if text, ok := ScalarText(value); ok {
		form.Add(name, text)
		return nil
	}
	items, _ := value.Items()
	fields, _ := value.Fields()
	var errs []error
	if len(items)+len(fields) == 0 {
		return fmt.Errorf("body.%s: a form cannot hold %s; leave the field out, or give text", name, value)
	}
	for i, item := range items {
		if _, single := ScalarText(item); single {
			errs = append(errs, addToForm(form, name, item))
		} else {
			errs = append(errs, addToForm(form, fmt.Sprintf("%s[%d]", name, i), item))
		}
	}
	for _, field := range task.SortedKeys(fields) {
		if strings.ContainsAny(field, "[]") {
			return fmt.Errorf("body.%s: the name %q would be read as two, since it holds a bracket", name, field)
		}
		errs = append(errs, addToForm(form, name+"["+field+"]", fields[field]))
	}
	return errors.Join(errs...)
}
