package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/internal/signal"
)

// ErrDamaged says that the file was damaged or deleted while it was open. Close removes what is left, so that the next Open rebuilds it.
var ErrDamaged = errors.New("the views are damaged")

// Source is what the views need of the log.
type Source interface {
	Head(ctx context.Context) (event.Position, error)
	Read(ctx context.Context, stream event.Stream, from int64, limit int) ([]event.Record, error)
	Follow(ctx context.Context, after event.Position, handle func([]event.Record) error) error
}

// Options says which views to keep, and where.
type Options struct {
	Path    string
	Catalog event.Catalog
	Views   []View
	// Retention is how long aging events are kept. Zero keeps them for good.
	Retention time.Duration
	// Keys is set if the source's payloads may be encrypted.
	Keys   Keys
	Logger zerolog.Logger
}

// DB is the database of all views.
type DB struct {
	// News is woken by folds once their batch has committed, so that it reaches every node.
	News signal.Topics

	options Options
	source  Source
	// local is nil unless the source is one.
	local LocalLog

	// writing guards writer and checkpoint, which the runner shares with the rebuilding of views.
	writing    sync.Mutex
	writer     *writer
	checkpoint checkpoint

	// views begins with the engine's own.
	views    []*progress
	previews []func([]Row)
	caches   []func()
	// awaited has a value when someone waits for the next commit.
	awaited chan struct{}
	skipped atomic.Int64
	// lasting is checkpoint.Leaves, for those who do not hold writing.
	lasting atomic.Int64

	lookups, reserved *sql.DB
	pools             []*sql.DB
	statements        sync.Map

	// files are the database and its write-ahead log, as they were when it was opened.
	files   map[string]fs.FileInfo
	damage  atomic.Pointer[error]
	damaged chan struct{}
	disk    DiskWatch
}

// Open opens the views. It starts afresh if the file is damaged or was built from another log.
func Open(ctx context.Context, source Source, options Options) (*DB, error) {
	db, err := open(ctx, source, options)
	if stale, ok := errors.AsType[staleError](err); ok {
		options.Logger.Warn().Str("reason", stale.Error()).Msg("rebuilding the views from the log")
		if err := removeDatabase(options.Path); err != nil {
			return nil, err
		}
		db, err = open(ctx, source, options)
	}
	if err != nil {
		return nil, fmt.Errorf("open the views in %s: %w", options.Path, err)
	}
	return db, nil
}

// staleError says why a file is of no use.
type staleError struct{ error }

func open(ctx context.Context, source Source, options Options) (*DB, error) {
	// SQLite would create the file readable by all.
	file, err := os.OpenFile(options.Path, os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	db := &DB{options: options, source: source, awaited: make(chan struct{}, 1), damaged: make(chan struct{})}
	db.local, _ = source.(LocalLog)
	if db.writer, err = db.openWriter(ctx); err != nil {
		return nil, staleError{err}
	}
	if err := db.load(ctx); err != nil {
		return nil, errors.Join(err, db.writer.close())
	}
	db.lookups = db.newPool()
	db.reserved = db.newPool()
	return db, nil
}

func (db *DB) load(ctx context.Context) error {
	if err := db.checkSmallFile(ctx); err != nil {
		return staleError{err}
	}
	if err := db.writer.transact(ctx, db.loadIndex); errors.Is(err, errOtherRelease) {
		return db.staleUnlessLogIsEmpty(ctx, err)
	} else if err != nil {
		return staleError{err}
	}
	if err := db.matchLog(ctx); err != nil {
		return err
	}
	if err := db.writer.transact(ctx, db.loadViews); err != nil {
		return staleError{err}
	}
	if err := db.writer.transact(ctx, db.keepAgingBodies); err != nil {
		return staleError{err}
	}
	db.publish(db.live())
	return db.noteFiles()
}

// Close releases the database. Run must have returned.
func (db *DB) Close() error {
	var errs []error
	for _, pool := range db.pools {
		errs = append(errs, pool.Close())
	}
	errs = append(errs, db.writer.close())
	if db.damage.Load() != nil {
		return removeDatabase(db.options.Path)
	}
	return errors.Join(errs...)
}

func removeDatabase(path string) error {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Preview has see look at each batch before it is folded, and again if its commit fails. Call it before Run.
func (db *DB) Preview(see func([]Row)) { db.previews = append(db.previews, see) }

// Skipped counts the times that an event has been left out since the views were opened.
func (db *DB) Skipped() int64 { return db.skipped.Load() }

// Lags gives, for each view, the age of the oldest event that it does not hold yet.
func (db *DB) Lags() map[string]time.Duration {
	lags := map[string]time.Duration{}
	for _, view := range db.views {
		lags[view.Name] = view.lag.Age()
	}
	return lags
}
