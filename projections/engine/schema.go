package engine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3"
)

// view_objects says which view made each table, index and SQL view, so that one view can be dropped alone.
// purges counts the erasures that the file holds nothing of.
const engineSchema = `
CREATE TABLE log_checkpoint (fingerprint TEXT NOT NULL, state TEXT NOT NULL) STRICT;
CREATE TABLE purges (done INTEGER NOT NULL) STRICT;
INSERT INTO purges VALUES (0);
CREATE TABLE view_checkpoints (view TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, seq INTEGER NOT NULL) STRICT;
CREATE TABLE view_objects (name TEXT PRIMARY KEY, type TEXT NOT NULL, view TEXT NOT NULL) STRICT;`

var errOtherRelease = errors.New("they were built by another release of Parley, or from another kind of log")

// loadIndex makes the engine's own tables in an empty file, and reads the checkpoint.
func (db *DB) loadIndex(tx *Tx) error {
	// Rows that point into a local log are of no use without one.
	own := View{Version: indexVersion, Schema: fmt.Sprint(engineSchema, indexSchema, " -- ", db.local != nil)}
	exists, err := tx.One(`SELECT 1 FROM sqlite_schema`, nil, new(int))
	if err != nil {
		return err
	}
	if !exists {
		if err := tx.script(own.Schema); err != nil {
			return err
		}
		if err := claimObjects(tx, IndexName); err != nil {
			return err
		}
		return tx.Exec(`INSERT INTO log_checkpoint VALUES (?, ?)`, own.fingerprint(), JSON(checkpoint{}))
	}
	current, err := tx.One(`SELECT state FROM log_checkpoint WHERE fingerprint = ?`, []any{own.fingerprint()}, JSON(&db.checkpoint))
	if errors.Is(err, sqlite3.ERROR) || err == nil && !current {
		return errOtherRelease
	}
	return err
}

// loadViews drops the views that have changed or gone, and makes those that are then missing.
func (db *DB) loadViews(tx *Tx) error {
	fingerprints := map[string]string{}
	for _, view := range db.options.Views {
		fingerprints[view.Name] = view.fingerprint()
	}
	outdated, err := Column[string](tx.ctx, tx, `SELECT view FROM view_checkpoints WHERE fingerprint IS NOT (? ->> view)`, JSON(fingerprints))
	if err != nil {
		return err
	}
	for _, name := range outdated {
		if err := dropView(tx, name); err != nil {
			return fmt.Errorf("drop the view %s: %w", name, err)
		}
	}
	db.views = []*progress{{View: View{Name: IndexName}}}
	for _, view := range db.options.Views {
		loaded, err := db.loadView(tx, view)
		if err != nil {
			return fmt.Errorf("make the view %s: %w", view.Name, err)
		}
		db.views = append(db.views, loaded)
	}
	return nil
}

func (db *DB) loadView(tx *Tx, view View) (*progress, error) {
	var seq int64
	exists, err := tx.One(`SELECT seq FROM view_checkpoints WHERE view = ?`, []any{view.Name}, &seq)
	if err != nil {
		return nil, err
	}
	if !exists {
		if err := createView(tx, view); err != nil {
			return nil, err
		}
	}
	loaded := &progress{View: view}
	loaded.seq.Store(seq)
	if view.Fold != nil && seq < db.checkpoint.Seq {
		db.options.Logger.Info().Str("view", view.Name).Msg("rebuilding a view that is new or has changed")
		loaded.rebuilding.Store(true)
	}
	return loaded, nil
}

func createView(tx *Tx, view View) error {
	if err := tx.script(view.Schema); err != nil {
		return err
	}
	if err := claimObjects(tx, view.Name); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO view_checkpoints VALUES (?, ?, 0)`, view.Name, view.fingerprint())
}

// claimObjects gives a view all that has no owner yet.
func claimObjects(tx *Tx, view string) error {
	return tx.Exec(`INSERT OR IGNORE INTO view_objects SELECT name, type, ? FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'`, view)
}

func dropView(tx *Tx, view string) error {
	drops, err := Column[string](tx.ctx, tx, `SELECT format('DROP %s IF EXISTS "%w";', type, name) FROM view_objects WHERE view = ?`, view)
	if err != nil {
		return err
	}
	if err := tx.script(strings.Join(drops, "\n")); err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM view_objects WHERE view = ?`, view); err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM view_checkpoints WHERE view = ?`, view)
}
