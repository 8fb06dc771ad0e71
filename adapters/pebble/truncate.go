package pebble

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/internal/signal"
)

const (
	// nearEvents apart, two dropped events are likely to be in one file, so one compaction takes both.
	nearEvents       = 20_000
	deletionInterval = 50 * time.Millisecond
)

func droppedKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{droppedPrefix}, number)
}

// Truncate implements command.Store.
func (l *Log) Truncate(_ context.Context, first event.Ref) error {
	return l.scan(streamKey(first.Stream, 0), streamKey(first.Stream, first.Revision), func(revisions *pebble.Iterator) (err error) {
		batch := l.db.NewBatch()
		defer func() { err = errors.Join(err, batch.Close()) }()
		for ok := revisions.First(); ok; ok = revisions.Next() {
			number := trailingNumber(revisions.Value())
			l.tail.forget(number)
			// The note outlives a crash, and tells Reclaim where to compact.
			err := errors.Join(batch.Delete(eventKey(number), nil), batch.Delete(revisions.Key(), nil), batch.Set(droppedKey(number), nil, nil))
			if err != nil {
				return err
			}
		}
		return batch.Commit(pebble.Sync)
	})
}

// Reclaim implements command.Store. A deleted value is still in the write-ahead log, or in a table until that is compacted and deleted.
func (l *Log) Reclaim(ctx context.Context) (gone bool, err error) {
	l.reclaiming.Lock()
	defer l.reclaiming.Unlock()
	var dropped []uint64
	err = l.scan(droppedKey(0), droppedKey(math.MaxUint64), func(notes *pebble.Iterator) error {
		for ok := notes.First(); ok; ok = notes.Next() {
			dropped = append(dropped, trailingNumber(notes.Key()))
		}
		return nil
	})
	if err != nil || len(dropped) == 0 {
		return err == nil, err
	}

	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.closed() {
		return false, errClosed
	}
	if err := l.files.replaceLogs(l.db.Flush); err != nil {
		return false, err
	}
	if err := l.compact(ctx, dropped); err != nil {
		return false, err
	}
	if err := l.awaitDeletions(ctx); err != nil {
		return false, err
	}
	for _, number := range dropped {
		if err := l.db.Delete(droppedKey(number), pebble.NoSync); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (l *Log) compact(ctx context.Context, numbers []uint64) error {
	for len(numbers) > 0 {
		end := 1
		for end < len(numbers) && numbers[end]-numbers[end-1] < nearEvents {
			end++
		}
		if err := l.db.Compact(ctx, eventKey(numbers[0]), eventKey(numbers[end-1]+1), false); err != nil {
			return err
		}
		numbers = numbers[end:]
	}
	return nil
}

// awaitDeletions waits until each table that is in the folder now is either in use or deleted.
// One that a compaction has replaced stays for as long as something reads it, such as a backup.
func (l *Log) awaitDeletions(ctx context.Context) error {
	waiting, err := l.files.List(l.files.dir)
	if err != nil {
		return err
	}
	for {
		levels, err := l.db.SSTables()
		if err != nil {
			return err
		}
		live := map[string]bool{}
		for _, table := range slices.Concat(levels...) {
			live[table.BackingSSTNum.String()+".sst"] = true
		}
		waiting = slices.DeleteFunc(waiting, func(name string) bool {
			if live[name] || !strings.HasSuffix(name, ".sst") {
				return true
			}
			_, err := l.files.Stat(l.files.PathJoin(l.files.dir, name))
			return errors.Is(err, os.ErrNotExist)
		})
		if len(waiting) == 0 {
			return nil
		}
		if l.closed() || !signal.Pause(ctx, deletionInterval) {
			return errors.Join(errClosed, ctx.Err())
		}
	}
}
