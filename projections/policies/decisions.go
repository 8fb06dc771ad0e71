package policies

import (
	"context"
	"iter"
	"time"

	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/projections/engine"
)

// decisionsView counts decisions, and has what a list selects them by. The decisions themselves are in the view of events.
var decisionsView = engine.View{
	Name:    "decisions",
	Version: 2,
	Schema: `
CREATE TABLE decision_rows (seq INTEGER PRIMARY KEY, agent TEXT NOT NULL, decision TEXT NOT NULL) STRICT;

CREATE TABLE decision_counts (
	hour     INTEGER NOT NULL,
	decision TEXT NOT NULL,
	trust    TEXT NOT NULL,
	count    INTEGER NOT NULL,
	PRIMARY KEY (hour, decision, trust)
) STRICT, WITHOUT ROWID;`,
	Fold: foldDecisions,
}

type decisionClass struct {
	hour     int64
	decision guard.Outcome
	trust    trust.Level
}

func foldDecisions(tx *engine.Tx, rows iter.Seq[*engine.Row]) error {
	counts := map[decisionClass]int64{}
	for r := range rows {
		fact, ok := r.Fact.(guard.Decided)
		if !ok {
			continue
		}
		counts[decisionClass{r.Recorded.Truncate(time.Hour).UnixMicro(), fact.Decision, fact.Trust}]++
		if err := tx.Exec(`INSERT INTO decision_rows VALUES (?, ?, ?)`, r.Seq, fact.AgentID, string(fact.Decision)); err != nil {
			return err
		}
	}
	for class, count := range counts {
		err := tx.Exec(`INSERT INTO decision_counts VALUES (?, ?, ?, ?4) ON CONFLICT DO UPDATE SET count = count + ?4`,
			class.hour, string(class.decision), string(class.trust), count)
		if err != nil {
			return err
		}
	}
	return nil
}

// DecisionFilter selects decisions. Its zero value selects all.
type DecisionFilter struct {
	Agent   string
	Outcome guard.Outcome
}

// Decisions returns the events of decisions, newest first, from before a seq.
func (v *Reader) Decisions(ctx context.Context, f DecisionFilter, before int64, limit int) (engine.Part[engine.Entry], error) {
	return engine.Entries(ctx, v.Searches, limit, `
		SELECT seq, stream, revision, parley_body(body) FROM decision_rows CROSS JOIN event_rows USING (seq)
		WHERE seq < ?1 AND ?2 IN ('', agent) AND ?3 IN ('', decision) ORDER BY seq DESC`, before, f.Agent, string(f.Outcome))
}
