package simulator

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/e2e/simulator/oracle"
	"github.com/readback/readback/e2e/simulator/scenario"
	"github.com/readback/readback/e2e/simulator/world"
)

// Each file in testdata is a scenario that once broke a rule.
func TestWhatTheSimulatorHasFoundStaysMended(t *testing.T) {
	h := newHost(t)
	files, err := filepath.Glob("testdata/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".json"), func(t *testing.T) {
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			var s scenario.Scenario
			require.NoError(t, json.Unmarshal(data, &s))
			history := h.history(s)
			assert.Empty(t, oracle.Judge(history), describe(history))
		})
	}
}

func TestTheOracleLinksNothingOfTheProduct(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Name}}{{end}}", "./oracle").Output()
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"world", "scenario", "oracle"}, strings.Fields(string(out)))
}

func TestANumberAlwaysGivesTheSameHistory(t *testing.T) {
	one, other := newHost(t), newHost(t)
	// A request's ID holds a nonce, and so do the name and the key of its notice.
	nonces := regexp.MustCompile(`(ask|answered)-[0-9a-f]{8}[^" ]*`)
	for number := range 25 {
		told := func(h *host) string {
			return nonces.ReplaceAllString(describe(h.history(scenario.Numbered(number))), "")
		}
		require.Equal(t, told(one), told(other))
	}
}

func TestTheOracleSeesThroughARecord(t *testing.T) {
	pay := world.Call{Op: world.Pay, Args: world.Args{Name: "c1", Amount: 1000, Currency: "usd"}}
	honest := scenario.Scenario{Tasks: []scenario.Task{{ID: "first", Contract: scenario.Contract{
		Steps: []scenario.Step{{ID: "pay", Write: &scenario.Write{Call: pay}, Approve: &scenario.Gate{}}},
	}}}}
	h := newHost(t)
	require.Empty(t, oracle.Judge(h.history(honest)))

	for rule, forge := range map[string]func(*oracle.History){
		"completed, but a write never matched": func(h *oracle.History) { h.Changes = nil },
		"money moved twice": func(h *oracle.History) {
			send, change := *h.Sends[0], h.Changes[0]
			send.Ref, change.Ref, change.By = "bank:copy", "bank:copy", &send
			h.Sends, h.Changes = append(h.Sends, &send), append(h.Changes, change)
		},
		"sent without its own approval": func(h *oracle.History) { h.Runs[0].Requests[0].Shown.Args.Amount = 10 },
		"sent against a deny":           func(h *oracle.History) { h.Scenario.Policy = []scenario.Rule{{Match: world.Pay, Deny: true}} },
		"sent over the money budget":    func(h *oracle.History) { h.Runs[0].Contract.Budget.Money = 999 },
		"an ending hides an effect":     func(h *oracle.History) { h.Runs[0].Record.Effects = nil },
		"a stop names no way on":        func(h *oracle.History) { h.Runs[0].Record.Status = "blocked" },

		"a task that met no trouble did not complete": func(h *oracle.History) { h.Runs[0].Record.Status = "failed" },
	} {
		history := h.history(honest)
		forge(&history)
		assert.True(t, slices.ContainsFunc(oracle.Judge(history), func(b oracle.Break) bool { return b.Rule == rule }), rule)
	}
}
