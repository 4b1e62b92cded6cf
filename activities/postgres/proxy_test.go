package postgres_test

import (
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/activities/conformance"
)

// faultyProxy stands in front of a database. During a fault, it gives every request one answer, or none.
func faultyProxy(t *testing.T, database string) (proxied string, faults map[string]conformance.Fault) {
	address, err := url.Parse(database)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var answer atomic.Pointer[[]byte]
	relay := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		server, err := net.Dial("tcp", address.Host)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
		for buffer := make([]byte, 1<<16); err == nil; {
			var n int
			n, err = client.Read(buffer)
			if fixed := answer.Load(); fixed != nil {
				_, _ = client.Write(*fixed)
				// The driver's request to cancel would otherwise hold a place in its pool.
				const cancelRequestCode = 80877102
				if len(*fixed) > 0 || n >= 8 && binary.BigEndian.Uint32(buffer[4:]) == cancelRequestCode {
					return
				}
				_ = server.SetDeadline(time.Now().Add(time.Second))
				continue
			}
			_, _ = server.Write(buffer[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	answering := func(reply func(say string) []byte) func(*testing.T, string) func() error {
		return func(_ *testing.T, say string) func() error {
			answer.Store(new(reply(say)))
			return func() error { answer.Store(nil); return nil }
		}
	}
	return strings.Replace(database, address.Host, listener.Addr().String(), 1), map[string]conformance.Fault{
		"a server that hangs": {Hangs: true, Start: answering(func(string) []byte { return nil })},
		"an error": {Start: answering(func(say string) []byte {
			message, _ := (&pgproto3.ErrorResponse{Severity: "FATAL", Code: "XX000", Message: say}).Encode(nil)
			return message
		})},
	}
}
