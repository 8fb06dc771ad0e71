package pebble

import (
	"cmp"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/domain/event"
)

const (
	maxTrimInterval = 10 * time.Minute
	trimBatchBytes  = 1 << 20
)

// keepTrimming removes old aging events until the log closes.
func (l *Log) keepTrimming(options Options) {
	ticks := time.Tick(min(cmp.Or(options.Retention/2, maxTrimInterval), maxTrimInterval))
	for {
		select {
		case <-l.closing:
			return
		case now := <-ticks:
			for category := range l.catalog.All() {
				retention := category.Retention(options.Retention)
				if category.Lifespan != event.Aging || retention == 0 {
					continue
				}
				err := l.trim(category.Stream(options.Mesh, ""), now.Add(-retention))
				if err != nil && !errors.Is(err, errClosed) {
					options.Logger.Error().Err(err).Msg("old events could not be removed")
				}
			}
		}
	}
}

// trim removes what was recorded before the cutoff from the streams whose names
// begin with prefix. A stream's last event stays, since it holds the revision.
func (l *Log) trim(prefix event.Stream, cutoff time.Time) error {
	return l.scan(streamKey(prefix, 0), streamKey(prefix+"\xff", 0), func(revisions *pebble.Iterator) (err error) {
		batch := l.db.NewBatch()
		defer func() { err = errors.Join(err, batch.Commit(pebble.NoSync), batch.Close()) }()
		for more := revisions.First(); more && !l.closed(); {
			number := trailingNumber(revisions.Value())
			record, err := l.record(number)
			if err != nil {
				return err
			}
			e, err := event.Parse(record.Bytes)
			if err != nil {
				return err
			}
			successor := streamKey(record.Stream, record.Revision+1)
			more = revisions.Next()
			if !more || string(revisions.Key()) != string(successor) || !e.Recorded.Before(cutoff) {
				// The rest of this stream stays, so go on to the next stream.
				more = revisions.SeekGE(streamKey(record.Stream+"\x01", 0))
				continue
			}
			if err := l.remove(batch, record); err != nil {
				return err
			}
		}
		return nil
	})
}

// remove adds a record's deletion to the batch, and commits the batch if that has filled it.
func (l *Log) remove(batch *pebble.Batch, record event.Record) error {
	number := record.Position.Commit
	l.tail.forget(number)
	if err := batch.Delete(eventKey(number), nil); err != nil {
		return err
	}
	if err := batch.Delete(streamKey(record.Stream, record.Revision), nil); err != nil {
		return err
	}
	if batch.Len() < trimBatchBytes {
		return nil
	}
	defer batch.Reset()
	return batch.Commit(pebble.NoSync)
}
