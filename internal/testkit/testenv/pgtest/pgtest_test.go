package pgtest_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv/pgtest"
)

func TestEachDatabaseIsEmpty(t *testing.T) {
	t.Parallel()
	pgtest.Exec(t, pgtest.Database(t), "CREATE TABLE orders (id int)")
	assert.True(t, pgtest.Value[bool](t, pgtest.Database(t), "SELECT to_regclass('orders') IS NULL"))
}

func TestRestartAndStandby(t *testing.T) {
	t.Parallel()
	const count = "SELECT count(*) FROM orders"
	server := pgtest.Private(t)
	primary := server.Database(t)
	pgtest.Exec(t, primary, "CREATE TABLE orders AS SELECT 1 AS id")

	server.Stop(t)
	_, err := pgx.Connect(t.Context(), primary)
	require.Error(t, err)
	server.Start(t)
	assert.Equal(t, 1, pgtest.Value[int](t, primary, count))

	standby := server.Standby(t)
	replica := standby.Mirror(t, primary)
	standby.Pause(t)
	pgtest.Exec(t, primary, "INSERT INTO orders VALUES (2)")
	assert.Equal(t, 1, pgtest.Value[int](t, replica, count))
	standby.Resume(t)
	assert.Equal(t, 2, pgtest.Value[int](t, replica, count))
}
