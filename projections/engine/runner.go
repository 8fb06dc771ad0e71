package engine

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/ncruces/go-sqlite3"
	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/internal/signal"
)

const (
	retryPause = time.Second
	// A commit rewrites a page of each index however few events it holds. So
	// under load, which a batch of busyBatch events shows, commits are spaced out.
	busyBatch    = 8
	busyInterval = 20 * time.Millisecond
)

// Run keeps the views up with the log until ctx ends. When the log or the disk fails it tries again from
// its checkpoint. It gives up only with ErrDamaged, or with event.ErrUnknownType just before that event.
func (db *DB) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return db.keepTrying(ctx, db.follow) })
	group.Go(func() error { return db.keepTrying(ctx, db.rebuildViews) })
	group.Go(func() error { return db.watchForDamage(ctx) })
	return group.Wait()
}

func (db *DB) keepTrying(ctx context.Context, work func(context.Context) error) error {
	for {
		err := db.Examine(work(ctx))
		if errors.Is(err, event.ErrUnknownType) {
			return err
		}
		if err == nil || ctx.Err() != nil {
			return nil //nolint:nilerr // The end of ctx caused it.
		}
		if errors.Is(err, sqlite3.FULL) || errors.Is(err, sqlite3.IOERR) {
			db.disk.NoteFailure()
		}
		db.markBehind(time.Now())
		db.options.Logger.Error().Err(err).Msg("the views have stopped and will try again")
		if !signal.Pause(ctx, retryPause) {
			return nil
		}
	}
}

func (db *DB) follow(ctx context.Context) error {
	return db.source.Follow(ctx, db.checkpoint.Last.Position, func(records []event.Record) error {
		began := time.Now()
		err := db.take(ctx, records)
		if len(records) >= busyBatch {
			select {
			case <-db.awaited:
			case <-time.After(busyInterval - time.Since(began)):
			}
		}
		return err
	})
}

// take commits a batch to event_rows, and to every view that is up to date.
func (db *DB) take(ctx context.Context, records []event.Record) error {
	rows, end, err := db.decode(ctx, records)
	if err != nil {
		return err
	}
	if len(rows) > 0 && !rows[0].unreadable {
		db.markBehind(rows[0].Recorded)
	}
	for _, see := range db.previews {
		see(rows)
	}

	db.writing.Lock()
	defer db.writing.Unlock()
	live := db.live()
	topics, err := db.commit(ctx, live, rows, func(tx *Tx) error {
		if err := db.index(tx, rows); err != nil {
			return err
		}
		// The views that are up to date are those that stand where event_rows stood.
		if err := tx.Exec(`UPDATE view_checkpoints SET seq = ? WHERE seq = ?`, end.Seq, db.checkpoint.Seq); err != nil {
			return err
		}
		return tx.Exec(`UPDATE log_checkpoint SET state = ?`, JSON(end))
	})
	if err != nil {
		return err
	}
	db.checkpoint = end
	db.publish(live)
	db.News.Wake(topics...)
	return nil
}

// decode numbers the records, and returns the checkpoint that follows them.
func (db *DB) decode(ctx context.Context, records []event.Record) (rows []Row, end checkpoint, err error) {
	rows, end = make([]Row, 0, len(records)), db.checkpoint
	var lastLasting *event.Record
	for i, record := range records {
		category := db.options.Catalog.Of(record.Stream)
		if category.Bookkeeping {
			continue
		}
		end.Seq++
		row := Row{Seq: end.Seq, from: record.Ref, position: record.Position}
		if category.Lifespan == event.Lasting {
			row.Leaf = sql.Null[int64]{V: end.Leaves, Valid: true}
			end.Leaves++
			lastLasting = &records[i]
		}
		record, err := db.decrypt(ctx, record)
		if err != nil {
			return nil, end, err
		}
		if err := db.decodeRow(&row, record); errors.Is(err, event.ErrUnknownType) {
			return nil, end, err
		} else if err != nil {
			db.leaveOut(IndexName, record.Ref, err)
		}
		rows = append(rows, row)
	}
	end.Last = records[len(records)-1].Anchor()
	if lastLasting != nil {
		end.LastLasting = lastLasting.Anchor()
	}
	return rows, end, nil
}

func (db *DB) decodeRow(row *Row, record event.Record) (err error) {
	if row.Event, err = db.options.Catalog.Decode(record); err != nil {
		row.Event = event.Event{Stamp: event.Stamp{Stream: record.Stream, Revision: record.Revision}, Bytes: record.Bytes, Encrypted: record.Encrypted}
		row.unreadable = true
	}
	return err
}

func (db *DB) live() []*progress {
	return slices.DeleteFunc(slices.Clone(db.views), func(view *progress) bool { return view.rebuilding.Load() })
}

func (db *DB) markBehind(since time.Time) {
	for _, view := range db.views {
		view.lag.Behind(since)
	}
}

// publish tells readers that those views hold all that event_rows does.
func (db *DB) publish(views []*progress) {
	// The engine's own view goes last, so that whoever it wakes finds the others as far.
	for _, view := range slices.Backward(views) {
		view.lag.CaughtUp()
		view.seq.Store(db.checkpoint.Seq)
		view.position.Advance(db.checkpoint.Last.Position)
	}
	db.lasting.Store(db.checkpoint.Leaves)
}

// LastingEvents counts those that event_rows holds, which leaves out heartbeats and all else that ages out.
func (db *DB) LastingEvents() int64 { return db.lasting.Load() }
