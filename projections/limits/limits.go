// Package limits keeps who waits for a function's limits, and who has a place under them.
package limits

import (
	"math"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/limit"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
)

// Changes has news when a call gets in line, or gives up a place.
const Changes signal.Topic = "limits"

// notYet is the start of an attempt that is admitted and unclaimed. It lies in every period, since the attempt may start in any.
const notYet = math.MaxInt64

// Views are this feature's.
//
// A turn goes through the stages waiting, admitted, offered and over, and is then kept while it counts against a rate.
// A line is the waiting turns of one key, and served is the seq at which that key last had a turn or joined.
// changed is the seq of the last event that may have given one of a function's calls its turn.
var Views = []engine.View{{
	Name:    "limits",
	Version: 1,
	Schema: `
CREATE TABLE turn_rows (
	seq       INTEGER PRIMARY KEY,
	call      TEXT NOT NULL,
	revision  INTEGER NOT NULL,
	agent     TEXT NOT NULL,
	target    TEXT NOT NULL,
	key_path  TEXT NOT NULL,
	key       TEXT NOT NULL,
	origin    TEXT NOT NULL,
	above     TEXT,
	recursive INTEGER NOT NULL,
	stage     TEXT NOT NULL,
	queued    INTEGER NOT NULL,
	started   INTEGER
) STRICT;
CREATE INDEX open_turns ON turn_rows (call) WHERE stage != 'over';
CREATE INDEX waiting_turns ON turn_rows (target, key) WHERE stage = 'waiting';
CREATE INDEX turns_by_key_path ON turn_rows (target, key_path) WHERE stage = 'waiting';
CREATE INDEX nested_turns ON turn_rows (target, recursive, above, key) WHERE stage = 'waiting' AND above IS NOT NULL;
CREATE INDEX admitted_turns ON turn_rows (seq) WHERE stage = 'admitted';
CREATE INDEX held_turns ON turn_rows (target, key, recursive) WHERE stage IN ('admitted', 'offered');
CREATE INDEX turns_by_start ON turn_rows (target, started) WHERE started IS NOT NULL;
CREATE INDEX turns_by_key_and_start ON turn_rows (target, key, started) WHERE started IS NOT NULL;

CREATE TABLE turn_lines (
	target TEXT NOT NULL,
	key    TEXT NOT NULL,
	served INTEGER NOT NULL,
	PRIMARY KEY (target, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX lines_by_service ON turn_lines (target, served);

CREATE TABLE turn_targets (target TEXT PRIMARY KEY, changed INTEGER NOT NULL) STRICT, WITHOUT ROWID;`,
	Fold:   engine.EachRow(foldTurn),
	Copies: engine.Copies{From: []event.Category{call.Streams}, Tables: []string{"turn_rows", "turn_lines"}, Mend: mendTurn},
}}

func mendTurn(tx *engine.Tx, r engine.Erased) error {
	fact, _ := r.Fact.(call.Enqueued)
	return tx.Exec(`UPDATE turn_rows SET key = ? WHERE seq = ?`, fact.Key, r.Seq)
}

func foldTurn(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case call.Enqueued:
		return enqueue(tx, r, fact)
	case limit.Admitted:
		return admit(tx, r, fact)
	case call.Requested:
		return offer(tx, r, fact)
	case call.Claimed:
		if fact.Limited {
			return start(tx, r)
		}
	case call.Resumed:
		if !fact.RetryAt.IsZero() {
			return endTurn(tx, r)
		}
	case call.Interrupted, call.End:
		return endTurn(tx, r)
	}
	return nil
}

func enqueue(tx *engine.Tx, r *engine.Row, fact call.Enqueued) error {
	if err := endTurn(tx, r); err != nil {
		return err
	}
	target := fact.AgentID + "." + fact.Function
	if err := noteChange(tx, r, target); err != nil {
		return err
	}
	var above any
	if len(fact.Above) > 0 {
		above = engine.JSON(fact.Above)
	}
	err := tx.Exec(`INSERT INTO turn_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'waiting', ?, NULL)`,
		r.Seq, fact.CallID, r.Revision, fact.AgentID, target, fact.KeyPath, fact.Key, fact.Origin, above, fact.Recursive, r.Recorded.UnixMicro())
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT OR IGNORE INTO turn_lines VALUES (?, ?, ?)`, target, fact.Key, r.Seq)
}

func admit(tx *engine.Tx, r *engine.Row, fact limit.Admitted) error {
	if err := noteChange(tx, r, fact.Target); err != nil {
		return err
	}
	for _, ticket := range fact.Calls {
		turn, err := openTurn(tx, ticket.CallID)
		if err != nil {
			return err
		}
		// The call may have ended since it was chosen.
		if turn.stage != "waiting" || turn.revision != ticket.Revision {
			continue
		}
		if err := tx.Exec(`UPDATE turn_rows SET stage = 'admitted', started = ? WHERE seq = ?`, int64(notYet), turn.seq); err != nil {
			return err
		}
		if err := tx.Exec(`UPDATE turn_lines SET served = ? WHERE target = ? AND key = ?`, r.Seq, turn.target, turn.key); err != nil {
			return err
		}
		if err := dropLineIfEmpty(tx, turn); err != nil {
			return err
		}
	}
	return tx.Exec(`DELETE FROM turn_rows WHERE target = ? AND stage = 'over' AND started <= ?`, fact.Target, fact.Since.UnixMicro())
}

func offer(tx *engine.Tx, r *engine.Row, fact call.Requested) error {
	if fact.Attempt <= 1 && !fact.Limited {
		return nil
	}
	turn, err := openTurn(tx, fact.CallID)
	switch {
	case err != nil || turn.stage == "":
		return err
	case turn.agent != fact.AgentID:
		// Another holder of the capability has the call now, and its function has no limits.
		return endTurn(tx, r)
	default:
		return tx.Exec(`UPDATE turn_rows SET stage = 'offered' WHERE seq = ?`, turn.seq)
	}
}

func start(tx *engine.Tx, r *engine.Row) error {
	turn, err := openTurn(tx, r.Subject)
	if err != nil || turn.stage == "" {
		return err
	}
	if err := noteChange(tx, r, turn.target); err != nil {
		return err
	}
	return tx.Exec(`UPDATE turn_rows SET started = min(started, ?) WHERE seq = ?`, r.Recorded.UnixMicro(), turn.seq)
}

func noteChange(tx *engine.Tx, r *engine.Row, target string) error {
	tx.Wake(Changes)
	return tx.Exec(`REPLACE INTO turn_targets VALUES (?, ?)`, target, r.Seq)
}

func endTurn(tx *engine.Tx, r *engine.Row) error {
	turn, err := openTurn(tx, r.Subject)
	if err != nil || turn.stage == "" {
		return err
	}
	if err := noteChange(tx, r, turn.target); err != nil {
		return err
	}
	if turn.stage != "waiting" {
		return tx.Exec(`UPDATE turn_rows SET stage = 'over', started = min(started, ?) WHERE seq = ?`, r.Recorded.UnixMicro(), turn.seq)
	}
	if err := tx.Exec(`DELETE FROM turn_rows WHERE seq = ?`, turn.seq); err != nil {
		return err
	}
	return dropLineIfEmpty(tx, turn)
}

type turnRow struct {
	seq, revision             int64
	agent, target, key, stage string
}

// openTurn returns the zero row for a call that has no turn.
func openTurn(tx *engine.Tx, callID string) (t turnRow, _ error) {
	_, err := tx.One(`SELECT seq, revision, agent, target, key, stage FROM turn_rows WHERE call = ? AND stage != 'over'`,
		[]any{callID}, &t.seq, &t.revision, &t.agent, &t.target, &t.key, &t.stage)
	return t, err
}

func dropLineIfEmpty(tx *engine.Tx, turn turnRow) error {
	return tx.Exec(`
		DELETE FROM turn_lines WHERE target = ?1 AND key = ?2
		AND NOT EXISTS (SELECT 1 FROM turn_rows WHERE target = ?1 AND key = ?2 AND stage = 'waiting')`, turn.target, turn.key)
}

// SQL is what analysts see of this feature.
var SQL = public.Views{{
	Name: "turns", Description: "Calls that wait for their function's limits, or have a place under them",
	From: "turn_rows WHERE stage != 'over'",
	Columns: []public.Column{
		public.Text("call_id", "call"),
		public.Text("target", "target").Is("agent.function"),
		public.Text("key", "nullif(key, '')").Private().Is("A digest of the value that it is limited by"),
		public.Boolean("has_place", "stage != 'waiting'"),
		public.Instant("queued_at", "queued"),
	},
}}
