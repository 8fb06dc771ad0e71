// Warehouse answers questions from PostgreSQL or Snowflake without changing anything, and delivers a table's new rows.
// Its manual is docs/warehouse.md.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/parley/parley/sdk/go/agent"
)

const (
	startTimeout = 2 * time.Minute
	// claimTTL is short, since no other poll can start while a dead process's claim on one lasts.
	claimTTL = 5 * time.Second
)

func main() {
	a, err := newAgent()
	if err != nil {
		fmt.Fprintln(os.Stderr, "warehouse:", err)
		os.Exit(1)
	}
	a.Main()
}

// newAgent checks the settings and the role first, so that an agent which would be unsafe or useless never registers.
func newAgent() (*agent.Agent, error) {
	s, err := readSettings(os.Getenv)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	db := &checkedDB{DB: s.db, interval: time.Minute}
	if err := db.check(ctx); err != nil {
		return nil, err
	}
	s.db = db
	w := newWarehouse(s)

	a := agent.New("warehouse", "warehouse")
	a.ClaimTTL = claimTTL
	agent.Skill(a, "query_readonly", withTrust(s.trust, w.queryReadonly),
		agent.Describe("Runs one read-only SQL query on "+db.Info().Engine+". A costly one waits for a person."))
	agent.Skill(a, "describe_table", withTrust(s.trust, w.describeTable),
		agent.Describe("Lists the columns of a table or a view."))
	agent.Skill(a, "search_columns", withTrust(s.trust, w.searchColumns),
		agent.Describe("Finds columns by a part of their name, their table's name or their comment."))
	agent.Reasoner(a, "semantic_ask", withTrust(s.trust, w.semanticAsk),
		agent.Describe("Answers a question in plain words with rows and their SQL, or with NEEDS_REVIEW when it is unsure."))
	agent.Reasoner(a, "explain_result", withTrust(s.trust, w.explainResult),
		agent.Describe("Runs a query, and says in plain words what its result shows."))
	agent.Reasoner(a, "investigate_metric_change", withTrust(s.trust, w.investigateMetricChange),
		agent.Describe("Finds the segments in which a metric changed between two periods, or answers NEEDS_REVIEW when it is unsure."))
	if s.poll.table == "" {
		return a, nil
	}
	feed, err := db.Feed(ctx, s.poll.table, s.poll.condition)
	if err != nil {
		return nil, fmt.Errorf("WAREHOUSE_POLL_TABLE: %w", err)
	}
	poller{pollSettings: s.poll, feed: feed, database: db.Info().Database, trust: s.trust}.declare(a)
	return a, nil
}
