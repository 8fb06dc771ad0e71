package notices

import (
	"context"

	"github.com/parley/parley/projections/engine"
)

// Failing counts, by channel, the notices that have failed and are being tried again. Those of calls have no channel.
func (v *Reader) Failing(ctx context.Context) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `
		SELECT name, sum(failing) FROM (
			SELECT name, 0 AS failing FROM channels UNION ALL SELECT '', 0 UNION ALL SELECT channel, 1 FROM outbox WHERE due IS NOT NULL AND attempt > 1
		) GROUP BY 1`)
}
