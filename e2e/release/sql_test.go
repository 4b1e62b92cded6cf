package release_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// database is a ledger or a Temporal store, seen without the code under test.
type database struct {
	db *sql.DB
	t  *testing.T
}

func openSQL(t *testing.T, location string) database {
	t.Helper()
	driver := "sqlite"
	if strings.HasPrefix(location, "postgres://") {
		driver = "pgx"
	}
	db, err := sql.Open(driver, location)
	require.NoError(t, err)
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { _ = db.Close() })
	return database{db, t}
}

func (d database) exec(statement string, args ...any) {
	d.t.Helper()
	_, err := d.db.ExecContext(d.t.Context(), statement, args...)
	require.NoError(d.t, err)
}

// texts runs a query for one column.
func (d database) texts(query string) (all []string) {
	d.t.Helper()
	rows, err := d.db.QueryContext(d.t.Context(), query)
	require.NoError(d.t, err, query)
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var text string
		require.NoError(d.t, rows.Scan(&text))
		all = append(all, text)
	}
	require.NoError(d.t, rows.Err())
	return all
}

// The rest is for SQLite alone.

func (d database) schema() []string {
	d.t.Helper()
	return d.texts(`SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid`)
}

func (d database) tables() []string {
	d.t.Helper()
	return d.texts(`SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name`)
}

func (d database) columns(table string) []string {
	d.t.Helper()
	return d.texts(`SELECT '"' || name || '"' FROM pragma_table_info('` + table + `')`)
}

// dump returns the database as SQL that both engines load.
func (d database) dump() string {
	d.t.Helper()
	statements := d.schema()
	for _, table := range d.tables() {
		values := "quote(" + strings.Join(d.columns(table), `) || ', ' || quote(`) + ")"
		statements = append(statements, d.texts(fmt.Sprintf(`SELECT 'INSERT INTO %s VALUES (' || %s || ')' FROM %[1]s`, table, values))...)
	}
	return strings.Join(statements, ";\n") + ";\n"
}

// anonymise applies [anonymous] to every value.
func (d database) anonymise() {
	d.t.Helper()
	for _, table := range d.tables() {
		for _, column := range d.columns(table) {
			for _, kind := range []string{"text", "blob"} {
				for _, value := range d.texts(fmt.Sprintf(`SELECT DISTINCT %s FROM %s WHERE typeof(%[1]s) = '%[3]s'`, column, table, kind)) {
					if blanked := anonymous(d.t, []byte(value)); !bytes.Equal(blanked, []byte(value)) {
						d.exec(fmt.Sprintf(`UPDATE %s SET %s = CAST($1 AS %s) WHERE %[2]s = CAST($2 AS %[3]s)`, table, column, kind), blanked, []byte(value))
					}
				}
			}
		}
	}
}
