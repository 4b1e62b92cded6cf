package task

import "slices"

// ToolCheck says how the calls of one tool in an agent's log are checked: by
// the read-back of the write Action, or else by its own read. Its expressions
// see a call's arguments as args, and its result as reply.
type ToolCheck struct {
	// Action is the write that does what the tool claims. With makes its
	// arguments, which are otherwise the call's own.
	Action string `json:"action,omitempty"`
	ClaimCheck
	// Ref names what the call created, as in stripe:${reply.id}.
	Ref string `json:"ref,omitempty"`
	// Reply is what Action's own verify sees as reply, if not the call's result.
	Reply Value `json:"reply,omitzero"`
	// Target names what the call overwrites, where Action does not know.
	Target string `json:"target,omitempty"`
}

// Operation is the write or the read that checks the tool.
func (t ToolCheck) Operation() string {
	if t.Action != "" {
		return t.Action
	}
	return t.Read
}

// UsesReply reports whether checking a call may need its result.
func (t ToolCheck) UsesReply() bool {
	names, whole := t.Uses().And(UsesOf(ValueOf([]any{t.Ref, t.Reply, t.Target}))).Members("reply")
	return whole || len(names) > 0 || t.Action != "" && t.Reply.IsZero()
}

func (m Mapping) validateTools(v *validator) {
	v.variables = []string{"args", "reply"}
	if len(m.Columns)+len(m.Checks) > 0 || m.ID+m.Time != "" {
		v.report("tools", "is for an agent's log, and columns, checks, id and time are for an export", "keep one or the other")
	}
	for _, name := range SortedKeys(m.Tools) {
		field, tool := subfield("tools", name), m.Tools[name]
		v.template(field+".target", ValueOf(tool.Target))
		if tool.Action != "" {
			tool.validateAction(v, field)
			continue
		}
		if tool.Ref != "" || !tool.Reply.IsZero() {
			v.report(field, "has ref or reply, which go with action", "")
		}
		tool.validate(v, field)
	}
}

func (t ToolCheck) validateAction(v *validator, field string) {
	v.condition(field+".if", t.If)
	v.template(field+".ref", ValueOf(t.Ref))
	v.template(field+".reply", t.Reply)
	if t.Read+t.Expect != "" || len(t.verifyOnly())+len(t.Equals) > 0 {
		v.report(field, "has action and a check of its own", "keep action, or read with its conditions")
	}
	with := t.With
	if with.IsZero() {
		with = ValueOf("${args}")
	}
	const ownRead = "check the tool with read instead"
	switch op := v.call(field, KindWrite, t.Action, with); {
	case op.Name == "":
	case op.Traits.Generic && op.Verify == nil:
		v.report(field+".action", op.Name+" has no verify", ownRead)
	case op.Verify.Uses().Has("before"):
		v.report(field+".action", op.Name+" is verified against a read that was never made before another program's write", ownRead)
	case slices.Contains(op.Verify.Uses(), "key"):
		v.report(field+".action", op.Name+" is verified by Readback's key, which another agent's write lacks", ownRead)
	case !op.Traits.Generic && !op.Traits.Sets:
		v.required(field+".ref", t.Ref, "say where the result names what was created, as in stripe:${reply.id}; or "+ownRead)
	}
}
