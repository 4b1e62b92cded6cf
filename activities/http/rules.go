package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
	"github.com/readback/readback/task/expr"
	"github.com/readback/readback/verifiers/evidence"
)

// Rule puts a condition into words. Say is a template.
type Rule struct {
	If  string `json:"if"`
	Say string `json:"say"`
}

// Refusal keeps a write from being sent where the server would take it, and do something else.
// Its rule sees what a GET of Path gives as observed. If that finds nothing, the write is sent.
type Refusal struct {
	Path string `json:"path"`
	Join []Join `json:"join,omitempty"`
	If   string `json:"if"`
	Say  string `json:"say"`
}

func validateRules(field string, rules []Rule, variables ...string) error {
	var errs []error
	for i, rule := range rules {
		at := fmt.Sprintf("%s[%d].", field, i)
		errs = append(errs, connector.Required(at+"if", rule.If), connector.Required(at+"say", rule.Say),
			connector.CheckDeclared(map[string]string{at + "if": rule.If}, map[string]task.Value{at + "say": task.ValueOf(rule.Say)}, variables...))
	}
	return errors.Join(errs...)
}

// firstThatHolds returns what the first true rule says, or nothing.
func firstThatHolds(rules []Rule, scope expr.Scope) (string, error) {
	for _, rule := range rules {
		holds, err := scope.Test(rule.If)
		if err != nil {
			return "", err
		} else if holds {
			said, err := scope.Render(rule.Say)
			return cmp.Or(said, rule.If), err
		}
	}
	return "", nil
}

// refused returns why a write must not be sent, or nil.
func (h httpCall) refused(ctx context.Context, args connector.DeclaredArgs) error {
	for i, refusal := range h.Refuse {
		state, err := h.beforeSend[i].read(ctx, args)
		if known, ok := errors.AsType[*evidence.Error](err); ok && known.Kind == evidence.NotFound {
			continue
		} else if err != nil {
			return err
		}
		reason, err := firstThatHolds([]Rule{{If: refusal.If, Say: refusal.Say}}, expr.Scope{Args: task.ValueOf(args), Observed: state.State})
		if err != nil {
			return evidence.Errorf(evidence.Invalid, string(task.CodeExpression), "refuse[%d]: %v", i, err)
		} else if reason != "" {
			return evidence.Errorf(evidence.Invalid, string(task.CodeNotSent), "%s", reason)
		}
	}
	return nil
}
