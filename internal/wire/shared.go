package wire

import "slices"

// Parts is the input of an activity that several items of a loop share. The
// result has one part for each, in the same order. An error is that of them all.
type Parts[In any] struct {
	RunLedger
	Parts []In `json:"parts"`
}

// Len is the number of parts.
func (p Parts[In]) Len() int { return len(p.Parts) }

// Held implements [Holder].
func (p *Parts[In]) Held() (held []Held) {
	for i := range p.Parts {
		if holder, ok := any(&p.Parts[i]).(Holder); ok {
			held = append(held, holder.Held()...)
		}
	}
	return held
}

var shareable = []string{Write.Name, Verify.Name, Read.Name, Permit.Name, Recall.Name, Evaluate.Name}

// Shareable reports whether the activity has a [Shared] form.
func (a Activity[In, Out]) Shareable() bool { return slices.Contains(shareable, a.Name) }

// Shared is the form of an activity that takes several inputs at once.
func Shared[In, Out any](a Activity[In, Out]) Activity[Parts[In], []Out] {
	return Activity[Parts[In], []Out]{a.Name + "Many"}
}
