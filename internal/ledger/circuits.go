package ledger

import (
	"errors"
	"time"

	"github.com/readback/readback/task"
)

// Circuit reads a connection's breaker and, in an update, locks it if it has failures.
func (tx *Tx) Circuit(connection string) (task.Circuit, error) {
	circuit := task.Circuit{Connection: connection}
	var probeAt int64
	err := failure(tx.db.QueryRowContext(tx.ctx, `SELECT failures, probe_at FROM circuits WHERE connection = $1`+tx.lock, connection).
		Scan(&circuit.Failures, &probeAt))
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	if probeAt != 0 {
		circuit.Open, circuit.ProbeAt = true, time.UnixMicro(probeAt).UTC()
	}
	return circuit, err
}

// Circuits reads every breaker that has failures.
func (tx *Tx) Circuits() ([]task.Circuit, error) {
	connections, err := column[string](tx, `SELECT connection FROM circuits ORDER BY connection`)
	circuits := make([]task.Circuit, len(connections))
	for i := 0; i < len(connections) && err == nil; i++ {
		circuits[i], err = tx.Circuit(connections[i])
	}
	return circuits, err
}

// CountFailure adds a failed verification, and returns how many there have been in a row.
func (tx *Tx) CountFailure(connection string) (int, error) {
	return scalar[int](tx, `INSERT INTO circuits (connection, failures, probe_at) VALUES ($1, 1, 0)
		ON CONFLICT (connection) DO UPDATE SET failures = circuits.failures + 1 RETURNING failures`, connection)
}

// OpenCircuit keeps new writes from a connection that has failures until probeAt.
func (tx *Tx) OpenCircuit(connection string, probeAt time.Time) error {
	return tx.exec(`UPDATE circuits SET probe_at = $2 WHERE connection = $1`, connection, micros(probeAt))
}

// CloseCircuit forgets a connection's failures.
func (tx *Tx) CloseCircuit(connection string) error {
	return tx.exec(`DELETE FROM circuits WHERE connection = $1`, connection)
}
