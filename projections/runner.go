package projections

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/parley/parley/domain"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/reactor"
)

const (
	retryPause = time.Second
	// A commit rewrites a page of each index however few events it holds. So
	// under load, which a batch of busyBatch events shows, commits are spaced out.
	busyBatch    = 8
	busyInterval = 20 * time.Millisecond
)

// Run keeps the views up with the log until ctx ends. When the log or the disk
// fails it tries again from its checkpoint.
func (v *Views) Run(ctx context.Context) {
	for {
		err := v.source.Follow(ctx, v.writer.checkpoint.position, func(records []event.Record) error {
			began := time.Now()
			err := v.take(ctx, records)
			if len(records) >= busyBatch {
				v.rest(busyInterval - time.Since(began))
			}
			return err
		})
		if ctx.Err() != nil {
			return
		}
		v.lag.Behind(time.Now())
		v.log.Error().Err(err).Msg("the views have stopped and will try again")
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
		}
	}
}

// rest pauses the runner, unless or until someone is waiting for it.
func (v *Views) rest(d time.Duration) {
	select {
	case <-v.wanted:
	case <-time.After(d):
	}
}

// badEventError is a failure that the event itself causes, so that trying again is useless.
type badEventError struct {
	ref event.Ref
	err error
}

func (e badEventError) Error() string { return fmt.Sprintf("%s: %v", e.ref, e.err) }

// take commits a batch, leaving out any event that cannot be folded.
func (v *Views) take(ctx context.Context, records []event.Record) error {
	skip := map[event.Ref]bool{}
	for {
		err := v.commit(ctx, records, skip)
		bad, ok := errors.AsType[badEventError](err)
		if !ok {
			return err
		}
		v.log.Error().Err(bad.err).Stringer("event", bad.ref).Msg("the views leave out an event that they cannot fold")
		skip[bad.ref] = true
		v.skipped.Add(1)
	}
}

func (v *Views) commit(ctx context.Context, records []event.Record, skip map[event.Ref]bool) error {
	var (
		reached checkpoint
		done    *transaction
	)
	err := v.writer.transact(ctx, func(tx *transaction) error {
		seq := tx.checkpoint.seq
		tx.growth.size = tx.checkpoint.leaves
		for _, record := range records {
			leaf := tx.growth.add(record)
			if skip[record.Ref] || reactor.IsBookkeeping(record.Stream) {
				continue
			}
			seq++
			if err := v.fold(tx, record, row{seq: seq, leaf: leaf}); err != nil {
				return err
			}
		}
		for _, view := range views {
			if view.finish == nil {
				continue
			}
			if err := view.finish(tx); err != nil {
				return fmt.Errorf("view %s: %w", view.name, err)
			}
		}
		reached, done = checkpointAt(records[len(records)-1], seq, tx.growth.size), tx
		return tx.save(reached)
	})
	if err != nil {
		return err
	}
	v.writer.checkpoint = reached
	if done.tainted {
		v.untainted.Store(new(sync.Map))
	}
	v.lag.CaughtUp()
	v.folded.Advance(reached.position)
	for _, topic := range done.woken {
		v.Wake(topic)
	}
	return nil
}

func (v *Views) fold(tx *transaction, record event.Record, r row) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = badEventError{record.Ref, fmt.Errorf("panic: %v", panicked)}
		}
	}()
	if r.Event, err = domain.Decode(record); err != nil {
		return badEventError{record.Ref, err}
	}
	v.lag.Behind(r.Recorded)
	for _, view := range views {
		if err := view.fold(tx, &r); err != nil {
			return blame(record.Ref, fmt.Errorf("view %s: %w", view.name, err))
		}
	}
	return nil
}

// blame tells a bad event from a database in trouble, which must lose nothing.
func blame(ref event.Ref, err error) error {
	if errors.Is(err, sqlite3.CONSTRAINT) || errors.Is(err, sqlite3.TOOBIG) || errors.Is(err, sqlite3.MISMATCH) {
		return badEventError{ref, err}
	}
	return err
}
