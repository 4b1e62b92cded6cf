package task

import (
	"cmp"
	"maps"
)

// Budget bounds a task over all of its runs. A zero field sets no bound, but
// Attempts defaults to [DefaultAttempts].
type Budget struct {
	// Time does not run while a person is asked.
	Time Duration `json:"time,omitempty"`
	// Attempts counts sends per step. Throttling spends time, not attempts.
	Attempts int `json:"attempts,omitempty"`
	// Money is in minor units by currency. Once it is set, a currency that it
	// does not name has a budget of zero.
	Money map[string]int64 `json:"money,omitempty"`
	ModelBudget
}

// SendsPerStep returns Attempts or its default.
func (b Budget) SendsPerStep() int {
	if b.Attempts == 0 {
		return DefaultAttempts
	}
	return b.Attempts
}

// With returns b with the fields and currencies that newer sets replaced.
func (b Budget) With(newer Budget) Budget {
	merged := Budget{Time: cmp.Or(newer.Time, b.Time), Attempts: cmp.Or(newer.Attempts, b.Attempts), Money: b.Money, ModelBudget: b.ModelBudget.With(newer.ModelBudget)}
	if len(newer.Money) > 0 {
		merged.Money = map[string]int64{}
		maps.Copy(merged.Money, b.Money)
		maps.Copy(merged.Money, newer.Money)
	}
	return merged
}

// Below names the budgets that b sets lower than what is spent.
func (b Budget) Below(spent Spent) []string {
	var low []string
	if b.Time != 0 && b.Time < spent.Time {
		low = append(low, "time")
	}
	if b.Attempts != 0 && b.Attempts < spent.Attempts {
		low = append(low, "attempts")
	}
	for _, currency := range SortedKeys(b.Money) {
		if b.Money[currency] < spent.Money[currency] {
			low = append(low, "money."+currency)
		}
	}
	return append(low, b.ModelBudget.Below(spent.ModelSpend)...)
}

// Spent is what a task has used over all of its runs.
type Spent struct {
	Time Duration `json:"time,omitempty"`
	// Attempts is the most that any one step has used.
	Attempts int `json:"attempts,omitempty"`
	// Money includes sends whose effect is unknown.
	Money map[string]int64 `json:"money,omitempty"`
	ModelSpend
}

// Money is an amount in a currency's minor unit.
type Money struct {
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
}

// Loosens names the bounds that b raises above those of old, or removes.
func (b Budget) Loosens(old Budget) []string {
	var names []string
	compare := func(name string, was, is *int64) {
		if was != nil && (is == nil || *is > *was) {
			names = append(names, name)
		}
	}
	bound := func(n int64) *int64 {
		if n == 0 {
			return nil
		}
		return &n
	}
	compare("time", bound(int64(old.Time)), bound(int64(b.Time)))
	compare("attempts", new(int64(old.SendsPerStep())), new(int64(b.SendsPerStep())))
	if old.Money != nil && b.Money == nil {
		names = append(names, "money")
	} else if old.Money != nil {
		for _, currency := range SortedKeys(b.Money) {
			compare("money."+currency, new(old.Money[currency]), new(b.Money[currency]))
		}
	}
	compare("tokens", bound(old.Tokens), bound(b.Tokens))
	compare("cost", bound(int64(old.Cost)), bound(int64(b.Cost)))
	compare("turns", new(int64(old.TurnLimit())), new(int64(b.TurnLimit())))
	compare("privacy.records", old.Privacy.Records, b.Privacy.Records)
	compare("privacy.bytes", old.Privacy.Bytes, b.Privacy.Bytes)
	return names
}
