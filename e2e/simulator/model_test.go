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
	script := json.NewDecoder(scriptIn(request.Messages[0].Text))
	if len(request.Tools) == 0 {
		var judge scenario.Judge
		err := script.Decode(&judge)
		verdict, confidence := map[bool]string{false: "pass", true: "fail"}[judge.Fails], map[bool]int{false: 95, true: 50}[judge.Unsure]
		reply.Message.Text = fmt.Sprintf(`{"reasons": ["It is scripted."], "verdict": %q, "confidence": %d}`, verdict, confidence)
		return reply, err
	}

	var agent scenario.Agent
	err := script.Decode(&agent)
	reply.Message.Calls = []model.Call{nthCall(agent, len(request.Messages)/2)}
	return reply, err
}

func scriptIn(brief string) *strings.Reader {
	return strings.NewReader(brief[max(strings.Index(brief, "{"), 0):])
}

func nthCall(agent scenario.Agent, n int) model.Call {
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
	return moves[min(n, len(moves)-1)]
}
