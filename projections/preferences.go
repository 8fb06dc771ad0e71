package projections

import (
	"context"
	"time"

	"github.com/parley/parley/domain/preference"
)

// preferencesView holds the open queries, and what each agent last told each asker.
var preferencesView = view{
	name:    "preferences",
	version: 1,
	schema: `
CREATE TABLE open_queries (
	id  TEXT PRIMARY KEY,
	due INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX open_queries_by_due ON open_queries (due);

CREATE TABLE known_profiles (
	asker   TEXT NOT NULL,
	target  TEXT NOT NULL,
	profile TEXT NOT NULL,
	PRIMARY KEY (asker, target)
) STRICT, WITHOUT ROWID;`,
	fold: foldPreference,
}

func foldPreference(tx *transaction, r *row) error {
	const closeQuery = `DELETE FROM open_queries WHERE id = ?`
	switch fact := r.Fact.(type) {
	case preference.Queried:
		return tx.exec(`INSERT INTO open_queries VALUES (?, ?)`, fact.CorrelationID, fact.ExpiresAt.UnixMicro())
	case preference.Expired:
		return tx.exec(closeQuery, fact.CorrelationID)
	case preference.Answered:
		if err := tx.exec(closeQuery, fact.CorrelationID); err != nil {
			return err
		}
		return tx.exec(`REPLACE INTO known_profiles VALUES (?, ?, ?)`, fact.Asker, fact.Target, asJSON{fact.Profile})
	default:
		return nil
	}
}

// KnownProfile returns the target's last answer to the asker, or else the default profile.
func (v *Views) KnownProfile(ctx context.Context, asker, target string) (preference.Profile, error) {
	profile := preference.Default()
	_, err := one(ctx, v.lookups, `SELECT profile FROM known_profiles WHERE asker = ? AND target = ?`, []any{asker, target}, asJSON{&profile})
	return profile, err
}

// OverdueQueries returns the correlation ids of open queries whose time is up.
func (v *Views) OverdueQueries(ctx context.Context, now time.Time, limit int) ([]string, error) {
	return column[string](ctx, v.lookups, `SELECT id FROM open_queries WHERE due <= ? ORDER BY due LIMIT +?`, now.UnixMicro(), limit)
}
