package postgres

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// unusualIndexes gives each unique index that is partial or on expressions: its
// condition, its expressions, the columns inside those, and its other columns.
// Only the stored parse tree tells the columns of the expressions from those of the condition.
const unusualIndexes = `
	SELECT coalesce(pg_get_expr(indpred, indrelid), 'true'),
		ARRAY(SELECT pg_get_indexdef(indexrelid, k, false) FROM generate_series(1, indnkeyatts) AS k WHERE indkey[k - 1] = 0),
		ARRAY(SELECT coalesce(attname::text, '') FROM regexp_matches(indexprs::text, ':varattno (\d+)', 'g') AS m
			LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = m[1]::int),
		ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]))
	FROM pg_index WHERE indrelid = $1::text::regclass AND indisunique AND indisvalid AND (indpred IS NOT NULL OR indexprs IS NOT NULL)
	ORDER BY indexrelid`

// PlanUnique is [Row.Plan] for a write that may add the row. If only a partial
// index or one on expressions keeps the key unique, the key means what it means
// to that index, as in ON CONFLICT: the row that is not deleted, or the address in any letter case.
func (r Row) PlanUnique(ctx context.Context, db Querier) (Plan, error) {
	plan, err := r.Plan(ctx, db)
	if err != nil || plan.Unique {
		return plan, err
	}
	var condition string
	var expressions, inside, others, matches []string
	rows, _ := db.Query(ctx, unusualIndexes, plan.Table) // the rows carry the error
	_, err = pgx.ForEachRow(rows, []any{&condition, &expressions, &inside, &others}, func() error {
		if slices.ContainsFunc(slices.Concat(inside, others), func(name string) bool { return r.Key[name].IsZero() }) {
			return nil
		}
		terms := []string{"(" + condition + ")"}
		for _, expression := range expressions {
			terms = append(terms, "("+expression+") = (SELECT "+expression+" FROM "+plan.Source+")")
		}
		for _, name := range plan.keyNames {
			if !slices.Contains(inside, name) || slices.Contains(others, name) {
				terms = append(terms, plan.equals(name))
			}
		}
		matches = append(matches, strings.Join(terms, " AND "))
		return nil
	})
	if len(matches) > 0 {
		plan.Match, plan.Unique, plan.Conditional = "("+strings.Join(matches, " OR ")+")", true, true
	}
	return plan, postgresError(err)
}
