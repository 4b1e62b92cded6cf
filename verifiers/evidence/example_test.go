package evidence_test

import (
	"errors"
	"fmt"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

func ExampleCompare() {
	type refund struct {
		Amount int `json:"amount"`
	}
	found := func(amounts ...int) evidence.Observation {
		seen := evidence.Observation{Expected: task.ValueOf(refund{Amount: 2500})}
		for i, amount := range amounts {
			seen.Found = append(seen.Found, evidence.Object{Ref: fmt.Sprint("shop:refund-", i), State: task.ValueOf(refund{amount})})
		}
		return seen
	}

	fmt.Println(evidence.Compare(found(2500), nil).Verdict)
	short := evidence.Compare(found(250), nil)
	fmt.Println(short.Verdict, short.Diff)
	twice := evidence.Compare(found(2500, 2500), nil)
	fmt.Println(twice.Verdict, twice.Copies)
	fmt.Println(evidence.Compare(found(), nil).Verdict)
	// A search that broke off proves nothing, though it has found nothing.
	fmt.Println(evidence.Compare(found(), errors.New("page 2 timed out")).Verdict)
	// Output:
	// matched
	// mismatch [amount: expected 2500, observed 250]
	// duplicate [shop:refund-0 shop:refund-1]
	// absent
	// unreadable
}
