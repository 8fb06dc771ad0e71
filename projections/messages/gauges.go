package messages

import (
	"context"
	"time"

	"github.com/parley/parley/projections/engine"
)

// MailAges gives, for the inboxes whose mail has waited longest, the seconds that the oldest has.
// It leaves out an agent that has never acked, since one that only serves calls keeps its mail, and those that RabbitMQ feeds.
func (v *Reader) MailAges(ctx context.Context, now time.Time, limit int) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `
		SELECT agent, max(0, ?1 - min(recorded)) / 1e6 FROM (
			SELECT a.agent, (
				SELECT recorded FROM event_rows e INDEXED BY events_by_address
				WHERE address = s.address AND `+isMail+` AND e.seq > max(s.since, a.seq) AND e.seq < s.until AND (expires IS NULL OR expires > ?1)
				  AND NOT EXISTS (SELECT 1 FROM set_aside WHERE agent = a.agent AND aside = e.seq)
				ORDER BY e.seq LIMIT 1) AS recorded
			FROM acks a JOIN transports t USING (agent) JOIN subscriptions s ON s.agent = a.agent AND s.until > a.seq
			WHERE t.transport NOT IN ('amqp', 'push')
		) GROUP BY 1 HAVING min(recorded) IS NOT NULL ORDER BY 2 DESC LIMIT +?2`, now.UnixMicro(), limit)
}
