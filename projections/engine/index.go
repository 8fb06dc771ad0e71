package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/event"
)

// IndexName is the name of the engine's own view. It has a row for every event but the nodes' bookkeeping.
const IndexName = "events"

const (
	// indexVersion rebuilds every view when it is raised, since they all go by the numbering of event_rows.
	indexVersion = 4
	// In event_rows, body is for parley_body to read.
	indexSchema = `
CREATE TABLE event_rows (
	seq      INTEGER PRIMARY KEY,
	stream   TEXT NOT NULL,
	revision INTEGER NOT NULL,
	id       TEXT NOT NULL,
	type     TEXT NOT NULL,
	actor    TEXT NOT NULL,
	recorded INTEGER NOT NULL,
	address  TEXT,
	expires  INTEGER,
	leaf     INTEGER,
	size     INTEGER NOT NULL,
	erased   INTEGER NOT NULL,
	body     ANY NOT NULL
) STRICT;
CREATE UNIQUE INDEX events_by_ref ON event_rows (stream, revision);
CREATE INDEX events_by_id ON event_rows (id);
CREATE INDEX events_by_type ON event_rows (type);

CREATE TABLE unreadable_rows (
	seq      INTEGER PRIMARY KEY,
	stream   TEXT NOT NULL,
	revision INTEGER NOT NULL,
	leaf     INTEGER,
	body     BLOB NOT NULL
) STRICT;`
)

// rowsPerInsert is how many events share a statement, which opens the table and each index once for all of them.
const rowsPerInsert = 16

const (
	// An aging event can come twice: see matchLog.
	insertEvents = `INSERT OR IGNORE INTO event_rows VALUES `
	eventValues  = `(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`
)

var insertManyEvents = insertEvents + strings.Repeat(eventValues+", ", rowsPerInsert-1) + eventValues

// index adds a batch to event_rows.
func (db *DB) index(tx *Tx, rows []Row) error {
	var values []any
	for chunk := range slices.Chunk(rows, rowsPerInsert) {
		if len(chunk) < rowsPerInsert || slices.ContainsFunc(chunk, func(r Row) bool { return r.unreadable || db.ages(&r) }) {
			if err := db.indexSingly(tx, chunk); err != nil {
				return err
			}
			continue
		}
		values = values[:0]
		for i := range chunk {
			values = db.appendValues(values, &chunk[i])
		}
		if err := tx.Exec(insertManyEvents, values...); err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) ages(r *Row) bool {
	return db.options.Catalog.AgesOut(r.from.Stream) && db.retention(r) > 0
}

func (db *DB) retention(r *Row) time.Duration {
	return db.options.Catalog.Of(r.from.Stream).Retention(db.options.Retention)
}

func (db *DB) indexSingly(tx *Tx, rows []Row) error {
	for i := range rows {
		if err := db.indexOne(tx, &rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) indexOne(tx *Tx, r *Row) error {
	if r.unreadable {
		return tx.Exec(`INSERT INTO unreadable_rows VALUES (?, ?, ?, ?, coalesce(?, x''))`, r.Seq, string(r.from.Stream), r.from.Revision, r.Leaf, r.Stored())
	}
	if db.ages(r) {
		// Each aging event takes up to two old ones with it, so they never pile up.
		err := tx.Exec(`DELETE FROM event_rows WHERE seq IN (SELECT seq FROM event_rows WHERE type = ? ORDER BY seq LIMIT 2) AND recorded < ?`,
			r.Type, r.Recorded.Add(-db.retention(r)).UnixMicro())
		if err != nil {
			return err
		}
	}
	return tx.Exec(insertEvents+eventValues, db.appendValues(nil, r)...)
}

// appendValues adds a row's columns of event_rows.
func (db *DB) appendValues(values []any, r *Row) []any {
	var expires, leaf any
	if at, ok := r.Expiry(); ok {
		expires = at.UnixMicro()
	}
	if r.Leaf.Valid {
		leaf = r.Leaf.V
	}
	return append(values, r.Seq, string(r.from.Stream), r.from.Revision, r.ID, r.Type, string(r.Actor), r.Recorded.UnixMicro(),
		OrNull(r.Address), expires, leaf, len(r.Stored()), r.Erased, db.bodyOf(r))
}

// Latest returns the last event in history, without its body. The zero Entry means none.
func (r *Reader) Latest(ctx context.Context) (latest Entry, err error) {
	_, err = One(ctx, r.Lookups, `SELECT seq, stream, revision FROM event_rows ORDER BY seq DESC LIMIT 1`, nil,
		&latest.Seq, (*string)(&latest.Ref.Stream), &latest.Ref.Revision)
	return latest, err
}

// Seq returns the place of an event. The zero Ref lies before all.
func (r *Reader) Seq(ctx context.Context, ref event.Ref) (seq int64, found bool, err error) {
	if ref.IsZero() {
		return 0, true, nil
	}
	found, err = One(ctx, r.Lookups, `SELECT seq FROM event_rows WHERE stream = ? AND revision = ?`, []any{string(ref.Stream), ref.Revision}, &seq)
	return seq, found, err
}

// SeqBefore returns the place of the last event that was recorded before a time.
// It passes over every later one, so name a type where only that matters.
func (r *Reader) SeqBefore(ctx context.Context, t time.Time, eventType string) (seq int64, err error) {
	condition, args := `recorded < ?`, []any{t.UnixMicro()}
	if eventType != "" {
		condition += ` AND type = ?`
		args = append(args, eventType)
	}
	_, err = One(ctx, r.Searches, `SELECT seq FROM event_rows WHERE `+condition+` ORDER BY seq DESC LIMIT 1`, args, &seq)
	return seq, err
}

// Bodies returns those events of a stream, in order.
func (r *Reader) Bodies(ctx context.Context, stream event.Stream, revisions []int64) ([][]byte, error) {
	return Column[[]byte](ctx, r.Lookups, `SELECT parley_body(body) FROM event_rows WHERE stream = ? AND revision IN (SELECT value FROM json_each(?)) ORDER BY revision`,
		string(stream), JSON(revisions))
}
