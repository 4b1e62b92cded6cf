package activities_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/readback/readback/activities"
	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers"
)

// This target says that all is well, and stores something else than it was given.
func ExampleAddWrite() {
	type label struct {
		Name string `json:"name"`
		Text string `json:"text"`
	}
	stored := map[string]string{}

	labels := &activities.Connection{Name: "labels"}
	activities.AddWrite(labels, "set", activities.Write[label]{
		Traits: task.Traits{Sets: true},
		Target: func(l label) string { return l.Name },
		Send: func(_ context.Context, request activities.Request[label]) task.Reply {
			stored[request.Args.Name] = strings.ToLower(request.Args.Text)
			return task.Reply{Class: task.ReplyAccepted}
		},
	}, func(_ context.Context, w verifiers.Write[label]) (verifiers.Observation, error) {
		seen := verifiers.Observation{Expected: task.ValueOf(w.Args)}
		if text, ok := stored[w.Args.Name]; ok {
			seen.Found = []verifiers.Object{{Ref: "labels:" + w.Args.Name, State: task.ValueOf(label{w.Args.Name, text})}}
		}
		return seen, nil
	})

	// A program hands its connections to host.Main. A registry tries them without Temporal.
	registry, err := activities.NewRegistry(labels)
	if err != nil {
		log.Fatal(err)
	}
	ctx, args := context.Background(), task.ValueOf(label{Name: "tier", Text: "Gold"})
	fmt.Println(registry.SendUnclaimed(ctx, "labels.set", args, "example").Class)
	finding := registry.Observe(ctx, activities.Lookup{Operation: "labels.set", Write: verifiers.Write[task.Value]{Args: args}})
	fmt.Println(finding.Verdict, finding.Diff)
	// Output:
	// accepted
	// mismatch [text: expected "Gold", observed "gold"]
}
