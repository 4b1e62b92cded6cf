// Importer is built as a module of its own, as a user's program would be.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/readback/readback/starter/client"
	"github.com/readback/readback/task"
)

func main() {
	ctx := context.Background()
	c, err := client.Dial(ctx, client.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	record, err := c.Run(ctx, task.Task{ID: "imported", Steps: []task.Step{{
		ID: "refund", Action: "stripe.refund",
		With: task.ValueOf(map[string]any{"payment_intent": "pi_123", "amount": 2500, "currency": "usd"}),
	}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(record.Status, record.ResultRef)
}
