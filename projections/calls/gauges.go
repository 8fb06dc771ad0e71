package calls

import (
	"context"
	"time"

	"github.com/parley/parley/projections/engine"
)

// OpenCalls counts those that are on offer, running, or waiting for each reason. It leaves out those that are not due yet.
func (v *Reader) OpenCalls(ctx context.Context) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `
		SELECT 'offered', count(*) FROM call_rows INDEXED BY offers WHERE offer IS NOT NULL
		UNION ALL SELECT 'running', count(*) FROM call_rows INDEXED BY running_calls WHERE phase = 'running' AND reason = ''
		UNION ALL SELECT value, (SELECT count(*) FROM call_rows WHERE reason = value AND reason != '')
		FROM json_each('["approval", "question", "in_doubt", "diverged", "restored"]')`)
}

// OfferAges gives, for the agents whose offers have waited longest, the seconds that the oldest has.
func (v *Reader) OfferAges(ctx context.Context, now time.Time, limit int) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `
		SELECT agent, max(0, ?1 - min(offered)) / 1e6
		FROM call_rows INDEXED BY offers WHERE offer IS NOT NULL GROUP BY 1 ORDER BY 2 DESC LIMIT +?2`, now.UnixMicro(), limit)
}
