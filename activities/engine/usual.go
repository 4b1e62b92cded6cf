package engine

import (
	"maps"

	"github.com/readback/readback/internal/wire"
	"github.com/readback/readback/task"
)

// usualIn foresees what the matches of these steps' writes will have in common.
// If it is wrong about one, that match only takes more room in the history.
func (a *Activities) usualIn(steps []task.Step) map[string]wire.Usual {
	usual := map[string]wire.Usual{}
	for _, step := range steps {
		maps.Copy(usual, a.usualIn(step.Steps))
		op, known := a.registry.Operation(step.Action)
		if _, done := usual[step.Action]; done || !known {
			continue
		}
		match, _ := a.forHistory(op.Name, task.Finding{Expected: a.registry.FixedExpectation(op.Name)})
		usual[op.Name] = wire.Usual{Traits: afterMatch(op.Traits), Expected: match.Expected}
	}
	return usual
}

// afterMatch leaves out the traits that decide only about resends and waits.
func afterMatch(traits task.Traits) task.Traits {
	traits.Dedup, traits.Searchable = 0, false
	return traits
}
