package commands_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const trySettings = `
connections:
  crm:
    type: http
    url: ${CRM_URL}
    operations:
      good: &note
        {method: POST, path: /notes, body: {text: "${args.text}", due: "${args.due}", key: "${key}"}, effect: create,
         verify: {read: get, with: {path: /notes}, select: "observed.filter(n, n.key == key)", fields: {text: "${args.text}", due: "${args.due}"}}}
      careless: {<<: *note, verify: {read: get, with: {path: /notes}, select: "observed.filter(n, n.key == key)", fields: {text: "${args.text}"}}}
      always: {<<: *note, verify: {read: get, with: {path: /notes}, expect: size(observed) >= 0}}
      never: {<<: *note, verify: {read: get, with: {path: /notes}, select: "observed.filter(n, n.key == key)", fields: {txt: "${args.text}"}}}
      by_content: {<<: *note, verify: {read: get, with: {path: /notes}, expect: "observed.exists(n, n.text == args.text && n.due == args.due)"}}
      denied: *note
      gated: *note
policy:
  - {match: crm.denied, deny: true}
  - {match: crm.gated, approve: {by: [ann]}}
`

func TestTry(t *testing.T) {
	notes := []json.RawMessage{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var note json.RawMessage
		if json.NewDecoder(r.Body).Decode(&note) == nil {
			notes = append(notes, note)
		}
		_ = json.NewEncoder(w).Encode(notes)
	}))
	defer server.Close()
	workspace(t, map[string]string{"readback.yaml": trySettings}, "CRM_URL="+server.URL)
	for flags, c := range map[string]struct {
		code, writes int
		says         string
	}{
		"good --yes":                  {0, 1, `ok +not matched for another due`},
		"good":                        {1, 0, `add --yes`},
		"careless --yes":              {1, 1, `failed +not matched for another due`},
		"careless --yes --ignore due": {0, 1, `ok +found without the reply`},
		"always --yes":                {1, 0, `failed +not matched before the send.*nothing was sent`},
		"never --yes":                 {1, 1, `failed +matched after the send.*txt: expected "Hi"`},
		"by_content --yes":            {1, 1, `failed +found without the reply`},
		"denied --yes":                {1, 0, `policy denies crm.denied`},
		"gated --yes":                 {1, 0, `only a task can meet`},
	} {
		notes = notes[:0]
		output, code := run(t, append([]string{"try", "--settle", "10ms", "--with", `{"text": "Hi", "due": 3}`}, strings.Fields("crm."+flags)...)...)
		assert.Equal(t, []int{c.code, c.writes}, []int{code, len(notes)}, "%s\n%s", flags, output)
		assert.Regexp(t, c.says, output, flags)
	}
}
