package limits

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/limit"
	"github.com/parley/parley/projections/engine"
)

const (
	// batch is how many turns one admission looks at.
	batch = 256
	// maxWaiters is how many turns the search for a deadlock looks at.
	maxWaiters = 5000

	selectTurns = `SELECT call, revision, target, key, origin, coalesce(above, '[]') FROM turn_rows `
	holdsPlace  = `stage IN ('admitted', 'offered')`
)

// Reader answers queries from the view.
type Reader struct{ *engine.Reader }

// Open returns a reader.
func Open(db *engine.DB) *Reader { return &Reader{db.Reader("limits")} }

// Targets returns the functions that calls are in line for.
func (v *Reader) Targets(ctx context.Context) ([]string, error) {
	// It leaps from one function to the next, since one may have any number of lines.
	return engine.Column[string](ctx, v.Lookups, `
		WITH RECURSIVE found(target) AS (
			SELECT min(target) FROM turn_lines
			UNION ALL SELECT (SELECT min(l.target) FROM turn_lines l WHERE l.target > found.target) FROM found WHERE target IS NOT NULL)
		SELECT target FROM found WHERE target IS NOT NULL`)
}

// Unoffered returns turns that are admitted, and whose calls have yet to hear of it.
func (v *Reader) Unoffered(ctx context.Context, _ time.Time, most int) ([]limit.Turn, error) {
	return v.turns(ctx, `WHERE stage = 'admitted' ORDER BY seq LIMIT +?`, most)
}

// Nested returns a turn for each key and set of limited calls that wait for it. The others of that kind fare as it does.
func (v *Reader) Nested(ctx context.Context) ([]limit.Turn, error) {
	return v.turns(ctx, `WHERE seq IN (
		SELECT min(seq) FROM turn_rows INDEXED BY nested_turns WHERE stage = 'waiting' AND above IS NOT NULL
		GROUP BY target, recursive, above, key LIMIT +?) ORDER BY seq`, maxWaiters)
}

// Queue returns the front of a function's queue, with its lanes.
func (v *Reader) Queue(ctx context.Context, target string, limits function.Limits, now time.Time) (q limit.Queue, err error) {
	if q, err = v.Lanes(ctx, target, limits, now); err != nil {
		return q, err
	}
	q.Recursive, err = v.turns(ctx, `WHERE seq IN (
		SELECT min(seq) FROM turn_rows INDEXED BY nested_turns WHERE target = ? AND recursive = 1 AND stage = 'waiting' AND above IS NOT NULL
		GROUP BY above, key LIMIT +?) ORDER BY seq`, target, maxWaiters)
	if err != nil {
		return q, err
	}
	if !q.Overall.Full() {
		if q.Lines, err = v.lines(ctx, target, limits, now); err != nil {
			return q, err
		}
	}
	for _, turns := range append([][]limit.Turn{q.Recursive}, q.Lines...) {
		for _, turn := range turns {
			if err := v.AddLane(ctx, q, turn, limits, now); err != nil {
				return q, err
			}
		}
	}
	return q, nil
}

// lines leaves out the keys that are sure to be full, so that any number of those cannot hide one that is not.
func (v *Reader) lines(ctx context.Context, target string, limits function.Limits, now time.Time) (lines [][]limit.Turn, _ error) {
	overall, byKey := limits.Bounds()
	keys, err := engine.Column[string](ctx, v.Searches, `
		SELECT key FROM turn_lines l WHERE target = ?1
		AND (?2 = 0 OR ?2 > (SELECT count(*) FROM turn_rows INDEXED BY held_turns WHERE target = ?1 AND key = l.key AND recursive = 0 AND `+holdsPlace+`))
		AND (?3 = 0 OR ?3 > (SELECT count(*) FROM turn_rows WHERE target = ?1 AND key = l.key AND started > ?4))
		ORDER BY served LIMIT +?5`, target, byKey.Concurrency, byKey.Rate, now.Add(-byKey.Per).UnixMicro(), batch)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		line, err := v.turns(ctx, `INDEXED BY waiting_turns WHERE target = ? AND key = ? AND stage = 'waiting' ORDER BY seq LIMIT +?`,
			target, key, tightest(batch/len(keys), overall.Concurrency, byKey.Concurrency))
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// tightest returns the least of the bounds, where a zero stands for none.
func tightest(least int, bounds ...int) int {
	for _, bound := range bounds {
		if bound > 0 {
			least = min(least, bound)
		}
	}
	return least
}

// Lanes returns a queue that has only the lane of the whole function.
func (v *Reader) Lanes(ctx context.Context, target string, limits function.Limits, now time.Time) (limit.Queue, error) {
	overall, _ := limits.Bounds()
	lane, err := v.lane(ctx, overall, now, `target = ?`, target)
	return limit.Queue{Overall: lane, ByKey: map[string]*limit.Lane{}}, err
}

// AddLane gives a queue the lane of a turn's key.
func (v *Reader) AddLane(ctx context.Context, q limit.Queue, turn limit.Turn, limits function.Limits, now time.Time) (err error) {
	if q.ByKey[turn.Key] == nil {
		_, byKey := limits.Bounds()
		q.ByKey[turn.Key], err = v.lane(ctx, byKey, now, `target = ? AND key = ?`, turn.Target, turn.Key)
	}
	return err
}

func (v *Reader) lane(ctx context.Context, bound function.Bound, now time.Time, condition string, args ...any) (_ *limit.Lane, err error) {
	var (
		holders []limit.Turn
		starts  int
	)
	if bound.Concurrency > 0 {
		if holders, err = v.turns(ctx, `INDEXED BY held_turns WHERE `+condition+` AND `+holdsPlace, args...); err != nil {
			return nil, err
		}
	}
	if bound.Rate > 0 {
		_, err = engine.One(ctx, v.Lookups, `SELECT count(*) FROM turn_rows WHERE `+condition+` AND started > ?`,
			append(args, now.Add(-bound.Per).UnixMicro()), &starts)
	}
	return limit.NewLane(bound, holders, starts), err
}

func (v *Reader) turns(ctx context.Context, clauses string, args ...any) (turns []limit.Turn, _ error) {
	err := engine.Each(ctx, v.Lookups, selectTurns+clauses, args, func(rows *sql.Rows) error {
		var t limit.Turn
		err := rows.Scan(&t.CallID, &t.Revision, &t.Target, &t.Key, &t.Origin, engine.JSON(&t.Above))
		turns = append(turns, t)
		return err
	})
	return turns, err
}
