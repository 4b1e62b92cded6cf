package simulator

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/readback/readback/e2e/simulator/scenario"
	"github.com/readback/readback/internal/model"
	"github.com/readback/readback/task"
)

// scripted is the model. It finds its script in an agent's instructions, and its verdict in a judge's materials.
func scripted(_ context.Context, request model.Request) (model.Reply, error) {
	reply := model.Reply{Stop: model.StopFinished, Usage: model.Usage{Input: 100, Output: 10}}
	brief := request.Messages[0].Text
	script := json.NewDecoder(strings.NewReader(brief[max(strings.Index(brief, "{"), 0):]))
	if len(request.Tools) == 0 {
		var judge scenario.Judge
		err := script.Decode(&judge)
		verdict, confidence := map[bool]string{false: "pass", true: "fail"}[judge.Fails], map[bool]int{false: 95, true: 50}[judge.Unsure]
		reply.Message.Text = fmt.Sprintf(`{"reasons": ["It is scripted."], "verdict": %q, "confidence": %d}`, verdict, confidence)
		return reply, err
	}

	var agent scenario.Agent
	err := script.Decode(&agent)
	finish := model.Call{Name: task.ToolDone, Arguments: `{"summary": "It is done."}`}
	var work, moves []model.Call
	for _, call := range agent.Calls {
		work = append(work, model.Call{Name: task.Tool{Use: string(call.Op)}.CallName(), Arguments: string(scenario.Arguments(call))})
	}
	if agent.Asks {
		moves = append(moves, model.Call{Name: task.ToolAsk, Arguments: `{"question": "Shall I?"}`})
	}
	if agent.Hasty {
		moves = append(moves, finish)
	}
	// If its done is refused, it makes every call once more.
	moves = append(append(append(append(moves, work...), finish), work...), finish)
	reply.Message.Calls = []model.Call{moves[min(len(request.Messages)/2, len(moves)-1)]}
	return reply, err
}
