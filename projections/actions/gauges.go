package actions

import (
	"context"
	"time"

	"github.com/parley/parley/projections/engine"
)

// Doubts counts the actions that are in doubt.
func (v *Reader) Doubts(ctx context.Context) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `SELECT '', count(*) FROM action_rows WHERE status = 'in_doubt'`)
}

// Pending counts the approvals that wait for a person.
func (v *ApprovalReader) Pending(ctx context.Context) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `SELECT '', count(*) FROM approval_rows WHERE status = 'pending'`)
}

// PendingAge gives the seconds that the oldest of them has waited.
func (v *ApprovalReader) PendingAge(ctx context.Context, now time.Time) (map[string]float64, error) {
	return engine.Tally(ctx, v.Searches, `
		SELECT '', coalesce((SELECT max(0, ? - recorded) FROM event_rows WHERE seq = (SELECT min(seq) FROM approval_rows WHERE status = 'pending')), 0) / 1e6`,
		now.UnixMicro())
}
