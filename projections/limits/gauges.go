package limits

import (
	"context"

	"github.com/parley/parley/projections/engine"
)

// WaitingTurns counts the calls in line, for the functions that have the most.
func (v *Reader) WaitingTurns(ctx context.Context, limit int) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `SELECT target, count(*) FROM turn_rows WHERE stage = 'waiting' GROUP BY 1 ORDER BY 2 DESC LIMIT +?`, limit)
}
