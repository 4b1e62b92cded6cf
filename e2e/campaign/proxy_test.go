package campaign_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/readback/readback/internal/testkit/sandbox/fault"
)

// proxy stands between the writers and a real PostgreSQL server, and brings
// about each fault at the COMMIT of the transaction that holds its mark.
type proxy struct {
	url    string
	faults sync.Map // mark → *commitFault
}

type commitFault struct {
	write
	table               string
	fired               atomic.Bool
	released, committed chan struct{}
}

func (f *commitFault) Release()                   { close(f.released) }
func (f *commitFault) Committed() <-chan struct{} { return f.committed }

func (f *commitFault) Fired() int {
	if f.fired.Load() {
		return 1
	}
	return 0
}

func (p *proxy) add(w write, table string) *commitFault {
	f := &commitFault{write: w, table: table, released: make(chan struct{}), committed: make(chan struct{})}
	p.faults.Store(w.mark, f)
	return f
}

func startProxy(t *testing.T, database string) *proxy {
	address, err := url.Parse(database)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{url: strings.Replace(database, address.Host, listener.Addr().String(), 1)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client, address.Host)
		}
	}()
	return p
}

// session is one client's connection to the server.
type session struct {
	client, server net.Conn
	// While muted, the server's answer is to the proxy's own statement, and ends with answered.
	muted    atomic.Bool
	answered chan struct{}
}

var markPattern = regexp.MustCompile(`m\d{5}w\d`)

func (p *proxy) relay(client net.Conn, address string) {
	const cancelRequest, commit = 80877102, "Q\x00\x00\x00\x0bcommit\x00"
	defer func() { _ = client.Close() }()
	requests := bufio.NewReader(client)
	message, err := readMessage(requests, 0)
	if err != nil || binary.BigEndian.Uint32(message[4:]) == cancelRequest {
		return // The network that lost a connection also loses the request to cancel.
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	s := &session{client: client, server: server, answered: make(chan struct{}, 1)}
	go s.answer()

	var due *commitFault
	for ; err == nil; message, err = readMessage(requests, 1) {
		if mark := markPattern.Find(message); mark != nil {
			planned, _ := p.faults.Load(string(mark))
			due, _ = planned.(*commitFault)
		}
		if string(message) == commit && due != nil && due.fired.CompareAndSwap(false, true) {
			s.commit(due)
		} else if _, err := server.Write(message); err != nil {
			return
		}
	}
}

func (s *session) answer() {
	defer close(s.answered)
	defer func() { _ = s.client.Close() }()
	for answers := bufio.NewReader(s.server); ; {
		switch message, err := readMessage(answers, 1); {
		case err != nil:
			return
		case !s.muted.Load():
			_, _ = s.client.Write(message)
		case message[0] == 'Z':
			s.muted.Store(false)
			s.answered <- struct{}{}
		}
	}
}

func (s *session) commit(f *commitFault) {
	defer close(f.committed)
	committed, ready := &pgproto3.CommandComplete{CommandTag: []byte("COMMIT")}, &pgproto3.ReadyForQuery{TxStatus: 'I'}
	switch f.fault.kind {
	case fault.LostReply:
		s.run("COMMIT")
		_ = s.client.Close()
	case fault.ErrorAfterCommit:
		s.run("COMMIT")
		send(s.client, &pgproto3.ErrorResponse{Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: "57P01", Message: "the server is shutting down"})
		_ = s.client.Close()
	case fault.LateCommit:
		_ = s.client.Close()
		if f.fault.lasting {
			<-f.released
		} else {
			time.Sleep(delay)
		}
		s.run("COMMIT")
	case fault.NoEffect:
		s.run("ROLLBACK")
		send(s.client, committed, ready)
	case fault.AlterField:
		s.run(fmt.Sprintf("UPDATE %s SET text = '%s' WHERE mark = '%s'; COMMIT", f.table, f.altered(), f.mark))
		send(s.client, committed, ready)
	case fault.Throttle:
		s.run("ROLLBACK")
		send(s.client, &pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "40001", Message: "could not serialize access"}, ready)
	default:
		panic("PostgreSQL cannot meet " + f.fault.String())
	}
}

// run ends the client's transaction with a statement whose answer the client never sees.
func (s *session) run(sql string) {
	s.muted.Store(true)
	send(s.server, &pgproto3.Query{String: sql})
	<-s.answered
}

func send(to net.Conn, messages ...pgproto3.Message) {
	for _, message := range messages {
		encoded, _ := message.Encode(nil) // Only a message of a gigabyte fails.
		_, _ = to.Write(encoded)
	}
}

// readMessage reads a whole message, whose length follows its type. A client's first has no type.
func readMessage(r *bufio.Reader, typeSize int) ([]byte, error) {
	header, err := r.Peek(typeSize + 4)
	if err != nil {
		return nil, err
	}
	message := make([]byte, typeSize+int(binary.BigEndian.Uint32(header[typeSize:])))
	_, err = io.ReadFull(r, message)
	return message, err
}
