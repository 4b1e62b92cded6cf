package task

import (
	"path"
	"slices"
	"strings"
)

// Validate returns what is wrong with the policy, or nil. Fields start with
// policy[i]. A rule that matches no write is a problem, since a misspelled
// guard would guard nothing; with a nil catalog that is not checked.
func (p Policy) Validate(c Catalog) Problems {
	v := newValidator(c)
	v.variables = []string{"args"}
	for i, rule := range p {
		v.rule(element("policy", i), rule)
	}
	return v.problems
}

func (v *validator) rule(field string, r Rule) {
	v.condition(field+".if", r.If)
	v.text(field+".once", r.Once)
	v.gate(field+".approve", r.Approve)
	limits := r.Once != "" || r.RequireOnce
	switch {
	case r.Match == MatchResume && (r.Approve == nil || r.If != "" || r.Deny || limits):
		v.report(field, "a rule for resume takes approve and nothing else", "write it like {match: resume, approve: {by: [oncall]}}")
	case r.Deny && (r.Approve != nil || limits):
		v.report(field+".deny", "cannot go with approve, once or require_once", "make two rules, each with its own if")
	case !r.Deny && r.Approve == nil && !limits:
		v.report(field, "does nothing", "give it approve, once, require_once or deny")
	}
	if !v.required(field+".match", r.Match, "name a write, as in stripe.refund or stripe.*") || r.Match == MatchResume {
		return
	}
	if _, err := path.Match(r.Match, ""); err != nil {
		v.report(field+".match", quoted(r.Match)+" is not a valid pattern", "use * for any run of characters")
	} else if v.catalog != nil {
		v.ruleTargets(field, r)
	}
}

// ruleTargets checks a rule against the writes that it matches.
func (v *validator) ruleTargets(field string, r Rule) {
	var writes, arguments []string
	matched, closed := false, true
	for _, op := range v.catalog.Operations() {
		if op.Kind != KindWrite {
			continue
		}
		writes = append(writes, op.Name)
		if ok, _ := path.Match(r.Match, op.Name); ok {
			properties, _ := op.Schema.Field("properties").Fields()
			arguments = append(arguments, SortedKeys(properties)...)
			matched, closed = true, closed && op.Schema.Field("additionalProperties") == ValueOf(false)
		}
	}
	// One policy can serve workers that lack a token, and so cannot send the write at all.
	if connection, _, _ := strings.Cut(r.Match, "."); !matched && v.catalog.Unconfigured(connection) == "" {
		v.report(field+".match", quoted(r.Match)+" matches no write", didYouMean(r.Match, append(writes, MatchResume)))
	}
	if !matched || !closed {
		return
	}
	slices.Sort(arguments)
	arguments = slices.Compact(arguments)
	known := func(field string, uses Uses) {
		names, _ := uses.Members("args")
		for _, name := range names {
			if !slices.Contains(arguments, name) {
				v.report(field, r.Match+" has no argument "+quoted(name), didYouMean(name, arguments))
			}
		}
	}
	known(field+".if", UsesOfExpressions(r.If))
	known(field+".once", UsesOf(ValueOf(r.Once)))
}
