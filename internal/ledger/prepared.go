package ledger

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	"modernc.org/sqlite"
)

// preparing connects to the SQLite file that it names. Its connections keep each
// statement that they have parsed, as those of PostgreSQL's driver do, because
// parsing one of the ledger's statements costs more than running it.
type preparing string

func (preparing) Driver() driver.Driver { return &sqlite.Driver{} }

func (dsn preparing) Connect(context.Context) (driver.Conn, error) {
	opened, err := dsn.Driver().Open(string(dsn))
	if err != nil {
		return nil, err
	}
	conn, ok := opened.(sqliteConn)
	if !ok {
		return nil, errors.Join(fmt.Errorf("the SQLite driver gave a %T", opened), opened.Close())
	}
	return &preparedConn{sqliteConn: conn, statements: map[string]sqliteStatement{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.SessionResetter
	driver.Validator
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// preparedConn relies on two habits of this package: values are never part of a
// query's text, so the texts are few, and rows are closed before the next query.
type preparedConn struct {
	sqliteConn
	statements map[string]sqliteStatement
}

func (c *preparedConn) statement(query string) (sqliteStatement, error) {
	if kept, ok := c.statements[query]; ok {
		return kept, nil
	}
	prepared, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	statement, ok := prepared.(sqliteStatement)
	if !ok {
		return nil, errors.Join(fmt.Errorf("the SQLite driver gave a %T", prepared), prepared.Close())
	}
	c.statements[query] = statement
	return statement, nil
}

func (c *preparedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args)
}

func (c *preparedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args)
}

func (c *preparedConn) Close() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}
