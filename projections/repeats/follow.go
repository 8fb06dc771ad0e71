package repeats

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
)

const (
	// version is raised when the entries change, which rebuilds the index.
	version    = 1
	retryPause = time.Second
)

// checkpoint is how far the index has got in the log.
type checkpoint struct {
	Version int
	// Keyed says that the names of keys are keyed hashes.
	Keyed bool
	// Last is the last record that was taken in, and LastLasting the last that cannot age out.
	Last, LastLasting event.Anchor
	Day               int64
}

// resume reads the checkpoint, and holds it against the log.
func (x *Index) resume(ctx context.Context) error {
	saved, err := x.savedCheckpoint()
	if err != nil {
		return fmt.Errorf("%w: %w", engine.ErrDamaged, err)
	}
	for _, anchor := range []event.Anchor{saved.Last, saved.LastLasting} {
		matches, err := engine.Has(ctx, x.source, anchor)
		if err != nil {
			return err
		}
		if matches && saved.Version == version && saved.Keyed == x.isKeyed() {
			saved.Last = anchor
			x.publish(saved)
			return nil
		}
		if !x.options.Catalog.AgesOut(anchor.Ref.Stream) {
			break
		}
	}
	return fmt.Errorf("%w: it was built from another log, or by another release", engine.ErrDamaged)
}

func (x *Index) isKeyed() bool { return x.options.Lookups != erasure.LookupKey{} }

func (x *Index) savedCheckpoint() (checkpoint, error) {
	saved := checkpoint{Version: version, Keyed: x.isKeyed()}
	value, closer, err := x.db.Get([]byte(checkpointEntry))
	if errors.Is(err, pebble.ErrNotFound) {
		return saved, nil
	}
	if err != nil {
		return saved, err
	}
	saved = checkpoint{}
	err = codec.DecodeStored(value, &saved)
	return saved, errors.Join(err, closer.Close())
}

func (x *Index) publish(reached checkpoint) {
	x.checkpoint = reached
	x.day.Store(reached.Day)
	x.position.Advance(reached.Last.Position)
}

// Run keeps the index up with the log until ctx ends. It gives up only with engine.ErrDamaged.
func (x *Index) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(x.damaged, stop)()
	for {
		err := x.source.Follow(ctx, x.checkpoint.Last.Position, func(records []event.Record) error { return x.take(ctx, records) })
		if ctx.Err() == nil {
			// If the log is away, the views say so too.
			x.options.Logger.Debug().Err(err).Msg("the index of idempotency keys has stopped, and will try again")
		}
		if !signal.Pause(ctx, retryPause) {
			return context.Cause(x.damaged)
		}
	}
}

func (x *Index) take(ctx context.Context, records []event.Record) (err error) {
	batch := x.db.NewBatch()
	defer func() { err = errors.Join(err, batch.Close()) }()
	reached := x.checkpoint
	var lastLasting *event.Record
	for i, record := range records {
		category := x.options.Catalog.Of(record.Stream)
		if !x.options.Catalog.AgesOut(record.Stream) {
			lastLasting = &records[i]
		}
		if err := x.enter(batch, record, category, &reached.Day); err != nil {
			return err
		}
	}
	reached.Last = records[len(records)-1].Anchor()
	if lastLasting != nil {
		reached.LastLasting = lastLasting.Anchor()
	}
	if err := x.commit(batch, reached); err != nil {
		return err
	}
	return x.flushIfDue(ctx, len(records))
}

func (x *Index) commit(batch *pebble.Batch, reached checkpoint) error {
	if reached.Day > x.checkpoint.Day {
		if err := batch.DeleteRange(startOfDay(0), startOfDay(max(reached.Day-1, 1)), nil); err != nil {
			return err
		}
	}
	encoded, err := codec.Encode(reached)
	if err != nil {
		return err
	}
	if err := batch.Set([]byte(checkpointEntry), encoded, nil); err != nil {
		return err
	}
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	x.publish(reached)
	return nil
}

// enter adds a record's entries, if it has any, and moves the day on if it ages.
func (x *Index) enter(batch *pebble.Batch, record event.Record, category event.Category, day *int64) error {
	if category.Lifespan == event.Replaced {
		return nil
	}
	e, err := record.Attributes()
	if err != nil {
		return nil //nolint:nilerr // The views report an event that cannot be read.
	}
	revision := binary.AppendUvarint(nil, uint64(record.Revision))
	// The server chooses the id of each event that has one of its own types.
	if !strings.HasPrefix(e.Type, event.ReservedPrefix) {
		if err := batch.Merge(lastingEntry(nameOfMessage(record.Stream, e.Source, e.ID)), revision, nil); err != nil {
			return err
		}
	}
	switch {
	case e.Key == "":
		return nil
	case category.Lifespan == event.Aging:
		*day = max(*day, dayOf(e.Recorded))
		return batch.Merge(agingEntry(*day, x.nameOfKey(record.Stream, e.Actor, e.Key)), revision, nil)
	default:
		return batch.Merge(lastingEntry(x.nameOfKey(record.Stream, e.Actor, e.Key)), revision, nil)
	}
}
