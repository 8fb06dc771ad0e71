package projections

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/event"
)

const (
	buildBatch      = 4096
	buildBatchBytes = 4 << 20
)

// Build folds stored events into a new database at path, which any SQLite can open. It returns how many it left out.
func Build(ctx context.Context, path string, stored iter.Seq2[event.Record, error], log zerolog.Logger) (skipped int64, err error) {
	v := &Views{log: log}
	if v.writer, err = openWriter(ctx, path); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, v.writer.close()) }()
	var (
		batch []event.Record
		size  int
	)
	for record, err := range stored {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return 0, err
		}
		if batch, size = append(batch, record), size+len(record.Bytes); len(batch) < buildBatch && size < buildBatchBytes {
			continue
		}
		if err := v.take(ctx, batch); err != nil {
			return 0, err
		}
		batch, size = batch[:0], 0
	}
	if len(batch) > 0 {
		err = v.take(ctx, batch)
	}
	// Without a write-ahead log the file stands alone, and can be read from a place that cannot be written.
	return v.Skipped(), cmp.Or(err, (&transaction{writer: v.writer, ctx: ctx}).exec(`PRAGMA journal_mode = delete`))
}

// Rebuild replaces the views at path with new ones, and tells progress the share of the log that is done.
// Nothing else may have them open.
func Rebuild(ctx context.Context, path string, source Source, log zerolog.Logger, progress func(float64)) (events int64, err error) {
	head, err := source.Head(ctx)
	if err = cmp.Or(err, removeDatabase(path)); err != nil {
		return 0, err
	}
	v, err := Open(ctx, path, source, 0, log)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, v.Close()) }()
	err = source.Follow(ctx, event.Position{}, func(records []event.Record) error {
		reached := records[len(records)-1].Position
		progress(min(1, float64(reached.Commit)/float64(head.Commit)))
		if err := v.take(ctx, records); err != nil || reached.Before(head) {
			return err
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return v.writer.checkpoint.seq, err
}
