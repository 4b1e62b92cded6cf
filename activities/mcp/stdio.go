package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// stdioTransport runs a server as the SDK's own transport does, but passes over
// what it prints between its messages, such as a banner.
type stdioTransport struct {
	cmd *exec.Cmd
	// log gets the lines that are no messages.
	log io.Writer
}

func (t stdioTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	stdout, err := t.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	stdin, err := t.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := t.cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, mcp.DefaultMaxLineLength)
	// Waiting for the process closes its output.
	transport := mcp.IOTransport{Reader: io.NopCloser(&messageReader{lines: lines, log: t.log}), Writer: serverInput{stdin, t.cmd}}
	return transport.Connect(ctx)
}

// messageReader gives the lines that are JSON-RPC messages.
type messageReader struct {
	lines   *bufio.Scanner
	log     io.Writer
	pending bytes.Buffer
}

func (r *messageReader) Read(p []byte) (int, error) {
	for r.pending.Len() == 0 {
		if !r.lines.Scan() {
			if err := r.lines.Err(); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		to, line := r.log, bytes.TrimSpace(bytes.TrimPrefix(r.lines.Bytes(), []byte("\uFEFF")))
		if isMessage(line) {
			to = &r.pending
		}
		_, _ = io.WriteString(to, string(line)+"\n") // Neither can fail.
	}
	return r.pending.Read(p)
}

// isMessage tells a message, or a batch of them, from a log line that is JSON too.
func isMessage(line []byte) bool {
	type message struct{ JSONRPC string }
	var one message
	var batch []message
	return json.Unmarshal(line, &one) == nil && one.JSONRPC != "" || json.Unmarshal(line, &batch) == nil && len(batch) > 0 && batch[0].JSONRPC != ""
}

// serverInput ends the server when it is closed: by that alone if the server
// heeds it, and otherwise by signals.
type serverInput struct {
	io.WriteCloser
	cmd *exec.Cmd
}

func (s serverInput) Close() error {
	_ = s.WriteCloser.Close() // The server may have exited already.
	defer time.AfterFunc(grace, func() { _ = s.cmd.Process.Signal(syscall.SIGTERM) }).Stop()
	defer time.AfterFunc(2*grace, func() { _ = s.cmd.Process.Kill() }).Stop()
	return s.cmd.Wait()
}

// serverLog keeps the end of what a server logs: far more than is shown, so
// that a secret is still whole when it is struck.
type serverLog struct {
	mu   sync.Mutex
	tail []byte
}

func (l *serverLog) Write(p []byte) (int, error) {
	const keep = 64 << 10
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, p[max(0, len(p)-keep):]...)
	l.tail = l.tail[max(0, len(l.tail)-keep):]
	return len(p), nil
}

func (l *serverLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(bytes.TrimSpace(l.tail))
}
