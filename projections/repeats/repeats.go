// Package repeats finds what a request has stored before, by its idempotency key or by the identity of its message.
//
// Every write of an SDK asks, so this is apart from the SQLite views: a command waits for no commit of theirs, and keys
// in no order cost a log-structured store far less than a B-tree. Like a view it is disposable, and holds no event.
package repeats

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/pebblelog"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
)

// backgroundPause spaces Pebble's attempts at a flush that fails, which it would repeat at once.
const backgroundPause = 100 * time.Millisecond

// Options says where to keep the index.
type Options struct {
	Dir     string
	Catalog event.Catalog
	// Lookups, unless it is zero, keeps a guess at an erased key from being tested against the index.
	Lookups erasure.LookupKey
	Logger  zerolog.Logger
	// FS replaces the real file system, so that a test can fill the disk.
	FS vfs.FS
}

// Index is open from Open until Close, and is kept up by Run.
type Index struct {
	options Options
	source  engine.Source
	db      *pebble.DB

	// checkpoint and unflushed belong to Run.
	checkpoint checkpoint
	unflushed  int
	position   signal.Mark
	// day is that of the latest aging event.
	day atomic.Int64

	// damaged ends, with the reason, once the files can no longer be trusted.
	damaged     context.Context //nolint:containedctx // It is only a signal.
	markDamaged context.CancelCauseFunc
	disk        engine.DiskWatch
}

// Open starts afresh if the index is damaged or was built from another log.
func Open(ctx context.Context, source engine.Source, options Options) (*Index, error) {
	x, err := open(ctx, source, options)
	if errors.Is(err, engine.ErrDamaged) {
		options.Logger.Warn().Err(err).Msg("rebuilding the index of idempotency keys from the log")
		if err := os.RemoveAll(options.Dir); err != nil {
			return nil, err
		}
		x, err = open(ctx, source, options)
	}
	if err != nil {
		return nil, fmt.Errorf("open the index in %s: %w", options.Dir, err)
	}
	return x, nil
}

func open(ctx context.Context, source engine.Source, options Options) (_ *Index, err error) {
	// Pebble would make the folder readable by all.
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, err
	}
	x := &Index{options: options, source: source}
	x.damaged, x.markDamaged = context.WithCancelCause(context.Background())
	x.db, err = pebble.Open(options.Dir, x.pebbleOptions())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", engine.ErrDamaged, err)
	}
	if err := x.resume(ctx); err != nil {
		return nil, errors.Join(err, x.db.Close())
	}
	return x, nil
}

func (x *Index) pebbleOptions() *pebble.Options {
	log := x.options.Logger
	sampled := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	return &pebble.Options{
		FS: x.options.FS,
		// Nothing can end Pebble's own wait for its background work, so awaitBackgroundWork comes first.
		MemTableStopWritesThreshold: outOfReach,
		L0StopWritesThreshold:       outOfReach,
		// The log is the write-ahead log. The checkpoint is flushed together with the entries that it covers.
		DisableWAL: true,
		CacheSize:  32 << 20,
		// Nearly every lookup is of a key that is not there.
		Levels: [7]pebble.LevelOptions{{FilterPolicy: bloom.FilterPolicy(10)}},
		Logger: pebblelog.New(log),
		EventListener: &pebble.EventListener{
			DataCorruption: func(info pebble.DataCorruptionInfo) { x.damage(info.Details) },
			BackgroundError: func(err error) {
				if errors.Is(err, fs.ErrNotExist) || pebble.IsCorruptionError(err) {
					x.damage(err)
				} else {
					x.disk.NoteFailure()
					sampled.Error().Err(err).Msg("the index of idempotency keys cannot be written, and will try again")
				}
				time.Sleep(backgroundPause)
			},
		},
	}
}

func (x *Index) damage(cause error) {
	x.markDamaged(fmt.Errorf("%w: the index of idempotency keys: %w", engine.ErrDamaged, cause))
}

// Close releases the index, and removes it if it is damaged. Run must have returned.
func (x *Index) Close() error {
	x.flushBriefly()
	if x.damaged.Err() != nil {
		_ = x.db.Close() // It may only report the damage again.
		return os.RemoveAll(x.options.Dir)
	}
	return x.db.Close()
}

// Holds reports whether the index has everything up to the position.
func (x *Index) Holds(position event.Position) bool { return !x.position.Load().Before(position) }

// Await blocks until it does.
func (x *Index) Await(ctx context.Context, position event.Position) error {
	return x.disk.Explain(x.position.Await(ctx, position))
}

// UnderKey returns the revisions of the events that an actor's idempotency key put in a stream, in order.
func (x *Index) UnderKey(stream event.Stream, actor event.Actor, key string) ([]int64, error) {
	name := x.nameOfKey(stream, actor, key)
	if !x.options.Catalog.AgesOut(stream) {
		return x.revisions(lastingEntry(name))
	}
	today := x.day.Load()
	earlier, err := x.revisions(agingEntry(today-1, name))
	if err != nil || len(earlier) > 0 {
		return earlier, err
	}
	return x.revisions(agingEntry(today, name))
}

// OfIdentity returns the revisions of a stream's messages that their sender gave that source and id.
func (x *Index) OfIdentity(stream event.Stream, source, id string) ([]int64, error) {
	return x.revisions(lastingEntry(nameOfMessage(stream, source, id)))
}

func (x *Index) revisions(entry []byte) ([]int64, error) {
	value, closer, err := x.db.Get(entry)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		x.damage(err)
		return nil, fault.Unavailable.New("the index of idempotency keys is damaged, and is being rebuilt").Because(err)
	}
	return decodeRevisions(value), closer.Close()
}
