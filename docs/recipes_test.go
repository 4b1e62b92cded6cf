package docs_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/activities/probe"
	"github.com/readback/readback/task"
	_ "github.com/readback/readback/worker/config" // the built-in connectors
	"github.com/readback/readback/worker/settings"
)

// replies are bodies by the end of their path. KEY stands for the write's key.
type replies map[string]string

// recipes has, for each write of the HTTP guide, what its server holds before it, after it, and after each way of going wrong.
var recipes = map[string]struct {
	args          string
	before, after replies
	wrong         []replies
}{
	"crm.add_note": {
		`{"deal": "42", "text": "Hi"}`, replies{"/notes": `[{"reference": "older", "text": "Hi"}]`}, replies{"/notes": `[{"reference": "KEY", "text": "Hi"}]`},
		[]replies{{"/notes": `[{"reference": "KEY", "text": "H"}]`}, {"/notes": `[{"reference": "KEY", "text": "Hi"}, {"reference": "KEY", "text": "Hi"}]`}},
	},
	"wallet.credit": {
		`{"account": "a", "amount": 5}`, replies{"/accounts/a": `{"balance": 10}`}, replies{"/accounts/a": `{"balance": 15}`},
		[]replies{{"/accounts/a": `{"balance": 20}`}},
	},
	"shop.cancel": {
		`{"order": "7"}`, replies{"/orders/7": `{"status": "paid"}`, "/card-credits": `[]`},
		replies{"/orders/7": `{"status": "cancelled"}`, "/card-credits": `[{"order": "7", "state": "settled"}]`},
		[]replies{
			{"/orders/7": `{"status": "cancelled"}`, "/card-credits": `[{"order": "8", "state": "settled"}]`},
			{"/orders/7": `{"status": "cancelled"}`, "/card-credits": `[{"order": "7", "state": "declined"}]`},
			{"/orders/7": `{"status": "paid"}`, "/card-credits": `[{"order": "7", "state": "settled"}]`},
		},
	},
	"hub.invite": {
		`{"owner": "o", "repo": "r", "user": "ann", "permission": "admin"}`,
		replies{"/repos/o/r": `{"owner": {"type": "Organization"}}`}, replies{"/collaborators/ann": `{"permission": "admin"}`},
		[]replies{{"/collaborators/ann": `{"permission": "write"}`}},
	},
	"forge.remove": {
		`{"owner": "o", "repo": "r", "user": "ann"}`, replies{"/collaborators": `[{"login": "Ann"}]`}, replies{"/collaborators": `[{"login": "bob"}]`},
		[]replies{{"/collaborators": `{"items": [], "has_more": true}`}},
	},
}

func TestEachRecipeOfTheHTTPGuideCanBeFalse(t *testing.T) {
	t.Parallel()
	var held replies
	var key string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for path, body := range held {
			if strings.HasSuffix(r.URL.Path, path) || r.Method != http.MethodGet {
				_, _ = io.WriteString(w, strings.ReplaceAll(body, "KEY", key))
				return
			}
		}
		w.WriteHeader(http.StatusNotFound)
		_ = json.NewEncoder(w).Encode(struct{}{})
	}))
	defer server.Close()
	guide, err := os.ReadFile("connectors/http.md")
	require.NoError(t, err)
	tried := 0
	for _, b := range block.FindAllStringSubmatch(string(guide), -1) {
		if !isSettings.MatchString(b[2]) {
			continue
		}
		path := filepath.Join(t.TempDir(), "readback.yaml")
		require.NoError(t, os.WriteFile(path, regexp.MustCompile(`https://\w+\.example\.com`).ReplaceAllLiteral([]byte(b[2]), []byte(server.URL)), 0o600))
		loaded, err := settings.LoadOffline(path, func(string) string { return "" })
		require.NoError(t, err)
		registry, _, err := loaded.Registry(t.Context())
		require.NoError(t, err)
		for _, op := range registry.Operations() {
			if op.Verify == nil {
				continue
			}
			recipe, known := recipes[op.Name]
			require.True(t, known, "%s has no case", op.Name)
			args, err := task.ParseValue([]byte(recipe.args))
			require.NoError(t, err)
			p := probe.Probe{Lookup: connector.Lookup{Operation: op.Name}, Registry: registry}
			held, tried = recipe.before, tried+1
			require.NoError(t, p.Prepare(t.Context(), args))
			key = p.Write.Key
			require.Equal(t, task.ReplyAccepted, p.Send(t.Context()).Class)
			for i, wrong := range append(recipe.wrong, recipe.before, nil) {
				held = wrong
				assert.NoError(t, p.Refuse(t.Context(), fmt.Sprint(op.Name, ", in wrong state ", i), task.VerdictMatched))
			}
			held = recipe.after
			assert.NoError(t, p.Await(t.Context(), op.Name, task.VerdictMatched))
		}
	}
	assert.Equal(t, len(recipes), tried)
}
