package repeats

import (
	"context"
	"time"

	"github.com/parley/parley/internal/signal"
)

const (
	// flushEvery bounds the records that are read again after a crash.
	flushEvery = 100_000
	// After each flush the index waits while it has this much left to flush, or this much to compact.
	maxUnflushedBytes = 16 << 20
	maxSublevels      = 12
	// outOfReach is the number of memtables, and of sublevels, at which Pebble itself would stall a write.
	outOfReach = 1000
)

func (x *Index) flushIfDue(ctx context.Context, taken int) error {
	if x.unflushed += taken; x.unflushed < flushEvery {
		return nil
	}
	x.unflushed = 0
	if _, err := x.db.AsyncFlush(); err != nil {
		return err
	}
	return x.awaitBackgroundWork(ctx)
}

// awaitBackgroundWork waits for as long as the disk is full, or until the server stops.
func (x *Index) awaitBackgroundWork(ctx context.Context) error {
	for {
		metrics := x.db.Metrics()
		if metrics.MemTable.Size <= maxUnflushedBytes && metrics.Levels[0].Sublevels < maxSublevels {
			return nil
		}
		if !signal.Pause(ctx, backgroundPause) {
			return ctx.Err()
		}
	}
}

// flushBriefly spares the next start some reading of the log. On a full disk a flush would never end.
func (x *Index) flushBriefly() {
	const patience = 2 * time.Second
	flushed, err := x.db.AsyncFlush()
	if err != nil {
		return
	}
	select {
	case <-flushed:
	case <-x.damaged.Done():
	case <-time.After(patience):
	}
}
