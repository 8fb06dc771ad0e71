package projections

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// batch is records that are ready to be folded.
type batch struct {
	rows   []row
	growth growth
	end    checkpoint
}

// take commits records, leaving out any event that cannot be folded.
func (v *Views) take(ctx context.Context, records []event.Record) error {
	b := v.decode(records)
	for _, address := range v.recent.add(b.rows) {
		if agent, isUnicast := address.Agent(); isUnicast {
			v.Wake(InboxOf(agent))
		}
	}
	for {
		err := v.commit(ctx, &b)
		bad, ok := errors.AsType[badEventError](err)
		if !ok {
			return err
		}
		v.leaveOut(bad)
		b.rows = slices.DeleteFunc(b.rows, func(r row) bool { return r.from == bad.ref })
	}
}

// decode gives a seq even to an event that is left out, so that a seq is sure before its commit.
func (v *Views) decode(records []event.Record) batch {
	b := batch{rows: make([]row, 0, len(records)), growth: growth{size: v.writer.checkpoint.leaves}}
	seq := v.writer.checkpoint.seq
	for _, record := range records {
		leaf := b.growth.add(record)
		if reactor.IsBookkeeping(record.Stream) {
			continue
		}
		seq++
		e, err := domain.Decode(record)
		if err != nil {
			v.leaveOut(badEventError{record.Ref, err})
			continue
		}
		v.lag.Behind(e.Recorded)
		b.rows = append(b.rows, row{Event: e, from: record.Ref, seq: seq, leaf: leaf})
	}
	b.end = checkpointAt(records[len(records)-1], seq, b.growth.size)
	return b
}

func (v *Views) leaveOut(bad badEventError) {
	v.log.Error().Err(bad.err).Stringer("event", bad.ref).Msg("the views leave out an event that they cannot fold")
	v.skipped.Add(1)
}

func (v *Views) commit(ctx context.Context, b *batch) error {
	var done *transaction
	err := v.writer.transact(ctx, func(tx *transaction) error {
		done, tx.growth = tx, b.growth
		for i := range b.rows {
			if err := fold(tx, &b.rows[i]); err != nil {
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
		return tx.save(b.end)
	})
	if err != nil {
		return err
	}
	v.writer.checkpoint = b.end
	if done.tainted {
		v.untainted.Store(new(sync.Map))
	}
	v.lag.CaughtUp()
	v.committed.Store(b.end.seq)
	v.folded.Advance(b.end.position)
	for _, topic := range done.woken {
		v.Wake(topic)
	}
	return nil
}

func fold(tx *transaction, r *row) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = badEventError{r.from, fmt.Errorf("panic: %v", panicked)}
		}
	}()
	for i := range views {
		if err := views[i].fold(tx, r); err != nil {
			return blame(r.from, fmt.Errorf("view %s: %w", views[i].name, err))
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
