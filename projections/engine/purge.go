package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/parley/parley/domain/event"
)

// Copies says where a view keeps payloads.
type Copies struct {
	// From are the kinds of stream that they come from.
	From   []event.Category
	Tables []string
	// Mend, if set, makes the tables what they would be had the event been erased when it was folded.
	Mend func(*Tx, Erased) error
}

func (c Copies) isFrom(stream event.Stream) bool {
	return slices.ContainsFunc(c.From, func(category event.Category) bool { return category.Has(stream) })
}

// Erased is an event that a view has folded, as it now reads.
type Erased struct {
	*Row
	db *DB
	// folded is the last row that the view has.
	folded int64
}

// Refold is the Mend of a view that keeps each stream's state as JSON. update takes the state and the stream's id.
func Refold[S interface{ Evolve(event.Event) S }](update string) func(*Tx, Erased) error {
	return func(tx *Tx, r Erased) error {
		var state S
		for revision, more := int64(0), true; more; {
			rows, err := r.db.readRows(tx.ctx, rebuildBatch, `
				SELECT seq, stream, revision, leaf, parley_stored(body) FROM event_rows WHERE stream = ? AND revision >= ? AND seq <= ? ORDER BY revision`,
				string(r.Stream), revision, r.folded)
			if err != nil {
				return err
			}
			for i := range rows.Items {
				state = state.Evolve(rows.Items[i].Event)
				revision = rows.Items[i].Revision + 1
			}
			more = rows.More
		}
		return tx.Exec(update, JSON(state), r.Stream.ID())
	}
}

var errBeingRead = errors.New("the views' write-ahead log cannot be emptied while a query reads it")

// Purged returns how many erasures the file holds nothing of.
func (db *DB) Purged(ctx context.Context) (count int64, err error) {
	_, err = One(ctx, Pool{db, db.reserved}, `SELECT done FROM purges`, nil, &count)
	return count, err
}

// NoteErasures tells views that have folded nothing yet how many erasures there have been. They will never see those payloads. Call it before Run.
func (db *DB) NoteErasures(ctx context.Context, count int64) error {
	if db.checkpoint.Seq > 0 {
		return nil
	}
	return db.write(ctx, notePurged(count))
}

func notePurged(count int64) func(*Tx) error {
	return func(tx *Tx) error { return tx.Exec(`UPDATE purges SET done = ?`, count) }
}

// Purge takes erased payloads out of the views, their file and their write-ahead log, and notes that this makes count erasures.
// The Keys must have forgotten them, and event_rows must have their events. It is safe to run twice.
func (db *DB) Purge(ctx context.Context, erased iter.Seq2[[]event.Ref, error], count int64) error {
	for _, forget := range db.caches {
		forget()
	}
	touched := map[*progress]bool{}
	for refs, err := range erased {
		if err != nil {
			return err
		}
		if err := db.write(ctx, func(tx *Tx) error { return db.mend(tx, refs, touched) }); err != nil {
			return err
		}
	}
	for view := range touched {
		for _, table := range view.Copies.Tables {
			if err := db.write(ctx, func(tx *Tx) error { return rewriteTable(tx, table) }); err != nil {
				return err
			}
		}
	}
	if err := db.emptyWriteAheadLog(ctx); err != nil {
		return err
	}
	return db.write(ctx, notePurged(count))
}

// write runs one transaction between two batches of the log.
func (db *DB) write(ctx context.Context, work func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	db.writing.Lock()
	defer db.writing.Unlock()
	return db.Examine(db.writer.transact(ctx, work))
}

func (db *DB) mend(tx *Tx, refs []event.Ref, touched map[*progress]bool) error {
	for _, ref := range refs {
		rows, err := db.readRows(tx.ctx, 1, `
			SELECT seq, stream, revision, leaf, parley_stored(body) FROM event_rows WHERE stream = ? AND revision = ?`, string(ref.Stream), ref.Revision)
		if err != nil {
			return err
		}
		// It may have aged out, or in a restored log be another event.
		if len(rows.Items) == 0 || !rows.Items[0].Erased {
			continue
		}
		if err := db.mendViews(tx, &rows.Items[0], touched); err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) mendViews(tx *Tx, row *Row, touched map[*progress]bool) error {
	for _, view := range db.views {
		folded := view.seq.Load()
		if !view.Copies.isFrom(row.Stream) || folded < row.Seq {
			continue
		}
		touched[view] = true
		if view.Copies.Mend == nil {
			continue
		}
		if err := view.Copies.Mend(tx, Erased{row, db, folded}); err != nil {
			return fmt.Errorf("view %s: %w", view.Name, err)
		}
	}
	return tx.Exec(`UPDATE event_rows SET erased = 1 WHERE seq = ?`, row.Seq)
}

// rewriteTable frees all the pages of a table and its indexes, which zeroes them. secure_delete alone
// leaves the old copy of a row that has moved to another page.
func rewriteTable(tx *Tx, table string) error {
	if err := tx.script(`CREATE TABLE rewritten_rows AS SELECT * FROM ` + table + `; DELETE FROM ` + table); err != nil {
		return err
	}
	var count int64
	if _, err := tx.One(`SELECT count(*) FROM rewritten_rows`, nil, &count); err != nil {
		return err
	}
	// A statement keeps in memory each freed page that it uses again, so one for all rows would need as much memory as the table has.
	const rowsAtOnce = 8
	for done := int64(0); done < count; done += rowsAtOnce {
		if err := tx.Exec(`INSERT INTO `+table+` SELECT * FROM rewritten_rows WHERE rowid > ? AND rowid <= ?`, done, done+rowsAtOnce); err != nil {
			return err
		}
	}
	return tx.script(`DELETE FROM rewritten_rows; DROP TABLE rewritten_rows`)
}

// emptyWriteAheadLog does not wait long for readers, since no batch is folded meanwhile.
func (db *DB) emptyWriteAheadLog(ctx context.Context) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	tx := &Tx{writer: db.writer, ctx: context.WithoutCancel(ctx)}
	if err := tx.script(`PRAGMA busy_timeout = 250`); err != nil {
		return err
	}
	var busy bool
	_, err := tx.One(`PRAGMA wal_checkpoint(TRUNCATE)`, nil, &busy, new(int), new(int))
	if err == nil && busy {
		err = errBeingRead
	}
	return errors.Join(err, tx.script(`PRAGMA busy_timeout = 5000`))
}

// OnPurge has forget called at each Purge, for what a reader keeps in memory. Call it before Run.
func (db *DB) OnPurge(forget func()) { db.caches = append(db.caches, forget) }
