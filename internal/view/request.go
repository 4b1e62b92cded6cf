package view

import (
	"github.com/readback/readback/internal/terminal"
	"github.com/readback/readback/task"
)

// Request shows all that an answer would cover, and then the commands that give one.
func Request(request task.Request, commands ...string) []terminal.Text {
	shown := request.Shown
	var facts Facts
	facts.Add("will send", terminal.Bold.Of(shown.Operation))
	facts.Add("with", value(shown.Args)...)
	facts.Add("rows", rows(shown.Rows)...)
	facts.Add("total", money(shown.Total)...)
	facts.Add("result", value(shown.Artifact)...)
	facts.Add("evidence", plain(shown.Evidence)...)
	facts.Add("unresolved", plain(shown.Unresolved)...)
	facts.Add("also", value(shown.More)...)
	facts.Add("asks", terminal.Join(separator, Asked(request), terminal.Sprintf("expires %s", When(request.Deadline))))
	facts.Add("request", terminal.Plain(request.ID))
	facts.Add("answer", each(commands, func(command string) terminal.Text { return terminal.Cyan.Of(command) })...)
	return append([]terminal.Text{terminal.Yellow.Of("? ") + terminal.Bold.Of(request.Question)}, facts.Lines()...)
}

// Asked says who may answer a request.
func Asked(request task.Request) terminal.Text {
	who := terminal.Join(" or ", plain(request.By)...)
	if who == "" {
		who = "anyone"
	}
	if request.Proof == task.ProofVerified {
		who += ", with proof"
	}
	return who
}

func rows(rows []task.Row) []terminal.Text {
	table := make([][]terminal.Text, len(rows))
	for i, row := range rows {
		args := terminal.Plain(row.Args)
		if row.Args.IsZero() {
			args = terminal.Dim.Of("depends on an earlier step")
		}
		table[i] = []terminal.Text{terminal.Plain(row.Item), terminal.Plain(row.Step), terminal.Plain(row.Operation), terminal.Join(separator, args, terminal.Plain(row.Question))}
		if !row.More.IsZero() {
			table[i] = append(table[i], terminal.Plain(row.More))
		}
	}
	return terminal.Table(table)
}

// Approval is an answer that counted.
func Approval(a task.Approval) terminal.Text {
	verb := terminal.Green.Of("approved")
	if a.Decision != task.DecisionApprove {
		verb = terminal.Red.Of("rejected")
	}
	return terminal.Join(": ", terminal.Sprintf("%s %s by %s (%s)", a.Step, verb, a.By, a.Proof), terminal.Plain(a.Reason))
}
