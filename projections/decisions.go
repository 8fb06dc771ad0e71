package projections

import (
	"context"
	"time"

	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/receipt"
	"github.com/parley/parley/domain/trust"
)

// decisionsView only counts. The decisions themselves are in the view of events.
var decisionsView = view{
	name:    "decisions",
	version: 1,
	schema: `
CREATE TABLE decision_counts (
	hour     INTEGER NOT NULL,
	decision TEXT NOT NULL,
	trust    TEXT NOT NULL,
	count    INTEGER NOT NULL,
	PRIMARY KEY (hour, decision, trust)
) STRICT, WITHOUT ROWID;

CREATE TABLE receipt_counts (due INTEGER NOT NULL, sealed INTEGER NOT NULL) STRICT;
INSERT INTO receipt_counts VALUES (0, 0);`,
	fold:   foldDecision,
	finish: saveTally,
}

// tally is what one batch adds to the counts.
type tally struct {
	decisions   map[decisionClass]int64
	due, sealed int64
}

type decisionClass struct {
	hour     int64
	decision guard.Outcome
	trust    trust.Level
}

func foldDecision(tx *transaction, r *row) error {
	if receipt.Due(r.Fact) {
		tx.tally.due++
	}
	switch fact := r.Fact.(type) {
	case receipt.Receipt:
		tx.tally.sealed++
	case guard.Decided:
		if tx.tally.decisions == nil {
			tx.tally.decisions = map[decisionClass]int64{}
		}
		tx.tally.decisions[decisionClass{r.Recorded.Truncate(time.Hour).UnixMicro(), fact.Decision, fact.Trust}]++
	}
	return nil
}

func saveTally(tx *transaction) error {
	for class, count := range tx.tally.decisions {
		err := tx.exec(`INSERT INTO decision_counts VALUES (?, ?, ?, ?4) ON CONFLICT DO UPDATE SET count = count + ?4`,
			class.hour, string(class.decision), string(class.trust), count)
		if err != nil {
			return err
		}
	}
	if tx.tally.due+tx.tally.sealed == 0 {
		return nil
	}
	tx.wake(Receipts)
	return tx.exec(`UPDATE receipt_counts SET due = due + ?, sealed = sealed + ?`, tx.tally.due, tx.tally.sealed)
}

// ReceiptCounts returns how many events call for a receipt, and how many receipts there are.
func (v *Views) ReceiptCounts(ctx context.Context) (due, sealed int64, err error) {
	_, err = one(ctx, v.lookups, `SELECT due, sealed FROM receipt_counts`, nil, &due, &sealed)
	return due, sealed, err
}

// DecisionFilter selects decisions. Its zero value selects all.
type DecisionFilter struct {
	Agent   string
	Outcome guard.Outcome
}

// Decisions returns the events of decisions, newest first, from before a seq.
func (v *Views) Decisions(ctx context.Context, f DecisionFilter, before int64, limit int) (Part[Entry], error) {
	return entries(ctx, v.searches, limit, `
		SELECT seq, stream, revision, body FROM event_rows WHERE type = ?1 AND seq < ?2
		AND (?3 = '' OR CAST(body AS TEXT) ->> '$.data.agent_id' = ?3) AND (?4 = '' OR CAST(body AS TEXT) ->> '$.data.decision' = ?4)
		ORDER BY seq DESC`, guard.Decided{}.Header().Type, before, f.Agent, string(f.Outcome))
}
