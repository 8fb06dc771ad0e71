package budgets

import (
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/projections/engine"
)

// budgetsView lists budgets, accounts and charges. The log decides.
//
// A charge is due when it may no longer agree with its spender. A request for tokens is due until its approval is
// open, and then at its deadline or once it is stale. A call's wait is over when its request is no longer listed.
var budgetsView = engine.View{
	Name:    "budgets",
	Version: 2,
	Schema: `
CREATE TABLE budget_rows (name TEXT PRIMARY KEY, unit TEXT NOT NULL, state TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE account_rows (id TEXT PRIMARY KEY, state TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE charge_rows (
	spender TEXT NOT NULL,
	kind    TEXT NOT NULL,
	account TEXT NOT NULL,
	round   INTEGER NOT NULL,
	amount  TEXT NOT NULL,
	charged INTEGER NOT NULL,
	final   TEXT,
	due     INTEGER,
	PRIMARY KEY (spender, kind, account, round, amount)
) STRICT, WITHOUT ROWID;
CREATE INDEX charges_by_due ON charge_rows (due) WHERE due IS NOT NULL;

CREATE TABLE recounts (action TEXT PRIMARY KEY, due INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX due_recounts ON recounts (action) WHERE due;

CREATE TABLE token_requests (
	approval TEXT PRIMARY KEY,
	account  TEXT NOT NULL,
	budget   TEXT NOT NULL,
	call     TEXT,
	deadline INTEGER NOT NULL,
	opened   INTEGER NOT NULL DEFAULT 0,
	stale    INTEGER NOT NULL DEFAULT 0,
	due      INTEGER AS (iif(opened AND NOT stale, deadline, 0))
) STRICT, WITHOUT ROWID;
CREATE INDEX token_requests_by_due ON token_requests (due);
CREATE INDEX token_requests_by_call ON token_requests (call);

CREATE TABLE budget_waits (call TEXT NOT NULL, approval TEXT NOT NULL, over INTEGER NOT NULL, PRIMARY KEY (call, approval)) STRICT, WITHOUT ROWID;
CREATE INDEX budget_waits_by_approval ON budget_waits (approval);
CREATE INDEX ended_budget_waits ON budget_waits (call) WHERE over;`,
	Fold: engine.EachRow(func(tx *engine.Tx, r *engine.Row) error {
		for _, fold := range []func(*engine.Tx, *engine.Row) error{foldBudget, foldCharge, foldRecount, foldRequest, foldWait} {
			if err := fold(tx, r); err != nil {
				return err
			}
		}
		return nil
	}),
}

func foldBudget(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case budget.Set:
		return tx.Exec(`REPLACE INTO budget_rows VALUES (?, ?, ?)`, fact.Name, fact.Unit(), engine.JSON(fact.Plan))
	case budget.Removed:
		return tx.Exec(`DELETE FROM budget_rows WHERE name = ?`, fact.Name)
	case interface{ State() budget.Ledger }:
		return tx.Exec(`REPLACE INTO account_rows VALUES (?, ?)`, r.Subject, engine.JSON(fact.State()))
	default:
		return nil
	}
}
