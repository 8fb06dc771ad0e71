package budgets

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/projections/engine"
)

// foldRecount lists the actions that have happened against a person's word. Each success from then on makes one due.
func foldRecount(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case action.Succeeded:
		if fact.Contradicts {
			return tx.Exec(`REPLACE INTO recounts VALUES (?, TRUE)`, r.Subject)
		}
		return tx.Exec(`UPDATE recounts SET due = TRUE WHERE action = ?`, r.Subject)
	case budget.Billed:
		if fact.Recount {
			return tx.Exec(`UPDATE recounts SET due = FALSE WHERE action = ?`, fact.SpenderID)
		}
	}
	return nil
}

// DueRecounts returns some of the actions that have yet to be charged for a late success.
func (v *Reader) DueRecounts(ctx context.Context, _ time.Time, limit int) ([]string, error) {
	due, err := engine.ReadPart(ctx, v.Lookups, limit, `SELECT action FROM recounts WHERE due ORDER BY action`, nil,
		func(rows *sql.Rows, id *string) (int, error) { return 0, rows.Scan(id) })
	return due.Items, err
}
