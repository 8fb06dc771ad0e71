package engine

import (
	"context"
	"database/sql"
	"errors"

	"github.com/parley/parley/domain/event"
)

// rebuildBatch is small enough that a new event does not wait long for the writer.
const rebuildBatch = 512

// rebuildViews folds event_rows into the views that are behind it, until none is.
func (db *DB) rebuildViews(ctx context.Context) error {
	for {
		behind := db.furthestBehind()
		if len(behind) == 0 {
			return nil
		}
		if err := db.rebuildStep(ctx, behind); err != nil {
			return err
		}
	}
}

// furthestBehind returns all that stand at one place, so that they share the reading and decoding.
func (db *DB) furthestBehind() (behind []*progress) {
	for _, view := range db.views {
		switch {
		case !view.rebuilding.Load():
		case len(behind) == 0 || view.seq.Load() < behind[0].seq.Load():
			behind = []*progress{view}
		case view.seq.Load() == behind[0].seq.Load():
			behind = append(behind, view)
		}
	}
	return behind
}

// rebuildStep folds one batch. With the last, the views join those that take each new batch.
func (db *DB) rebuildStep(ctx context.Context, views []*progress) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	stored, err := db.rowsAfter(ctx, views[0].seq.Load())
	if err != nil {
		return err
	}
	reached := db.checkpoint.Seq
	if stored.More {
		reached = stored.Items[len(stored.Items)-1].Seq
	}
	topics, err := db.commit(ctx, views, stored.Items, func(tx *Tx) error {
		for _, view := range views {
			if err := tx.Exec(`UPDATE view_checkpoints SET seq = ? WHERE view = ?`, reached, view.Name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, view := range views {
		view.seq.Store(reached)
		view.rebuilding.Store(stored.More)
		if stored.More && !stored.Items[0].unreadable {
			view.lag.CaughtUp()
			view.lag.Behind(stored.Items[0].Recorded)
		}
	}
	if !stored.More {
		db.publish(views)
	}
	db.News.Wake(topics...)
	return nil
}

func (db *DB) rowsAfter(ctx context.Context, seq int64) (Part[Row], error) {
	return db.readRows(ctx, rebuildBatch, `
		SELECT seq, stream, revision, leaf, parley_stored(body) FROM event_rows WHERE seq > ?1
		UNION ALL SELECT seq, stream, revision, leaf, body FROM unreadable_rows WHERE seq > ?1 ORDER BY seq`, seq)
}

// readRows decodes what a query gives of seq, stream, revision, leaf and the stored event.
func (db *DB) readRows(ctx context.Context, limit int, query string, args ...any) (Part[Row], error) {
	return ReadPart(ctx, db.writer, limit, query, args,
		func(rows *sql.Rows, row *Row) (int, error) {
			var body []byte
			if err := rows.Scan(&row.Seq, (*string)(&row.from.Stream), &row.from.Revision, &row.Leaf, &body); err != nil {
				return 0, err
			}
			record, err := db.decrypt(ctx, event.Record{Ref: row.from, Bytes: body})
			if err != nil {
				return 0, err
			}
			// A damaged event was reported when it first came. One of an unknown type is here only after a downgrade.
			if err := db.decodeRow(row, record); errors.Is(err, event.ErrUnknownType) {
				return 0, err
			}
			return len(body), nil
		})
}
