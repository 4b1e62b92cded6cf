package connector_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// This target says that all is well, and stores something else than it was given.
func ExampleAddWrite() {
	type label struct {
		Name string `json:"name"`
		Text string `json:"text"`
	}
	stored := map[string]string{}

	labels := &connector.Connection{Name: "labels"}
	connector.AddWrite(labels, "set", connector.Write[label]{
		Traits: task.Traits{Sets: true},
		Target: func(l label) string { return l.Name },
		Send: func(_ context.Context, request connector.Request[label]) task.Reply {
			stored[request.Args.Name] = strings.ToLower(request.Args.Text)
			return task.Reply{Class: task.ReplyAccepted}
		},
	}, func(_ context.Context, w evidence.Write[label]) (evidence.Observation, error) {
		seen := evidence.Observation{Expected: task.ValueOf(w.Args)}
		if text, ok := stored[w.Args.Name]; ok {
			seen.Found = []evidence.Object{{Ref: "labels:" + w.Args.Name, State: task.ValueOf(label{w.Args.Name, text})}}
		}
		return seen, nil
	})

	// A program hands its connections to host.Main. A registry tries them without Temporal.
	registry, err := connector.NewRegistry(labels)
	if err != nil {
		log.Fatal(err)
	}
	ctx, args := context.Background(), task.ValueOf(label{Name: "tier", Text: "Gold"})
	fmt.Println(registry.SendUnclaimed(ctx, "labels.set", args, "example").Class)
	finding := registry.Observe(ctx, connector.Lookup{Operation: "labels.set", Write: evidence.Write[task.Value]{Args: args}})
	fmt.Println(finding.Verdict, finding.Diff)
	// Output:
	// accepted
	// mismatch [text: expected "Gold", observed "gold"]
}
