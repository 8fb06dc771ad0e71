package preferences

import (
	"context"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/preference"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/projections/engine"
)

// preferencesView holds the open queries, and what each agent last told each asker.
var preferencesView = engine.View{
	Name:    "preferences",
	Version: 3,
	Schema: `
CREATE TABLE open_queries (
	id  TEXT PRIMARY KEY,
	due INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX open_queries_by_due ON open_queries (due);

CREATE TABLE known_profiles (
	asker   TEXT NOT NULL,
	target  TEXT NOT NULL,
	profile TEXT NOT NULL,
	trust   TEXT NOT NULL,
	seq     INTEGER NOT NULL,
	PRIMARY KEY (asker, target)
) STRICT, WITHOUT ROWID;`,
	Fold:   engine.EachRow(foldPreference),
	Copies: engine.Copies{From: []event.Category{preference.Streams}, Tables: []string{"known_profiles"}, Mend: mendPreference},
}

func mendPreference(tx *engine.Tx, r engine.Erased) error {
	fact, _ := r.Fact.(preference.Answered)
	return tx.Exec(`DELETE FROM known_profiles WHERE asker = ? AND target = ? AND seq = ?`, fact.Asker, fact.Target, r.Seq)
}

func foldPreference(tx *engine.Tx, r *engine.Row) error {
	const closeQuery = `DELETE FROM open_queries WHERE id = ?`
	switch fact := r.Fact.(type) {
	case preference.Queried:
		return tx.Exec(`INSERT INTO open_queries VALUES (?, ?)`, fact.CorrelationID, fact.ExpiresAt.UnixMicro())
	case preference.Expired:
		tx.Wake(EndOf(fact.CorrelationID))
		return tx.Exec(closeQuery, fact.CorrelationID)
	case preference.Answered:
		tx.Wake(EndOf(fact.CorrelationID))
		if err := tx.Exec(closeQuery, fact.CorrelationID); err != nil {
			return err
		}
		if r.Erased {
			return tx.Exec(`DELETE FROM known_profiles WHERE asker = ? AND target = ?`, fact.Asker, fact.Target)
		}
		return tx.Exec(`REPLACE INTO known_profiles VALUES (?, ?, ?, ?, ?)`, fact.Asker, fact.Target, engine.JSON(fact.Profile), string(r.Trust), r.Seq)
	default:
		return nil
	}
}

// KnownProfile returns the target's last answer to the asker and its trust, or else the default profile.
func (v *Reader) KnownProfile(ctx context.Context, asker, target string) (profile preference.Profile, level trust.Level, err error) {
	profile = preference.Default()
	_, err = engine.One(ctx, v.Lookups, `SELECT profile, trust FROM known_profiles WHERE asker = ? AND target = ?`, []any{asker, target},
		engine.JSON(&profile), &level)
	return profile, level, err
}

// OverdueQueries returns the correlation ids of open queries whose time is up.
func (v *Reader) OverdueQueries(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `SELECT id FROM open_queries WHERE due <= ? ORDER BY due LIMIT +?`, now.UnixMicro(), limit)
}
