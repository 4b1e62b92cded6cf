package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

// This needs a server and a worker: `readback dev --sandbox` is both.
func Example() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Options{})
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	record, err := c.Run(ctx, task.Task{
		ID:   "refund-1042", // Running this again never refunds again.
		Goal: "Refund order 1042.",
		Steps: []task.Step{{
			ID:     "refund",
			Action: "stripe.refund",
			With:   task.ValueOf(map[string]any{"payment_intent": "pi_123", "amount": 2500, "currency": "usd"}),
		}},
	})
	switch {
	case err != nil:
		log.Print(err) // The task may still be running.
	case record.Status == task.StatusCompleted:
		fmt.Println("proven by", record.Evidence)
	default:
		fmt.Println(record.Status, record.Code, "- next:", record.NextAction)
	}
}
