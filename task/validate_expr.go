package task

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
)

// condition checks a bare expression, which may be empty. Besides the variables
// of its place, it sees those in also.
func (v *validator) condition(field, source string, also ...string) {
	if source == "" {
		return
	}
	if strings.HasPrefix(strings.TrimSpace(source), "${") {
		v.report(field, "is an expression already", "remove the ${ and }")
		return
	}
	if e := v.expression(field, source, also); e != nil && !e.output.IsAssignableType(cel.BoolType) {
		v.report(field, fmt.Sprintf("must be true or false, but its type is %s", e.output), "compare it with something, as in observed.count > 0")
	}
}

// text checks each ${…} of one string.
func (v *validator) text(field, template string, also ...string) {
	parts, err := splitTemplate(template)
	if err != nil {
		v.report(field, err.Error(), "")
	}
	for _, p := range parts {
		if p.expression {
			v.expression(field, p.text, also)
		}
	}
}

// template checks each string in a value.
func (v *validator) template(field string, template Value, also ...string) {
	if !strings.Contains(template.canonical, "${") {
		return
	}
	if text, ok := template.Text(); ok {
		v.text(field, text, also...)
	}
	items, _ := template.Items()
	for i, item := range items {
		v.template(element(field, i), item, also...)
	}
	fields, _ := template.Fields()
	for _, name := range SortedKeys(fields) {
		v.template(subfield(field, name), fields[name], also...)
	}
}

func isOneExpression(template Value) bool {
	text, _ := template.Text()
	parts, _ := splitTemplate(text)
	return len(parts) == 1 && parts[0].expression
}

var undeclaredReference = regexp.MustCompile(`^undeclared reference to '(\w+)'`)

// expression returns nil for an expression that does not compile.
func (v *validator) expression(field, source string, also []string) *expression {
	if v.full() {
		return nil
	}
	visible := slices.Concat(v.variables, also)
	e, err := compile(source)
	if err != nil {
		var suggestion string
		if match := undeclaredReference.FindStringSubmatch(err.Error()); match != nil {
			suggestion = v.undeclaredAdvice(match[1], source, visible)
		} else if strings.Contains(err.Error(), "token recognition") && strings.ContainsAny(source, "\u00a0\u202f“”‘’") {
			suggestion = "it has a no-break space or a curly quote; type an ordinary one"
		}
		v.report(field, fmt.Sprintf("%s does not compile: %s", quoted(source), ClipText(err.Error(), 300)), suggestion)
		return nil
	}
	for _, use := range e.uses {
		switch variable, name, named := strings.Cut(use, "."); {
		case !slices.Contains(visible, variable):
			v.report(field, variable+" is not available here", "use one of "+strings.Join(visible, ", "))
		case named:
			v.member(field, variable, name)
		}
	}
	for _, name := range e.resultFields {
		if known := []string{"observed", "ref", "version", "output", "skipped"}; !slices.Contains(known, name) {
			v.report(field, "a step has no "+quoted(name), didYouMean(name, known))
		}
	}
	for _, use := range e.observedFields {
		if op := v.observers[use[0]]; len(op.Observes) > 0 && !slices.Contains(op.Observes, use[1]) {
			v.report(field, op.Name+" observes no "+quoted(use[1]), cmp.Or(didYouMean(use[1], op.Observes), "it has "+strings.Join(op.Observes, ", ")))
		}
	}
	return e
}

// observing checks a condition whose observed is what an operation gives.
func (v *validator) observing(op Operation, field, source string, also ...string) {
	v.observers[""] = op
	v.condition(field, source, also...)
	delete(v.observers, "")
}

func (v *validator) undeclaredAdvice(name, source string, visible []string) string {
	_, isInput := v.inputs[name]
	switch {
	case strings.Contains(source, name+"("):
		return "there is no such function"
	case isInput:
		return "did you mean inputs." + name + "?"
	case slices.Contains(v.earlier, name):
		return "did you mean steps." + name + "?"
	case Suggest(name, visible) != "":
		return didYouMean(name, visible)
	default:
		return "put text in quotes, or start with one of " + strings.Join(visible, ", ")
	}
}

func (v *validator) member(field, variable, name string) {
	switch variable {
	case "inputs":
		if _, ok := v.inputs[name]; !ok {
			v.report(field, "there is no input "+quoted(name), cmp.Or(didYouMean(name, SortedKeys(v.inputs)), "declare it under inputs"))
		}
	case "task":
		if known := []string{"id", "started_at", "status", "code"}; !slices.Contains(known, name) {
			v.report(field, "task has no "+quoted(name), didYouMean(name, known))
		} else if !v.inFinally && (name == "status" || name == "code") {
			v.report(field, "task."+name+" is known only once the task has ended", "use it in a finally step")
		}
	case "steps":
		if at, declared := v.declared[name]; slices.Contains(v.earlier, name) {
			return
		} else if declared {
			v.report(field, fmt.Sprintf("step %s (%s) has no result here", name, at), "refer to an earlier step; those of a loop are seen only inside it")
		} else {
			v.report(field, "there is no step "+quoted(name), didYouMean(name, v.earlier))
		}
	}
}

// resultFieldsOfAST returns each x in steps.<id>.x.
func resultFieldsOfAST(checked *ast.AST) []string {
	var names []string
	for _, ident := range ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.IdentKind)) {
		if ident.AsIdent() != "steps" || shadowed(ident) || member(ident) == "" {
			continue
		}
		step, _ := ident.Parent()
		if name, ok := strings.CutPrefix(member(step), "."); ok {
			names = append(names, name)
		}
	}
	return names
}

// observedFieldsOfAST leaves out the fields that an expression is ready to do without, by has or by .?.
func observedFieldsOfAST(checked *ast.AST) (fields [][2]string) {
	var tested []string
	for _, selected := range ast.MatchDescendants(ast.NavigateAST(checked), ast.KindMatcher(ast.SelectKind)) {
		name, of := selected.AsSelect().FieldName(), selected.Children()[0]
		switch {
		case selected.AsSelect().IsTestOnly():
			tested = append(tested, name)
		case of.AsIdent() == "observed" && !shadowed(of):
			fields = append(fields, [2]string{"", name})
		case of.Kind() == ast.SelectKind && of.AsSelect().FieldName() == "observed":
			if step := of.Children()[0]; step.Kind() == ast.SelectKind && step.Children()[0].AsIdent() == "steps" && !shadowed(step.Children()[0]) {
				fields = append(fields, [2]string{step.AsSelect().FieldName(), name})
			}
		}
	}
	return slices.DeleteFunc(fields, func(field [2]string) bool { return slices.Contains(tested, field[1]) })
}
