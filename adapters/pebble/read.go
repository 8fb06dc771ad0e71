package pebble

import (
	"context"
	"errors"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/parley/parley/domain/event"
)

// A page of records ends at either limit.
const (
	pageEvents = 2048
	pageBytes  = 2 << 20
)

const maxLastTries = 10

// Read implements command.Log.
func (l *Log) Read(_ context.Context, stream event.Stream, from int64, limit int) ([]event.Record, error) {
	if next, cached := l.nextRevisions.Get(stream); cached && from >= next && !l.closed() {
		return nil, nil
	}
	var records []event.Record
	durable := l.durable.Load().Commit
	if !l.catalog.AgesOut(stream) {
		// Such a stream has no gaps, and a lookup costs far less than a scan.
		first, found, err := l.lookUp(stream, from)
		if !found || first.Position.Commit > durable {
			return nil, err
		}
		if limit == 1 {
			return []event.Record{first}, nil
		}
	}
	err := l.scan(streamKey(stream, from), streamKey(stream, math.MaxInt64), func(revisions *pebble.Iterator) error {
		size := 0
		for ok := revisions.First(); ok && len(records) < limit && size < pageBytes; ok = revisions.Next() {
			number := trailingNumber(revisions.Value())
			if number > durable {
				break
			}
			record, err := l.record(number)
			if errors.Is(err, pebble.ErrNotFound) && l.catalog.AgesOut(stream) {
				continue // It was trimmed during this read.
			}
			if err != nil {
				return err
			}
			records = append(records, record)
			size += len(record.Bytes)
		}
		return nil
	})
	return records, err
}

// Last implements command.Log.
func (l *Log) Last(_ context.Context, stream event.Stream) (event.Record, bool, error) {
	last, found, err := l.last(stream)
	for tries := 1; errors.Is(err, pebble.ErrNotFound) && tries < maxLastTries; tries++ {
		last, found, err = l.last(stream) // It was replaced and dropped during the read.
	}
	return last, found, err
}

func (l *Log) last(stream event.Stream) (last event.Record, found bool, err error) {
	err = l.scan(streamKey(stream, 0), streamKey(stream, math.MaxInt64), func(revisions *pebble.Iterator) (err error) {
		// This comes after the iterator, which may lack an event that a durable one has replaced.
		durable := l.durable.Load().Commit
		for ok := revisions.Last(); ok && !found; ok = revisions.Prev() {
			if number := trailingNumber(revisions.Value()); number <= durable {
				last, err = l.record(number)
				found = true
			}
		}
		return err
	})
	return last, found, err
}

func (l *Log) lookUp(stream event.Stream, revision int64) (record event.Record, found bool, err error) {
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.closed() {
		return record, false, errClosed
	}
	number, closer, err := l.db.Get(streamKey(stream, revision))
	if errors.Is(err, pebble.ErrNotFound) {
		return record, false, nil
	}
	if err != nil {
		return record, false, err
	}
	record, err = l.record(trailingNumber(number))
	err = errors.Join(err, closer.Close())
	return record, err == nil, err
}

func (l *Log) record(number uint64) (event.Record, error) {
	value, closer, err := l.db.Get(eventKey(number))
	if err != nil {
		return event.Record{}, err
	}
	record, err := recordOf(number, value)
	return record, errors.Join(err, closer.Close())
}

// Head implements command.Log.
func (l *Log) Head(context.Context) (event.Position, error) {
	if l.closed() {
		return event.Position{}, errClosed
	}
	return l.durable.Load(), nil
}

// Follow implements command.Log.
func (l *Log) Follow(ctx context.Context, after event.Position, handle func([]event.Record) error) error {
	for ctx.Err() == nil {
		head, moved := l.durable.Watch()
		if !after.Before(head) {
			select {
			case <-moved:
			case <-ctx.Done():
			case <-l.closing:
				return errClosed
			}
			continue
		}
		records, err := l.page(after.Commit, head.Commit)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			after = head // They have all been trimmed.
			continue
		}
		if err := handle(records); err != nil {
			return err
		}
		after = records[len(records)-1].Position
	}
	return ctx.Err()
}

// page returns the first of the events numbered from after+1 to through.
func (l *Log) page(after, through uint64) ([]event.Record, error) {
	if recent := l.tail.page(after, through); len(recent) > 0 {
		return recent, nil
	}
	records := make([]event.Record, 0, min(through-after, pageEvents))
	err := l.scan(eventKey(after+1), eventKey(through+1), func(events *pebble.Iterator) error {
		size := 0
		for ok := events.First(); ok && len(records) < pageEvents && size < pageBytes; ok = events.Next() {
			record, err := recordOf(trailingNumber(events.Key()), events.Value())
			if err != nil {
				return err
			}
			records = append(records, record)
			size += len(record.Bytes)
		}
		return nil
	})
	return records, err
}

// At returns the stored bytes of the event whose position has that Commit.
func (l *Log) At(commit uint64) ([]byte, error) {
	if recent, found := l.tail.at(commit); found {
		return recent, nil
	}
	l.inUse.RLock()
	defer l.inUse.RUnlock()
	if l.closed() {
		return nil, errClosed
	}
	record, err := l.record(commit)
	return record.Bytes, err
}
