package task

// The fields of a step besides id and if; see stepFields.
var (
	agentStepFields = []string{"agent", "timeout", "settle"}
	judgeStepFields = []string{"judge", "timeout"}
)

func validateAgent(v *validator, field string, s Step) {
	field += ".agent"
	a := s.Agent
	validateModel(v, field+".model", a.Model)
	v.required(field+".instructions", a.Instructions, "say what the model should do")
	v.text(field+".instructions", a.Instructions)
	for i, tool := range a.Tools {
		at := element(field+".tools", i)
		op, _ := v.operation(at+".use", tool.Use, "")
		v.verify(at+".verify", op, tool.Verify)
		v.text(at+".once", tool.Once, "args")
		v.template(at+".fixed", tool.Fixed)
		v.condition(at+".allow", tool.Allow, "args")
		v.gate(at+".approve", tool.Approve, "args")
	}
	v.gate(field+".ask", a.Ask)
	// The checks see the agent's own output, and nothing after the agent sees them.
	earlier := v.earlier
	v.earlier = append(v.earlier, s.ID)
	for i, check := range a.Until {
		v.declare(element(field+".until", i), check.ID)
	}
	v.steps(field+".until", a.Until, inAccept)
	v.earlier = earlier
}

func validateJudge(v *validator, field string, s Step) {
	field += ".judge"
	validateModel(v, field+".model", s.Judge.Model)
	v.required(field+".rubric", s.Judge.Rubric, "say what passes")
	v.text(field+".rubric", s.Judge.Rubric)
	v.template(field+".materials", s.Judge.Materials)
	v.gate(field+".review", s.Judge.Review)
}

func validateModel(v *validator, field, name string) {
	if v.required(field, name, "write it as openai/<name> or anthropic/<name>") && v.catalog != nil {
		if err := v.catalog.CheckModel(name); err != nil {
			v.report(field, err.Error(), "")
		}
	}
}

func validateModelBudget(v *validator, field string, b ModelBudget) {
	if b.Tokens < 0 {
		v.report(field+".tokens", "cannot be negative", "")
	}
	if b.Turns < 0 {
		v.report(field+".turns", "cannot be negative", "")
	}
}

// agentWrites lists the calls that an agent may make, for [Task.ChangesFrom].
func agentWrites(s placedStep) []plannedWrite {
	var writes []plannedWrite
	for i, tool := range s.Agent.Tools {
		writes = append(writes, plannedWrite{
			name: s.ID + "'s tool " + tool.CallName(), field: element(s.field+".agent.tools", i), operation: tool.Use, with: tool.Fixed, gate: tool.Approve,
		})
	}
	return writes
}
