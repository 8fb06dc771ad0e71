// Package pebble is the embedded log, kept in a Pebble database.
package pebble

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/internal/signal"
)

const (
	cachedStreams = 50_000
	queuedAppends = 1024
)

var errClosed = errors.New("the log is closed")

// Options says where and for which mesh to open a log.
type Options struct {
	Dir  string
	Mesh string
	// Catalog says which streams age, and Retention, if set, how long their events are kept.
	Catalog   event.Catalog
	Retention time.Duration
	Logger    zerolog.Logger
	// Abandon, if set, is told that the log cannot be written, which would otherwise end the process.
	// The calls in progress may never return and the files stay open, but no new one is made.
	Abandon func(error)
	// FS replaces the real file system, so that a test can cut the power.
	FS vfs.FS
}

// Log implements command.Store.
type Log struct {
	catalog event.Catalog
	db      *pebble.DB
	files   *files
	// durable is the last event known to be on disk. Pebble shows a write
	// before its fsync has returned, so every read stops here.
	durable signal.Mark
	// nextRevisions is written by the committer alone.
	nextRevisions *lru.Cache[event.Stream, int64]
	tail          tail
	appends       chan *pendingAppend

	// inUse is held for reading by every call, since Pebble panics once closed.
	inUse      sync.RWMutex
	reclaiming sync.Mutex
	closing    chan struct{}
	workers    sync.WaitGroup
}

// Open opens the log, and creates it if the folder has none.
func Open(options Options) (*Log, error) {
	files := &files{FS: cmp.Or(options.FS, vfs.Default), dir: options.Dir}
	db, err := openDB(options.Dir, &pebble.Options{
		FS: files,
		// Pinned, so that a newer Pebble never changes the files by itself.
		FormatMajorVersion: pebble.FormatValueSeparation,
		MemTableSize:       16 << 20,
		// The memtables are counted against the cache.
		CacheSize: 64 << 20,
		// Each call and each delivery begins by looking for a stream that is not there.
		Levels: [7]pebble.LevelOptions{{FilterPolicy: bloom.FilterPolicy(10)}},
	}, options.Logger, options.Abandon)
	if err != nil {
		return nil, fmt.Errorf("open the log in %s: %w", options.Dir, err)
	}
	l := &Log{catalog: options.Catalog, db: db, files: files, appends: make(chan *pendingAppend, queuedAppends), closing: make(chan struct{})}
	if err := l.load(options.Mesh); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	l.workers.Go(l.commitAppends)
	l.workers.Go(func() { l.keepTrimming(options) })
	return l, nil
}

func (l *Log) load(mesh string) (err error) {
	l.nextRevisions, err = lru.New[event.Stream, int64](cachedStreams)
	if err != nil {
		return err
	}
	if err := l.claimFor(mesh); err != nil {
		return err
	}
	return l.findHead()
}

// claimFor ties a new log to its mesh, and refuses another mesh's log.
func (l *Log) claimFor(mesh string) error {
	owner, closer, err := l.db.Get([]byte(meshKey))
	if errors.Is(err, pebble.ErrNotFound) {
		return l.db.Set([]byte(meshKey), []byte(mesh), pebble.Sync)
	}
	if err != nil {
		return err
	}
	if string(owner) != mesh {
		err = fmt.Errorf("this log belongs to the mesh %q, not %q; use --mesh %s or another data folder", owner, mesh, owner)
	}
	return errors.Join(err, closer.Close())
}

func (l *Log) findHead() error {
	return l.scan(eventKey(0), eventKey(math.MaxUint64), func(events *pebble.Iterator) error {
		if events.Last() {
			l.durable.Advance(positionOf(trailingNumber(events.Key())))
		}
		return nil
	})
}

// Close waits for calls in progress and releases the folder. Call it once.
func (l *Log) Close() error {
	close(l.closing)
	l.workers.Wait()
	l.inUse.Lock()
	defer l.inUse.Unlock()
	return l.db.Close()
}

// scan runs read over the keys from lower up to, but not including, upper.
func (l *Log) scan(lower, upper []byte, read func(*pebble.Iterator) error) error {
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.closed() {
		return errClosed
	}
	iterator, err := l.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	err = read(iterator)
	return errors.Join(err, iterator.Close())
}

func (l *Log) closed() bool {
	select {
	case <-l.closing:
		return true
	default:
		return false
	}
}
