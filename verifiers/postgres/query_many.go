package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/readback/readback/task"
	"github.com/readback/readback/verifiers/evidence"
)

// QueryMany is [Reader.Query] for many queries, whose results it gives by index.
// Those that differ only in their params are parsed once, and sent without waiting
// for one another. It stops at a failure, or once the results are as large as one may be.
func (p Reader) QueryMany(ctx context.Context, queries []Query) map[int]evidence.Object {
	type shape struct {
		sql             string
		maxRows         int
		allowHiddenRows bool
	}
	alike := map[shape][]int{}
	for i, q := range queries {
		key := shape{q.SQL, q.MaxRows, q.AllowHiddenRows}
		alike[key] = append(alike[key], i)
	}
	many := pipeline{queries: queries, results: map[int]evidence.Object{}, room: task.MaxObservedSize}
	for _, indexes := range alike {
		if len(indexes) > 1 && many.room > 0 {
			// A query that has no result is made again by itself, and then says what is wrong.
			_ = p.read(ctx, func(tx pgx.Tx) error { return many.run(ctx, tx, indexes) })
		}
	}
	return many.results
}

type pipeline struct {
	queries []Query
	results map[int]evidence.Object
	// room is what the results may still grow by, in bytes.
	room int
}

func (p *pipeline) run(ctx context.Context, tx pgx.Tx, indexes []int) error {
	first, conn := p.queries[indexes[0]], tx.Conn().PgConn()
	parsed, err := first.parse(ctx, tx)
	if err != nil {
		return err
	}
	if _, err := conn.Prepare(ctx, "", asJSON(first.trimmed(), first.mostRows()), nil); err != nil {
		return err
	}
	var batch pgconn.Batch
	for _, i := range indexes {
		params, err := p.queries[i].encode(parsed.ParamOIDs)
		if err != nil {
			return err
		}
		batch.ExecPrepared("", params, nil, nil)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	replies := conn.ExecBatch(ctx, &batch)
	for _, i := range indexes {
		if p.room <= 0 || !replies.NextResult() {
			break
		}
		rows, err := collect(replies.ResultReader(), first.mostRows(), cancel)
		if err != nil {
			break
		}
		p.results[i] = p.queries[i].object(rows)
		p.room -= p.results[i].State.Size()
	}
	if p.room <= 0 {
		cancel() // or Close would read the rest
	}
	return replies.Close()
}
