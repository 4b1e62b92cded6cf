package signs

import (
	"regexp"
	"strings"

	"github.com/readback/readback/task"
)

var (
	errorFields   = names(`error errors errormessage errormessages errorcode errmsg errcode exception fault odataerror`)
	successFlags  = names(`ok success succeeded issuccess`)
	statusFields  = names(`status result type object`)
	failedStatus  = names(`error fail failure`)
	statusNumbers = names(`status statuscode code`)
)

// Failure reports whether a body that came as a success is an error. A record
// that only tells of one, such as a job that failed, has an ID and is a result.
func Failure(body task.Value) bool {
	switch tree := body.Tree().(type) {
	case string:
		return FailureInText(tree)
	case map[string]any:
		if tree["id"] != nil && tree["jsonrpc"] == nil {
			return false
		}
		for key, value := range tree {
			if fieldFails(plain(key), value, tree["message"] != nil || tree["msg"] != nil) {
				return true
			}
		}
	}
	return false
}

func fieldFails(name string, value any, explained bool) bool {
	text, _ := value.(string)
	n, isNumber := number(value)
	switch {
	case errorFields[name]:
		// A number of errors is a statistic, and some APIs say "errmsg": "ok".
		return !empty(value) && (name != "errors" || !isNumber) && !fine[plain(text)]
	case successFlags[name]:
		return value == false
	case isNumber:
		return explained && statusNumbers[name] && n >= 400 && n < 600
	default:
		return statusFields[name] && (failedStatus[plain(text)] || explained && plain(text) == "failed")
	}
}

var (
	fine = names(`ok none success false`)
	// errorStart is how programs begin an error, whatever follows it.
	errorStart = regexp.MustCompile(`(?i)^[^\pL\pN]*(?:` + strings.Join([]string{
		`(?:(?:an? )?(?:mcp|tool|api|http|sql|database|server|internal|internal server|unexpected|unknown|fatal|network|connection|execution) |an |[\w.]*)` +
			`(?:error|exception)(?: -?\d+| \(.{1,40}\)| \[.{1,40}\])?\**(?: ?[:\]!]| - |\.?$| (?:has )?occurred| while | during )`,
		`error (?:execut|call|fetch|list|read|retriev|gett|load|query|connect|search|runn|access|open|process)ing\b`,
		`traceback \(most recent call last\)`, `(?:fatal|panic|(?-i:E(?:NOENT|ACCES|PERM|IO|BUSY|CONN[A-Z]+|TIMEDOUT))):`,
	}, "|") + `)`)
	// errorLine could also be the title of a ticket, so it counts only as all that was said.
	errorLine = regexp.MustCompile(`(?i)^[^\pL\pN]*(?:` + strings.Join([]string{
		`(?:failed to|unable to|could not|couldn't) \w`, `(?:\w+ ){0,3}failed(?::| with\b|\.?$)`, `error \w+ing\b.*:`,
		`(?:(?:http )?[45]\d\d:? )?(?:unauthorized|forbidden|(?:permission|access) denied|not authenticated|rate limit(?:ed| exceeded)|too many requests|` +
			`service unavailable|bad gateway|(?:request |connection )?timed out|connection refused|something went wrong)(?:[:.,!]| - |$)`,
	}, "|") + `)`)
	listItem = regexp.MustCompile(`^[-*•#]+ `)
)

// FailureInText reports whether text is an error message. Text that only mentions an error is not.
func FailureInText(text string) bool {
	const start = 300
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	first = strings.TrimSpace(first[:min(len(first), start)])
	return !listItem.MatchString(first) && (errorStart.MatchString(first) || rest == "" && errorLine.MatchString(first))
}
