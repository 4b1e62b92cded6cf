// Package pgtest runs real PostgreSQL servers for tests, from the binaries on
// this machine. Without them a test skips, or fails when CI=true.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/testenv"
)

// Server is a PostgreSQL server on loopback. It trusts every connection, and
// its superuser is "postgres".
type Server struct {
	Port int

	cluster *cluster
}

var shared struct {
	sync.Mutex
	server *Server
}

// Database returns the URL of an empty database on a server that all tests of
// this process share, and that exits when the process does.
func Database(t testing.TB) string {
	t.Helper()
	return sharedServer(t).Database(t)
}

func sharedServer(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.server == nil {
		shared.server = newServer(t).initialise(t)
	}
	return shared.server
}

// Private starts a server that the test may stop, restart and replicate.
func Private(t testing.TB) *Server {
	t.Helper()
	s := newServer(t)
	t.Cleanup(s.cluster.remove)
	return s.initialise(t)
}

func newServer(t testing.TB) *Server {
	t.Helper()
	return &Server{cluster: newCluster(t), Port: testenv.FreePort(t)}
}

func (s *Server) initialise(t testing.TB) *Server {
	t.Helper()
	s.cluster.run(t, "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
	s.Start(t)
	return s
}

// URL returns the URL of one of the server's databases.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", s.Port, database)
}

// Database creates an empty database and returns its URL.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:10])
	Exec(t, s.URL("postgres"), "CREATE DATABASE "+name)
	return s.URL(name)
}

// Start starts a stopped server on the same data and port, and waits until it answers.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	// Only the server is ever killed, never the machine, so fsync would buy nothing.
	options := fmt.Sprintf("-p %d -h 127.0.0.1 -c unix_socket_directories= -c fsync=off -c max_connections=300 -c shared_buffers=32MB", s.Port)
	s.cluster.run(t, "pg_ctl", "start", "--wait", "--timeout=180", "--log", s.cluster.log(), "-o", options)
}

// Stop stops the server as a crash would: connections break, and the next start runs recovery.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	s.cluster.run(t, "pg_ctl", "stop", "--wait", "--mode=immediate")
}

// Restart is Stop, then Start.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop(t)
	s.Start(t)
}

// Standby is a read-only server that streams from a primary.
type Standby struct {
	*Server
	primary *Server
}

// Standby copies the server and starts the copy as a streaming standby.
func (s *Server) Standby(t testing.TB) *Standby {
	t.Helper()
	standby := newServer(t)
	t.Cleanup(standby.cluster.remove)
	standby.cluster.run(t, "pg_basebackup", "--dbname", s.URL("postgres"), "--pgdata", standby.cluster.data(),
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.Start(t)
	return &Standby{Server: standby, primary: s}
}

// Mirror turns the URL of a database on the primary into its URL on the standby.
func (s *Standby) Mirror(t testing.TB, primaryURL string) string {
	t.Helper()
	u, err := url.Parse(primaryURL)
	require.NoError(t, err)
	u.Host = fmt.Sprintf("127.0.0.1:%d", s.Port)
	return u.String()
}

// Pause lets the standby catch up, then stops its replay: later commits stay invisible on it.
func (s *Standby) Pause(t testing.TB) {
	t.Helper()
	s.CatchUp(t)
	Exec(t, s.URL("postgres"), "SELECT pg_wal_replay_pause()")
	s.await(t, "replay to pause", "SELECT pg_get_wal_replay_pause_state() = 'paused'")
}

// Resume restarts replay and waits until the standby has caught up.
func (s *Standby) Resume(t testing.TB) {
	t.Helper()
	Exec(t, s.URL("postgres"), "SELECT pg_wal_replay_resume()")
	s.CatchUp(t)
}

// CatchUp waits until the standby shows everything committed on the primary so far.
func (s *Standby) CatchUp(t testing.TB) {
	t.Helper()
	position := Value[string](t, s.primary.URL("postgres"), "SELECT pg_current_wal_flush_lsn()::text")
	s.await(t, "the standby to catch up", "SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn", position)
}

func (s *Standby) await(t testing.TB, what, query string, args ...any) {
	t.Helper()
	testenv.Await(t, what, func() error {
		if !Value[bool](t, s.URL("postgres"), query, args...) {
			return errors.New("not yet")
		}
		return nil
	})
}

// Exec runs statements on a connection of their own.
func Exec(t testing.TB, databaseURL, sql string, args ...any) {
	t.Helper()
	require.NoError(t, connected(databaseURL, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sql, args...)
		return err
	}))
}

// Value runs a query that yields one value.
func Value[T any](t testing.TB, databaseURL, sql string, args ...any) T {
	t.Helper()
	var value T
	require.NoError(t, connected(databaseURL, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, sql, args...).Scan(&value)
	}))
	return value
}

// connected does not use the test's context, which has ended by the time a cleanup runs.
func connected(databaseURL string, use func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		return err
	}
	return errors.Join(use(ctx, conn), conn.Close(ctx))
}
