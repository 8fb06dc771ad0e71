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

// Target is a function that calls are in line for, and the seq at which its queue last changed.
type Target struct {
	Name    string
	Changed int64
}

// Targets returns them all.
func (v *Reader) Targets(ctx context.Context) (targets []Target, _ error) {
	err := engine.Each(ctx, v.Lookups, `SELECT target, changed FROM turn_targets t WHERE EXISTS (SELECT 1 FROM turn_lines WHERE target = t.target)`, nil,
		func(rows *sql.Rows) error {
			var target Target
			err := rows.Scan(&target.Name, &target.Changed)
			targets = append(targets, target)
			return err
		})
	return targets, err
}

// NextRoom returns when the first start that counts against one of a function's rates stops counting, or the zero time.
func (v *Reader) NextRoom(ctx context.Context, target string, limits function.Limits, now time.Time) (next time.Time, _ error) {
	overall, byKey := limits.Bounds()
	for _, bound := range []function.Bound{overall, byKey} {
		if bound.Rate == 0 {
			continue
		}
		var started time.Time
		found, err := engine.One(ctx, v.Lookups, `SELECT started FROM turn_rows WHERE target = ? AND started > ? AND started < ? ORDER BY started LIMIT 1`,
			[]any{target, now.Add(-bound.Per).UnixMicro(), int64(notYet)}, (*engine.Micros)(&started))
		if err != nil {
			return next, err
		}
		if room := started.Add(bound.Per); found && (next.IsZero() || room.Before(next)) {
			next = room
		}
	}
	return next, nil
}

// KeyedOtherwise returns some of the waiting turns whose keys were not taken from that path.
func (v *Reader) KeyedOtherwise(ctx context.Context, target, path string) ([]limit.Turn, error) {
	const waiting = `SELECT seq FROM turn_rows INDEXED BY turns_by_key_path WHERE target = ?1 AND stage = 'waiting' AND key_path `
	return v.turns(ctx, `WHERE seq IN (`+waiting+`< ?2 UNION ALL `+waiting+`> ?2 LIMIT +?3) ORDER BY seq`, target, path, batch)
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
