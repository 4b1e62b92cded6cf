package postgres_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities/connector"
	"github.com/readback/readback/activities/postgres"
	"github.com/readback/readback/internal/testkit/testenv/pgtest"
	"github.com/readback/readback/task"
)

func TestQueriesInBulkGiveWhatEachGivesAloneOrNothing(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	pgtest.Exec(t, url, pgOrders+`CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'`)
	db, err := postgres.New("db", postgres.Config{URL: url})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	registry, err := connector.NewRegistry(db)
	require.NoError(t, err)
	require.True(t, registry.ReadsInBulk("db.query"))

	for sql, c := range map[string]struct {
		params []int
		// answered is how many of them, from the first, get an answer in bulk.
		answered int
	}{
		"SELECT status FROM orders WHERE id = $1;":                                {[]int{1, 2, 3}, 3},
		"SELECT 6 / $1::int AS n":                                                 {[]int{1, 2, 0, 3}, 2},
		"SELECT generate_series(1, $1::int)":                                      {[]int{2, 3, 1}, 1},
		"SELECT repeat('x', 9000000 * $1::int)":                                   {[]int{0, 1, 2}, 1},
		"SELECT wipe(), $1::int":                                                  {[]int{1, 2}, 0},
		"SELECT id, id FROM orders WHERE id = $1":                                 {[]int{1, 2}, 0},
		"SELECT id FROM orders WHERE id = $1 AND id = $2":                         {[]int{1, 2}, 0},
		fmt.Sprintf("SELECT repeat('x', %d + $1::int)", task.MaxObservedSize*2/3): {[]int{1, 2, 3}, 2},
	} {
		var args []task.Value
		var questions []connector.Question
		for _, param := range c.params {
			with := task.ValueOf(map[string]any{"sql": sql, "params": []int{param}, "max_rows": 2})
			question, err := registry.QuestionOf(task.Check{Read: "db.query", With: with}, task.Scope{})
			require.NoError(t, err, sql)
			args, questions = append(args, with), append(questions, question)
		}
		answers := registry.ReadAhead(t.Context(), questions)
		require.Len(t, answers, c.answered, sql)
		for i := range c.answered {
			alone, err := registry.Read(t.Context(), "db.query", args[i])
			require.NoError(t, err, sql)
			assert.Equal(t, alone, answers[questions[i]], sql)
		}
	}
	assert.Equal(t, 1, pgtest.Value[int](t, url, "SELECT count(*) FROM orders"))
}
