package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// maxPostgresCopies bounds the rows that are read for one key.
const maxPostgresCopies = 10

// VerifyRow is the [evidence.Verifier] of update. The server turns
// both the arguments and the row into JSON through the columns' types, so two
// spellings of one value compare equal. A type's own = would be too kind: it
// can ignore letter case, or take two boxes of one area to be the same.
func (p Reader) VerifyRow(ctx context.Context, w evidence.Write[Row]) (evidence.Observation, error) {
	return p.verifyRow(ctx, w.Args, w.Args.Plan)
}

// VerifyUniqueRow is [Reader.VerifyRow] for insert and upsert, which go by [Row.PlanUnique].
func (p Reader) VerifyUniqueRow(ctx context.Context, w evidence.Write[Row]) (evidence.Observation, error) {
	return p.verifyRow(ctx, w.Args, w.Args.PlanUnique)
}

type planner func(context.Context, Querier) (Plan, error)

func (p Reader) verifyRow(ctx context.Context, row Row, planner planner) (evidence.Observation, error) {
	asked := row.Values
	if len(asked) == 0 {
		asked = row.Key
	}
	seen := evidence.Observation{Expected: task.ValueOf(asked)}
	plan, err := p.plan(ctx, planner)
	if err != nil {
		return seen, unlessImpossible(err)
	}
	err = p.read(ctx, func(tx pgx.Tx) error {
		wanted, err := jsonRows(ctx, tx, fmt.Sprintf("SELECT %s FROM %s", plan.columns("r", slices.Collect(maps.Keys(asked))), plan.Source), 1, plan.params())
		if err != nil {
			return unlessImpossible(err)
		}
		seen.Expected = wanted[0]
		shown := slices.Concat(slices.Collect(maps.Keys(row.Key)), slices.Collect(maps.Keys(row.Values)), row.Returning)
		rows, err := plan.find(ctx, tx, plan.columns("t", shown))
		if len(rows) > 1 {
			// These are no copies of this write, which is rolled back if it touches two rows.
			rows = []task.Value{task.ValueOf(map[string]int{"rows with this key": len(rows)})}
		}
		for _, state := range rows {
			seen.Found = append(seen.Found, evidence.Object{Ref: row.Ref(), State: state})
		}
		return err
	})
	return seen, err
}

// VerifyDelete is the [evidence.Verifier] of delete.
func (p Reader) VerifyDelete(ctx context.Context, w evidence.Write[PostgresKey]) (evidence.Observation, error) {
	gone := task.ValueOf(map[string]bool{"exists": false})
	seen := evidence.Observation{Expected: gone}
	plan, err := p.plan(ctx, Row{PostgresKey: w.Args}.Plan)
	if err != nil {
		return seen, unlessImpossible(err)
	}
	err = p.read(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT FROM "+plan.Source, plan.Param); err != nil {
			return unlessImpossible(err)
		}
		// xmin tells the row that was to go from one that has since taken its key.
		rows, err := plan.find(ctx, tx, `true AS "exists", t.xmin::text AS version`)
		seen.Found = []evidence.Object{{Ref: w.Args.Ref(), State: append(rows, gone)[0]}}
		return err
	})
	return seen, err
}

func (p Reader) plan(ctx context.Context, planner planner) (plan Plan, err error) {
	err = p.Primary.within(ctx, func(tx pgx.Tx) (err error) {
		plan, err = planner(ctx, tx)
		return err
	})
	return plan, postgresError(err)
}

// unlessImpossible drops an error that shows that the table can hold no such
// row, such as a missing column or a word for a number. The write is then absent.
func unlessImpossible(err error) error {
	refusal := Refusal(err)
	if refusal == nil {
		return err
	}
	// Class 22 is a value that its type cannot hold.
	if strings.HasPrefix(refusal.Code, "22") || slices.Contains([]string{"42P01", "42703", "not_a_table", "offset_dropped"}, refusal.Code) {
		return nil
	}
	return err
}

func (p Plan) params() [][]byte { return [][]byte{[]byte(p.Param)} }

// find returns the rows that have the key. It returns none only if there are none.
func (p Plan) find(ctx context.Context, tx pgx.Tx, columns string) ([]task.Value, error) {
	query := fmt.Sprintf("SELECT %s FROM %s AS t WHERE %s LIMIT %d", columns, p.Table, p.Match, maxPostgresCopies)
	rows, err := jsonRows(ctx, tx, query, maxPostgresCopies, p.params())
	if err != nil || len(rows) > 0 {
		return rows, err
	}
	var filtered bool
	if err := tx.QueryRow(ctx, `SELECT row_security_active($1::text)`, p.Table).Scan(&filtered); err != nil || !filtered {
		return nil, err
	}
	return nil, evidence.Errorf(evidence.Denied, "row_security", "the reader sees no such row in %s, but row security may hide it; set read_url to a role with BYPASSRLS", p.Table)
}
