package http

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/readback/readback/task"
)

// Stop ends the reading of a list that is sorted newest first.
type Stop struct {
	Field string     `json:"field" jsonschema:"what the list is sorted by, such as created_at or id"`
	Below task.Value `json:"below" jsonschema:"a time or a number; no page is read after one that goes below it"`
}

func (s Stop) validate() error {
	if s.Field == "" || math.IsNaN(rank(s.Below)) {
		return errors.New("pages.stop: needs field, and in below a number or a time such as 2026-01-31T09:00:00Z")
	}
	return nil
}

// reached is true only if the list has shown itself to fall. In any other order,
// what is looked for could come after an old item.
func (s *Stop) reached(earlier, page []task.Value) bool {
	if s == nil || len(page) == 0 {
		return false
	}
	items := slices.Concat(earlier, page)
	first := rank(fieldAt(items[0], s.Field))
	last := first
	for _, item := range items {
		next := rank(fieldAt(item, s.Field))
		if math.IsNaN(next) || next > last {
			return false
		}
		last = next
	}
	return last < first && last < rank(s.Below)
}

// rank orders numbers, and times as seconds since 1970. It is NaN for anything else.
func rank(v task.Value) float64 {
	text, _ := v.Text()
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return float64(at.UnixMilli()) / 1000
	}
	var number float64
	if v.IsZero() || v.Decode(&number) != nil {
		return math.NaN()
	}
	return number
}
