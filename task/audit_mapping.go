package task

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Mapping says how to check the rows of another system's export. Its
// expressions see a row as item.
type Mapping struct {
	// Columns holds the columns to read. No other leaves the file.
	Columns map[string]ColumnType `json:"columns,omitempty"`
	// ID and Time are the columns that name a claim and say when it was made.
	ID   string `json:"id,omitempty"`
	Time string `json:"time,omitempty"`
	// A row is held to the first of Checks whose If is true.
	Checks []ClaimCheck `json:"checks,omitempty"`
	// Tools takes the place of those for an agent's own log. It holds each tool by its name there.
	Tools map[string]ToolCheck `json:"tools,omitempty"`

	// Dates is day_first or month_first, and Decimal is point or comma. They are
	// needed only if the file leaves it open.
	Dates   string `json:"dates,omitempty"`
	Decimal string `json:"decimal,omitempty"`
	// Timezone applies to times that name none, and to the days of a report. The default is UTC.
	Timezone string `json:"timezone,omitempty"`
}

// ColumnType is how a cell is read. With a ? at its end, an empty cell is null.
type ColumnType string

// The types of column.
const (
	ColumnText ColumnType = "text"
	// ColumnLowercase is text whose letter case means nothing, such as a status.
	ColumnLowercase ColumnType = "lowercase"
	ColumnInteger   ColumnType = "integer"
	ColumnNumber    ColumnType = "number"
	// ColumnCents reads 25.00 as 2500.
	ColumnCents   ColumnType = "cents"
	ColumnBoolean ColumnType = "boolean"
	// ColumnTime gives RFC 3339 text in UTC.
	ColumnTime ColumnType = "time"
	ColumnJSON ColumnType = "json"
)

// Base returns the type without its ?, and whether it had one.
func (t ColumnType) Base() (base ColumnType, optional bool) {
	name, optional := strings.CutSuffix(string(t), "?")
	return ColumnType(name), optional
}

// ClaimCheck is the read that bears a claim out.
type ClaimCheck struct {
	If string `json:"if,omitempty"`
	Check
	// Equals is another name for Fields.
	Equals map[string]Value `json:"equals,omitempty"`
}

// Whole is the check with Equals among its Fields.
func (c ClaimCheck) Whole() Check { return c.withFields(c.Equals) }

// Uses returns what the check refers to, apart from its If.
func (c ClaimCheck) Uses() Uses { return new(c.Whole()).Uses() }

// ParseMapping reads a mapping as [Parse] reads a task, and validates it
// without a catalog. The error is [Problems].
func ParseMapping(source []byte) (Mapping, error) {
	var m Mapping
	root, problems := readDocument(source, "a mapping needs columns and checks, or tools")
	if problems == nil {
		problems = decodeInto(root, &m)
	}
	if problems == nil {
		problems = m.Validate(nil).Locate(source)
	}
	if problems != nil {
		return Mapping{}, problems
	}
	return m, nil
}

// DecodeAuditRequest reads the audit workflow's input strictly, and validates it.
func DecodeAuditRequest(raw []byte, c Catalog) (AuditRequest, Problems) {
	var r AuditRequest
	root, problems := asProblems(fileFormat.ReadJSON(cmp.Or(string(raw), "{}")))
	if problems == nil {
		problems = decodeInto(root, &r)
	}
	if problems != nil {
		return r, problems
	}
	return r, r.Validate(c)
}

// Validate returns what is wrong with the request, or nil. The catalog may be nil.
func (r AuditRequest) Validate(c Catalog) Problems {
	v := newValidator(c)
	if (r.Since > 0) == (r.Claims != nil) {
		v.report("since", "an audit needs either a period or claims", "give a period such as 7d")
	}
	v.atMost("concurrency", r.Concurrency, MaxConcurrency)
	if inRange := r.Rate >= 0.01 && r.Rate <= 1e6; r.Rate != 0 && !inRange {
		v.report("rate", fmt.Sprintf("is %g, and must be from 0.01 to 1000000 reads a second", r.Rate), "")
	}
	if r.Claims != nil {
		return append(v.problems, r.Claims.Mapping.Validate(c)...)
	}
	return v.problems
}

// maxMappingSize keeps a mapping a small part of every payload that holds it.
const maxMappingSize = 64 << 10

// Validate returns what is wrong with the mapping, or nil. The catalog may be nil.
func (m Mapping) Validate(c Catalog) Problems {
	if size := ValueOf(m).Size(); size > maxMappingSize {
		return Problems{{Message: fmt.Sprintf("the mapping takes %d bytes as JSON, and the limit is %d", size, maxMappingSize)}}
	}
	v := newValidator(c)
	if len(m.Tools) > 0 {
		m.validateTools(v)
		return v.problems
	}
	v.variables = []string{"item"}
	m.validateColumns(v)
	if len(m.Checks) == 0 {
		v.report("checks", "is required", "list at least one {read, with, equals}")
	}
	for i, check := range m.Checks {
		field := element("checks", i)
		if i > 0 && m.Checks[i-1].If == "" {
			v.report(field, "is never reached: a row is held to the first check that selects it", "give the check above an if")
		}
		check.validate(v, field)
		names, _ := check.Uses().And(UsesOfExpressions(check.If)).Members("item")
		for _, name := range names {
			m.column(v, field, name)
		}
	}
	return v.problems
}

func (m Mapping) validateColumns(v *validator) {
	if len(m.Columns) == 0 {
		v.report("columns", "is required", "name the columns to read, as in {refund_id: text, amount: cents}; for an agent's log, list tools instead")
	}
	choose := func(field, value string, choices ...string) {
		if !slices.Contains(choices, value) {
			v.report(field, "cannot be "+quoted(value), didYouMean(value, choices))
		}
	}
	for _, name := range SortedKeys(m.Columns) {
		base, _ := m.Columns[name].Base()
		choose(subfield("columns", name), string(base), string(ColumnText), string(ColumnLowercase), string(ColumnInteger),
			string(ColumnNumber), string(ColumnCents), string(ColumnBoolean), string(ColumnTime), string(ColumnJSON))
	}
	choose("dates", cmp.Or(m.Dates, "day_first"), "day_first", "month_first")
	choose("decimal", cmp.Or(m.Decimal, "point"), "point", "comma")
	if m.ID != "" {
		m.column(v, "id", m.ID)
	}
	if base, _ := m.Columns[m.Time].Base(); m.Time != "" && m.column(v, "time", m.Time) && base != ColumnTime {
		v.report("time", quoted(m.Time)+" is not a column of type time", "")
	}
}

func (m Mapping) column(v *validator, field, name string) bool {
	_, declared := m.Columns[name]
	if !declared {
		v.report(field, quoted(name)+" is not under columns", didYouMean(name, SortedKeys(m.Columns)))
	}
	return declared
}

func (c ClaimCheck) validate(v *validator, field string) {
	v.condition(field+".if", c.If)
	v.fields(field+".equals", c.Equals, []string{"observed"})
	if len(c.Equals) > 0 && c.Expect == "" {
		c.Expect = "true" // Equals says what must hold.
	}
	v.check(field, c.Check, nil, false)
}
