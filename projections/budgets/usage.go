package budgets

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/projections/engine"
)

// usageView has a row for each exchange. Its tokens are null until they are reported.
var usageView = engine.View{
	Name:    "usage",
	Version: 1,
	Schema: `
CREATE TABLE exchange_rows (
	seq      INTEGER PRIMARY KEY,
	id       TEXT NOT NULL UNIQUE,
	agent    TEXT NOT NULL,
	call     TEXT,
	tree     TEXT,
	attempt  INTEGER,
	model    TEXT NOT NULL,
	reserved INTEGER NOT NULL,
	input    INTEGER,
	output   INTEGER,
	begun    INTEGER NOT NULL,
	reported INTEGER
) STRICT;
CREATE INDEX exchanges_by_tree ON exchange_rows (tree) WHERE tree IS NOT NULL;
CREATE INDEX exchanges_by_time ON exchange_rows (begun);`,
	Fold: engine.EachRow(foldExchange),
}

func foldExchange(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case exchange.Begun:
		return tx.Exec(`INSERT INTO exchange_rows VALUES (?, ?, ?, nullif(?, ''), nullif(?, ''), nullif(?, 0), ?, ?, NULL, NULL, ?, NULL)`,
			r.Seq, fact.ExchangeID, fact.AgentID, fact.CallID, call.RootOf(fact.CallID), fact.Attempt, fact.Model, fact.Reserved, r.Recorded.UnixMicro())
	case exchange.Reported:
		return tx.Exec(`UPDATE exchange_rows SET model = ?, input = ?, output = ?, reported = ? WHERE id = ?`,
			fact.Model, fact.InputTokens, fact.OutputTokens, r.Recorded.UnixMicro(), fact.ExchangeID)
	default:
		return nil
	}
}

// countedTokens is what a budget counts of an exchange.
const countedTokens = `coalesce(input + output, reserved)`

// UsageFilter selects exchanges, and says how to group them.
type UsageFilter struct {
	By    string    `query:"by" enum:"agent,model,call,tree" doc:"By default agent. Exchanges outside any call are in no call and no tree."`
	Agent string    `query:"agent"`
	Tree  string    `query:"tree" doc:"Only those in the tree of this call."`
	Since time.Time `query:"since" doc:"Only those that began at this time or later."`
}

// UsageTotal adds up the exchanges of one agent, model, call or tree.
type UsageTotal struct {
	Key          string `json:"key" doc:"The agent, the model, the call, or the root of the tree."`
	Exchanges    int64  `json:"exchanges"`
	Unreported   int64  `json:"unreported" doc:"How many of them have not reported their usage."`
	InputTokens  int64  `json:"input_tokens"`
	OutputTokens int64  `json:"output_tokens"`
	Tokens       int64  `json:"tokens" doc:"Input and output, and what the unreported ones reserved."`
}

// Totals returns them in order of key.
func (v *UsageReader) Totals(ctx context.Context, f UsageFilter, after string, limit int) (engine.Part[UsageTotal], error) {
	key := cmp.Or(map[string]string{"model": "model", "call": "call", "tree": "tree"}[f.By], "agent")
	condition, args := key+` > ? AND ? IN ('', agent) AND begun >= ?`, []any{after, f.Agent, f.Since.UnixMicro()}
	if f.Tree != "" {
		condition += ` AND tree = ?`
		args = append(args, f.Tree)
	}
	return engine.ReadPart(ctx, v.Searches, limit, `
		SELECT `+key+`, count(*), count(*) - count(reported), coalesce(sum(input), 0), coalesce(sum(output), 0), sum(`+countedTokens+`)
		FROM exchange_rows WHERE `+condition+` GROUP BY 1 ORDER BY 1`, args,
		func(rows *sql.Rows, t *UsageTotal) (int, error) {
			return 0, rows.Scan(&t.Key, &t.Exchanges, &t.Unreported, &t.InputTokens, &t.OutputTokens, &t.Tokens)
		})
}
