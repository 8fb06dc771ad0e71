package deliveries

import (
	"context"

	"github.com/parley/parley/projections/engine"
)

// Parked counts the dead letters.
func (v *Reader) Parked(ctx context.Context) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `SELECT '', count(*) FROM undelivered WHERE status = 'parked'`)
}
