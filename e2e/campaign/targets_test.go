package campaign_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/mail"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/sandbox"
	"github.com/readback/readback/internal/testkit/sandbox/crm"
	"github.com/readback/readback/internal/testkit/sandbox/salesforce"
	"github.com/readback/readback/internal/testkit/sandbox/stripe"
	"github.com/readback/readback/internal/testkit/testenv"
	"github.com/readback/readback/internal/testkit/testenv/giteatest"
	"github.com/readback/readback/internal/testkit/testenv/mailtest"
	"github.com/readback/readback/internal/testkit/testenv/pgtest"
	"github.com/readback/readback/internal/testkit/testenv/sqstest"
)

// targets is a fresh set of every system. What each holds is taken from its own
// store, past its API and its faults.
type targets struct {
	t          *testing.T
	box        *sandbox.Sandbox
	crm        *crm.Server
	salesforce *salesforce.Server
	tracker    *tracker
	queues     *sqstest.Server
	consumed   atomic.Int64
	database   *pgxpool.Pool
	proxy      *proxy
	files      string
	mail       *mailtest.Server
	gitea      *giteatest.Server
	// Comments go to a few issues of one repository.
	repository string
	issues     []int
	// env points testdata/readback.yaml at all of them.
	env []string
}

const schema = `
	CREATE TABLE orders (mark text PRIMARY KEY, text text);
	CREATE TABLE credits (mark text, text text);
	CREATE TABLE readback_keys (key text PRIMARY KEY, written_at timestamptz NOT NULL DEFAULT now())`

func startTargets(t *testing.T) *targets {
	box, err := sandbox.Start(0)
	require.NoError(t, err)
	t.Cleanup(box.Close)
	database := pgtest.Database(t)
	pgtest.Exec(t, database, schema)
	s := &targets{
		t: t, box: box, crm: crm.Mount(box), salesforce: salesforce.Mount(box), tracker: mountTracker(box),
		queues: sqstest.Start(t), proxy: startProxy(t, database), files: t.TempDir(),
	}
	s.mail, s.gitea = mailtest.Start(t), giteatest.Start(t)
	s.repository = s.gitea.AddRepository(t)
	for range 16 {
		s.issues = append(s.issues, s.gitea.AddIssue(t, s.repository))
	}
	s.database, err = pgxpool.New(t.Context(), database)
	require.NoError(t, err)
	t.Cleanup(s.database.Close)

	var consumers sync.WaitGroup
	t.Cleanup(consumers.Wait)
	consumers.Go(func() { s.consume(t.Context(), sqstest.Standard) })
	consumers.Go(func() { s.consume(t.Context(), sqstest.FIFO) })

	s.env = append(box.Environ(),
		"READBACK_FILES_ROOT="+s.files, "TICKET_PROGRAM="+testenv.Binary(t, "./e2e/campaign/ticket"),
		"WRITER_URL="+s.proxy.url+"&pool_max_conns=8", "READER_URL="+database+"&pool_max_conns=4",
		"GITEA_URL="+s.gitea.URL, "GITEA_TOKEN="+s.gitea.Token, "SMTP_URL=smtp://"+s.mail.SMTP, "IMAP_URL=imap://"+s.mail.IMAP, "MAIL_PASSWORD="+mailtest.Password,
		"STANDARD_URL="+s.queues.QueueURL(sqstest.Standard), "FIFO_URL="+s.queues.QueueURL(sqstest.FIFO))
	return s
}

// consume opens a ticket for each message. It does not deduplicate.
func (s *targets) consume(ctx context.Context, queue string) {
	for ctx.Err() == nil {
		messages, err := s.queues.Receive(queue)
		assert.NoError(s.t, err)
		for _, message := range messages {
			var body ticket
			assert.NoError(s.t, json.Unmarshal([]byte(message.Body), &body))
			response, err := http.PostForm(s.tracker.url+"/tickets", url.Values{"key": {message.Attribute("readback_key")}, "mark": {body.Mark}, "text": {body.Text}})
			if assert.NoError(s.t, err) {
				_ = response.Body.Close()
			}
			s.consumed.Add(1)
		}
		if len(messages) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// drain waits until every message has had its effect.
func (s *targets) drain() {
	testenv.Await(s.t, "the queues to drain", func() error {
		if sent := s.queues.Depth(s.t, sqstest.Standard) + s.queues.Depth(s.t, sqstest.FIFO); int64(sent) != s.consumed.Load() {
			return fmt.Errorf("%d messages were sent and %d consumed", sent, s.consumed.Load())
		}
		return nil
	})
}

func amounts(objects []stripe.Object) (held []string) {
	for _, o := range objects {
		value := strconv.FormatInt(o.Amount, 10)
		if o.Status != "succeeded" || o.Currency != "usd" {
			value += " " + o.Currency + " " + o.Status
		}
		held = append(held, value)
	}
	return held
}

func (s *targets) charges(w write) []string { return amounts(s.box.Stripe.Charges("cus_" + w.mark)) }
func (s *targets) refunds(w write) []string { return amounts(s.box.Stripe.Refunds("pi_" + w.mark)) }

func (s *targets) file(w write) []string {
	content, err := os.ReadFile(filepath.Join(s.files, w.mark))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	assert.NoError(s.t, err)
	return []string{string(content)}
}

func (s *targets) messages(w write) (held []string) {
	for _, message := range s.box.Slack.Messages(channelOf(w)) {
		if strings.Contains(message.Text, w.mark) {
			held = append(held, message.Text)
		}
	}
	return held
}

func rowsOf(table string) func(*targets, write) []string {
	return func(s *targets, w write) []string {
		rows, _ := s.database.Query(s.t.Context(), "SELECT text FROM "+table+" WHERE mark = $1", w.mark) // CollectRows has the error.
		held, err := pgx.CollectRows(rows, pgx.RowTo[string])
		assert.NoError(s.t, err)
		return held
	}
}

func (s *targets) notes(w write) (held []string) {
	for _, note := range s.crm.Notes(w.mark) {
		held = append(held, note.Text)
	}
	return held
}

func (s *targets) dealChanges(w write) (held []string) {
	for _, deal := range s.crm.Versions(w.mark)[1:] {
		held = append(held, strconv.FormatInt(deal.Amount, 10))
	}
	return held
}

func (s *targets) titles(w write) (held []string) {
	for _, contact := range s.salesforce.Records("Contact") {
		if title, set := contact["Title"].(string); set && contact["External_Id__c"] == w.mark {
			held = append(held, title)
		}
	}
	return held
}

func (s *targets) tickets(w write) (held []string) {
	for _, each := range s.tracker.matching(func(each ticket) bool { return each.Mark == w.mark }) {
		held = append(held, each.Text)
	}
	return held
}

func (s *targets) issueOf(w write) int { return s.issues[w.amount%len(s.issues)] }

func (s *targets) comments(w write) (held []string) {
	var comments []struct{ Body string }
	s.gitea.Call(s.t, http.MethodGet, fmt.Sprintf("/repos/%s/%s/issues/%d/comments", giteatest.Owner, s.repository, s.issueOf(w)), nil, &comments)
	for _, comment := range comments {
		if strings.HasPrefix(comment.Body, w.mark) {
			held = append(held, giteatest.Unmarked(comment.Body))
		}
	}
	return held
}

func (s *targets) subjects(w write) (held []string) {
	for _, text := range s.mail.Inbox(s.t, mailtest.Ann, w.mark) {
		message, err := mail.ReadMessage(strings.NewReader(text))
		if assert.NoError(s.t, err) {
			held = append(held, message.Header.Get("Subject"))
		}
	}
	return held
}

// Every write is undone in the same way: by a refund of a payment of its own.
func undoPayment(w write) string { return "pi_undo_" + w.mark }

func (s *targets) undos(w write) int { return len(s.box.Stripe.Refunds(undoPayment(w))) }
