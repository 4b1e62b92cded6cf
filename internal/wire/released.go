package wire

import "time"

// ListWrites gives engine 1 a page of the writes that are due to be read again.
var ListWrites = Activity[ListInput, []Listed]{"ListWrites"}

// ListPage is the length of every page of [ListWrites] but the last.
const ListPage = 200

// ListInput is the input of [ListWrites].
type ListInput struct {
	RunLedger
	// Stamp selects the writes that were last read before it.
	Stamp time.Time `json:"era"`
	// OnlyProven leaves out the writes that have never matched.
	OnlyProven bool `json:"only_proven,omitempty"`
	// Doubtful adds, from any era, the writes that stand and do not match.
	Doubtful bool `json:"doubtful,omitempty"`
	// After is the Seq that the last page ended with.
	After int64 `json:"after,omitempty"`
}
