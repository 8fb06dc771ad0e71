// Package erasures lists erasures, legal holds and retention, and says what an event is a part of.
package erasures

import (
	"context"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
)

// Changes has news when an erasure moves on, and when the mesh becomes erasable.
const Changes signal.Topic = "erasures"

// Views are this feature's. A hold stays in its table once it is released.
var Views = []engine.View{{
	Name:    "erasures",
	Version: 1,
	Schema: `
CREATE TABLE erasure_rows (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, state TEXT NOT NULL) STRICT;

CREATE TABLE legal_hold_rows (
	seq            INTEGER PRIMARY KEY,
	name           TEXT NOT NULL,
	state          TEXT NOT NULL,
	released       INTEGER,
	released_by    TEXT,
	release_reason TEXT
) STRICT;

CREATE TABLE retention_rows (kind TEXT PRIMARY KEY, age TEXT NOT NULL, actor TEXT NOT NULL, recorded INTEGER NOT NULL) STRICT, WITHOUT ROWID;`,
	Fold: engine.EachRow(fold),
}}

func fold(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case erasure.Enabled:
		tx.Wake(Changes)
		return nil
	case erasure.Requested, erasure.Confirmed, erasure.Advanced, erasure.Destroyed, erasure.Stalled, erasure.Completed:
		return foldErasure(tx, r)
	case erasure.HoldPlaced:
		hold := erasure.LegalHold{HoldPlaced: fact, PlacedBy: r.Actor, PlacedAt: r.Recorded}
		return tx.Exec(`INSERT INTO legal_hold_rows (seq, name, state) VALUES (?, ?, ?)`, r.Seq, fact.Name, engine.JSON(hold))
	case erasure.HoldReleased:
		return tx.Exec(`UPDATE legal_hold_rows SET released = ?, released_by = ?, release_reason = ? WHERE name = ? AND released IS NULL`,
			r.Recorded.UnixMicro(), string(r.Actor), fact.Reason, fact.Name)
	case erasure.RuleSet:
		return tx.Exec(`REPLACE INTO retention_rows VALUES (?, ?, ?, ?)`, string(fact.Kind), string(fact.Age), string(r.Actor), r.Recorded.UnixMicro())
	case erasure.RetentionRemoved:
		return tx.Exec(`DELETE FROM retention_rows WHERE kind = ?`, string(fact.Kind))
	default:
		return nil
	}
}

func foldErasure(tx *engine.Tx, r *engine.Row) error {
	var state erasure.Erasure
	if _, err := tx.One(`SELECT state FROM erasure_rows WHERE id = ?`, []any{r.Subject}, engine.JSON(&state)); err != nil {
		return err
	}
	tx.Wake(Changes)
	return tx.Exec(`INSERT INTO erasure_rows VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET state = ?3`,
		r.Seq, r.Subject, engine.JSON(state.Evolve(r.Event)))
}

// Reader answers queries from the view.
type Reader struct {
	*engine.Reader
	// Cases waits for the views that CaseOf reads too.
	Cases *engine.Reader
}

// Open returns a reader.
func Open(db *engine.DB) *Reader {
	return &Reader{db.Reader("erasures"), db.Reader("calls", "actions", "approvals", "hooks", "delayed_messages", "preferences", "notices")}
}

// Erasures lists them, newest first.
func (v *Reader) Erasures(ctx context.Context, after string, limit int) (engine.Part[erasure.Erasure], error) {
	return engine.Newest[erasure.Erasure](ctx, v.Reader, "erasure_rows", after, limit, `true`)
}

// Erasure returns one.
func (v *Reader) Erasure(ctx context.Context, id string) (x erasure.Erasure, found bool, err error) {
	found, err = engine.One(ctx, v.Lookups, `SELECT state FROM erasure_rows WHERE id = ?`, []any{id}, engine.JSON(&x))
	return x, found, err
}
