package composition_test

import (
	"log/slog"
	"maps"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/sandbox/model"
	"github.com/readback/readback/task"
	"github.com/readback/readback/worker/config"
	"github.com/readback/readback/worker/host"
)

func TestAnotherSpellingDoesNotPassAPolicy(t *testing.T) {
	for action, c := range map[string]struct{ denied, with string }{
		"stripe.refund": {`args.currency == "usd"`, `{payment_intent: pi_1, amount: 9000, currency: USD}`},
		"slack.post":    {`args.channel == "#support"`, `{channel: support, text: x}`},
		"file.write":    {`args.path.startsWith("prod/")`, `{path: drafts/../prod/x, content: x}`},
		"db.insert":     {`args.table == "payouts"`, `{table: public.payouts, key: {id: 1}, values: {cents: 5}}`},
	} {
		t.Run(action, func(t *testing.T) {
			w := newWorld(t, tables(`CREATE TABLE payouts (id int PRIMARY KEY, cents int)`), policy("{match: "+action+", if: '"+c.denied+"', deny: true}"))
			w.Start("steps: [{id: write, action: "+action+", with: "+c.with+"}]").Ends(task.StatusBlocked, task.CodePolicy)
			assert.Empty(t, w.refunds())
			assert.Empty(t, w.posts())
			assert.Equal(t, noFile, w.file("prod/x"))
			assert.Equal(t, "0", w.value(`SELECT count(*)::text FROM payouts`))
		})
	}
}

func TestAnotherSpellingDoesNotPassAToolsAllow(t *testing.T) {
	w := newWorld(t, func(w *world) { maps.Copy(w.Env, w.Model.Env()) })
	w.Model.Script("any", model.Sequence(
		model.Call("file_write", `{"path": "drafts/../live/x", "content": "x"}`), model.Call("file_write", `{"path": "drafts/x", "content": "x"}`), model.Done("Written.")))
	record := w.Start(`
steps:
  - id: work
    agent: {model: openai/any, instructions: Write., tools: [{use: file.write, allow: args.path.startsWith("drafts/")}]}
confirm: {}`).Approve("confirm").Completes()
	assert.Equal(t, noFile, w.file("live/x"))
	assert.Equal(t, "x", w.file("drafts/x"))
	assert.Len(t, record.Effects, 1)
}

func TestAPolicyCoversTheConnectionThatTheSameKeyAddsUnasked(t *testing.T) {
	w := idleWorld(t)
	// The harness would name stripe in the settings. Here only the environment does.
	w.put("readback.yaml", `
connections:
  billing: {type: stripe, api_key: "${STRIPE_API_KEY}", url: "${STRIPE_API_URL}"}
policy: [{match: billing.refund, deny: true}]`)
	settings, err := config.Load(filepath.Join(w.Files, "readback.yaml"), func(name string) string { return w.Env[name] })
	require.NoError(t, err)
	worker, err := host.Start(t.Context(), host.Options{Config: settings, Temporal: w.Server.Options(), TaskQueue: w.Queue, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(worker.Stop)

	w.Start("steps: ["+refund+"}]").Ends(task.StatusBlocked, task.CodePolicy)
	assert.Empty(t, w.refunds())
}

var quietSupport = policy(`{match: slack.post, if: 'args.channel == "#support"', deny: true}`)

func TestADenyOnPostsCoversAGatesNotice(t *testing.T) {
	w := newWorld(t, quietSupport)
	k := w.Start(`steps: [{id: write, action: file.write, with: {path: x, content: x}, approve: {question: Any text, notify: {channel: "#support"}}}]`)
	k.Await("its end or a post", func(r task.Record) bool { return !r.Status.Open() || len(w.posts()) > 0 })
	require.Empty(t, w.posts())
	k.Ends(task.StatusBlocked, task.CodePolicy)
	assert.Equal(t, noFile, w.file("x"))
}

func TestADenyOnPostsCoversAsk(t *testing.T) {
	w := newWorld(t, quietSupport)
	w.Start(`
steps:
  - id: ask
    action: slack.ask
    with: {channel: "#support", task: "${task.id}", request: r-1, question: Any text, deadline: "2099-01-01T00:00:00Z"}`).Ends(task.StatusBlocked, task.CodePolicy)
	assert.Empty(t, w.posts())
}
