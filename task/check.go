package task

import (
	"maps"
	"slices"
	"strings"
)

// Check is a read with an expectation.
type Check struct {
	Read   string `json:"read"`
	With   Value  `json:"with,omitzero"`
	Expect string `json:"expect,omitempty"`

	// The rest is for verify only, whose expressions also see args, key, reply, sent_at and before.

	// Select gives the list of the write's copies in what was read. None is absent
	// and several are a duplicate. The one is observed from then on.
	Select string `json:"select,omitempty"`
	// Ref is a template for the evidence, in place of the read's own.
	Ref string `json:"ref,omitempty"`
	// Fields maps paths in observed, such as rows[0].status, to templates of their values.
	Fields Value `json:"fields,omitzero"`
	// AbsentIf is true when the read shows that the write has not happened.
	AbsentIf string `json:"absent_if,omitempty"`
	// PendingIf is true while the target is still working on the write.
	PendingIf string `json:"pending_if,omitempty"`
	// DuplicateIf is true when the read shows the write more than once.
	DuplicateIf string `json:"duplicate_if,omitempty"`
	// Also are more checks that must hold. It is a pointer so that checks can be compared.
	Also *[]Check `json:"also,omitempty"`
}

// MaxAlso bounds [Check.Also].
const MaxAlso = 10

// VerifyVariables are what the conditions of a verify see besides the task's own variables.
// Its with sees all but the first two.
func VerifyVariables() []string {
	return []string{"observed", "before", "args", "key", "reply", "sent_at"}
}

// Parts returns the check and then each of its Also, none of which has an Also. A nil check has no parts.
func (c *Check) Parts() []Check {
	if c == nil {
		return nil
	}
	parts := []Check{*c}
	if c.Also != nil {
		parts = append(parts, *c.Also...)
	}
	for i := range parts {
		parts[i].Also = nil
	}
	return parts
}

// Uses returns what the check refers to. A nil check refers to nothing.
func (c *Check) Uses() Uses {
	var uses Uses
	for _, part := range c.Parts() {
		uses = uses.And(part.DecidingUses()).And(UsesOf(ValueOf(part.Ref)))
	}
	return uses
}

// DecidingUses returns what the verdict of the check's own read depends on, which leaves out Ref and Also.
func (c *Check) DecidingUses() Uses {
	if c == nil {
		return nil
	}
	uses := UsesOf(c.With, c.Fields).And(UsesOfExpressions(c.Select, c.Expect, c.AbsentIf, c.PendingIf, c.DuplicateIf))
	fields, _ := c.Fields.Fields()
	for _, path := range SortedKeys(fields) {
		uses = uses.And(UsesOf(ObservedAt(path)))
	}
	return uses
}

// ObservedAt is the template for a path of [Check.Fields].
func ObservedAt(path string) Value {
	if !strings.HasPrefix(path, "[") {
		path = "." + path
	}
	return ValueOf("${observed" + path + "}")
}

// withFields returns the check with more Fields.
//
//workflowcheck:ignore
func (c Check) withFields(more map[string]Value) Check {
	if len(more) > 0 {
		own, _ := c.Fields.Fields()
		all := maps.Clone(more)
		maps.Copy(all, own)
		c.Fields = ValueOf(all)
	}
	return c
}

// ValidateDeclared checks a verify that the settings give. It sees task and [VerifyVariables], and no catalog.
func (c Check) ValidateDeclared(field string) Problems {
	v := newValidator(nil)
	v.variables = []string{"task"}
	v.check(field, c, VerifyVariables()[2:], true)
	return v.problems
}

// check holds a verify to the variables of its place and to those of its write.
func (v *validator) check(field string, c Check, ofWrite []string, hasBefore bool) {
	parts := c.Parts()
	if len(parts) > MaxAlso+1 {
		v.atMost(field+".also", len(parts)-1, MaxAlso)
		return
	}
	for i, part := range parts {
		at := field
		if i > 0 {
			if at = element(field+".also", i-1); (*c.Also)[i-1].Also != nil {
				v.report(at+".also", "cannot be nested", "put all of them in one list")
			}
		}
		v.checkPart(at, part, ofWrite, hasBefore)
	}
}

func (v *validator) checkPart(field string, c Check, ofWrite []string, hasBefore bool) {
	v.call(field, KindRead, c.Read, c.With, ofWrite...)
	seen := append(slices.Clone(ofWrite), "observed")
	if strings.HasPrefix(strings.TrimSpace(c.Select), "${") {
		v.report(field+".select", "is an expression already", "remove the ${ and }")
	} else if c.Select != "" {
		if e := v.expression(field+".select", c.Select, seen); e != nil && !e.givesList() {
			v.report(field+".select", "must be a list, but its type is "+e.output.String(), "write it like observed.filter(note, note.reference == key)")
		}
	}
	if hasBefore {
		seen = append(seen, "before")
	}
	fields, isObject := c.Fields.Fields()
	if !isObject && !c.Fields.IsZero() {
		v.report(field+".fields", "must be an object of paths and their values", `write it like {title: "${args.title}"}`)
	}
	if c.AbsentIf == "" && len(fields) == 0 {
		// A query that finds no row still succeeds, and would pass for proof.
		v.required(field+".expect", c.Expect, "say what the read shows once the write has landed, with fields or expect")
	}
	for _, e := range c.conditions() {
		v.condition(subfield(field, e.name), e.source, seen...)
	}
	v.text(field+".ref", c.Ref, seen...)
	v.fields(field+".fields", fields, seen)
	if c.Uses().Has("before") && UsesOf(c.With).And(UsesOfExpressions(c.Select)).Has("reply") {
		v.report(field, "uses before, so its read is made before there is a reply", "keep reply out of with and select")
	}
}

// fields checks expected values by path. A value cannot use observed, which would compare it with itself.
func (v *validator) fields(field string, fields map[string]Value, seen []string) {
	unobserved := slices.DeleteFunc(slices.Clone(seen), func(name string) bool { return name == "observed" })
	for _, path := range SortedKeys(fields) {
		at := subfield(field, path)
		if strings.HasPrefix(path, "observed.") {
			v.report(at, "is a path inside observed already", "remove observed.")
		}
		v.template(at, ObservedAt(path), seen...)
		v.template(at, fields[path], unobserved...)
	}
}

type namedCondition struct{ name, source string }

func (c Check) conditions() []namedCondition {
	return []namedCondition{{"expect", c.Expect}, {"absent_if", c.AbsentIf}, {"pending_if", c.PendingIf}, {"duplicate_if", c.DuplicateIf}}
}

// verifyOnly names the fields that are set, and that only a verify may have.
func (c Check) verifyOnly() (names []string) {
	for _, e := range append(c.conditions()[1:], namedCondition{"select", c.Select}, namedCondition{"ref", c.Ref}, namedCondition{"fields", c.Fields.canonical}) {
		if e.source != "" {
			names = append(names, e.name)
		}
	}
	if c.Also != nil {
		names = append(names, "also")
	}
	return names
}
