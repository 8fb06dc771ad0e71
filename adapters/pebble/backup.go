package pebble

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/domain/event"
)

// Snapshot hands over every stored event, in order, as the log was at one moment. Appends and deletions go on meanwhile.
func (l *Log) Snapshot(ctx context.Context, each func(event.Record) error) error {
	return l.scan(eventKey(0), eventKey(math.MaxUint64), func(events *pebble.Iterator) error {
		if !events.Last() {
			return nil
		}
		// The iterator may show a group whose fsync has not returned. Stopping short of that group would be wrong:
		// the iterator may also lack the events that were deleted because the group replaces them.
		if err := l.durable.Await(ctx, positionOf(trailingNumber(events.Key()))); err != nil {
			return err
		}
		for ok := events.First(); ok && ctx.Err() == nil; ok = events.Next() {
			record, err := recordOf(trailingNumber(events.Key()), events.Value())
			if err != nil {
				return err
			}
			if err := each(record); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
}

// Restore makes a new log of the records of a snapshot, with their numbers and revisions. next ends them with io.EOF.
// After an error the folder holds a part of the log, and must be thrown away.
func Restore(ctx context.Context, options Options, next func() (event.Record, error)) (err error) {
	// Nothing may age out before the stream that it is in has its end.
	options.Catalog = event.Catalog{}
	l, err := Open(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	if l.durable.Load() != (event.Position{}) {
		return fmt.Errorf("the log in %s is not empty", options.Dir)
	}
	batch := l.db.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	for ctx.Err() == nil {
		record, err := next()
		if errors.Is(err, io.EOF) {
			// Pebble skips the fsync for an empty batch, and this one must cover those before it.
			return errors.Join(batch.LogData(nil, nil), batch.Commit(pebble.Sync))
		}
		if err != nil {
			return err
		}
		if err := put(batch, record); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// put adds a record to the batch, and commits the batch if that has filled it.
func put(batch *pebble.Batch, record event.Record) error {
	stored := event.Event{Stamp: event.Stamp{Stream: record.Stream, Revision: record.Revision}, Bytes: record.Bytes}
	if err := setEvent(batch, record.Position.Commit, record.Ref, appendEventValue(nil, &stored)); err != nil {
		return err
	}
	if batch.Len() < groupBytes {
		return nil
	}
	defer batch.Reset()
	return batch.Commit(pebble.NoSync)
}
