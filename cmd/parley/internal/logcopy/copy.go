// Package logcopy copies one log into another, byte for byte.
package logcopy

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// Copied counts what Copy has done so far.
type Copied struct {
	Written int64 `json:"written"`
	// Present events were in the target already.
	Present int64 `json:"present"`
	// Skipped events are heartbeats, leases and output whose streams have lost their beginning.
	Skipped int64 `json:"skipped"`
	// AwaitsScavenge says that the target is an EventStoreDB which still has keys that were erased.
	AwaitsScavenge bool `json:"awaits_scavenge,omitzero"`
}

// Copy appends to target what source holds now and target does not, with the
// same bytes and in the same order. So a copy that was cut short, or an old
// backup, is brought up to date by copying again. It refuses a target that has
// a history of its own. progress gets the share of the source that is done.
func Copy(ctx context.Context, catalog event.Catalog, source, target command.Store, progress func(done float64)) (Copied, error) {
	if err := command.CheckFinished(ctx, source); err != nil {
		return Copied{}, fmt.Errorf("the source: %w", err)
	}
	if err := command.CheckFinished(ctx, target, command.CopyJob); err != nil {
		return Copied{}, fmt.Errorf("the target: %w", err)
	}
	c := &copier{source: source, target: target, catalog: catalog, aging: map[event.Stream]int64{}, pools: map[event.Stream]bool{}}
	err := c.copy(ctx, progress)
	if err == nil {
		err = target.SetUnfinished(ctx, command.NoJob)
	}
	if err != nil && c.marked {
		err = fmt.Errorf("the copy is unfinished, and goes on when you run it again: %w", err)
	}
	return c.Copied, err
}

type copier struct {
	Copied
	source  command.Reader
	target  command.Store
	catalog event.Catalog
	// existing yields the target's lasting events as they were at the start.
	existing    <-chan event.Record
	existingErr error
	// upcoming, unless it is nil, has been taken from existing and not yet compared.
	upcoming *event.Record
	// existingPools can be read once existing is closed.
	existingPools []event.Stream
	// aging has, for each aging stream met, the revision that the target needs next.
	aging map[event.Stream]int64
	// pools are the streams of keys that have been met, and duePools those of them that are yet to be copied.
	pools    map[event.Stream]bool
	duePools []event.Stream
	// marked says that this run has marked the target as unfinished.
	marked bool

	run      []event.Event
	runBytes int
}

func (c *copier) copy(ctx context.Context, progress func(done float64)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	head, err := c.target.Head(ctx)
	if err != nil {
		return err
	}
	c.readTarget(ctx, head)

	err = command.ReadToHead(ctx, c.source, func(records []event.Record, head event.Position) error {
		for _, record := range records {
			if err := c.take(ctx, record); err != nil {
				return err
			}
		}
		// Positions are opaque to everything else; a progress bar may guess.
		progress(min(1, float64(records[len(records)-1].Position.Commit)/float64(head.Commit)))
		return c.flush(ctx)
	})
	if err != nil {
		return err
	}
	if err := c.expectNoMore(); err != nil {
		return err
	}
	if err := c.copyDuePools(ctx); err != nil {
		return err
	}
	gone, err := c.target.Reclaim(ctx)
	c.AwaitsScavenge = !gone
	return err
}

// readTarget feeds existing, up to the head that the target had before the copy wrote to it.
func (c *copier) readTarget(ctx context.Context, head event.Position) {
	existing := make(chan event.Record)
	c.existing = existing
	go func() {
		defer close(existing)
		c.existingErr = command.ReadToHead(ctx, c.target, func(records []event.Record, _ event.Position) error {
			for _, record := range records {
				if erasure.PoolStreams.Has(record.Stream) {
					c.existingPools = append(c.existingPools, record.Stream)
				}
				if head.Before(record.Position) || c.catalog.AgesOut(record.Stream) {
					continue
				}
				select {
				case existing <- record:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	}()
}

func (c *copier) take(ctx context.Context, record event.Record) error {
	if needed, err := c.needs(ctx, record); err != nil || !needed {
		return err
	}
	c.notePoolsOf(record)
	if c.marked {
		if err := c.copyDuePools(ctx); err != nil {
			return err
		}
	}
	e, err := event.Parse(record.Bytes)
	if err != nil {
		return fmt.Errorf("%s: %w", record.Ref, err)
	}
	if len(c.run) > 0 && (c.run[0].Stream != e.Stream || c.runBytes+command.AppendCost(&e) > command.SharedAppendBytes) {
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	c.run, c.runBytes = append(c.run, e), c.runBytes+command.AppendCost(&e)
	return nil
}

func (c *copier) needs(ctx context.Context, record event.Record) (bool, error) {
	if erasure.PoolStreams.Has(record.Stream) {
		c.notePools(record.Stream)
		return false, nil
	}
	existing, err := c.peekExisting()
	switch {
	case err != nil:
		return false, err
	case c.catalog.AgesOut(record.Stream):
		return c.needsAging(ctx, record, existing == nil)
	case existing == nil:
		return true, c.markUnfinished(ctx)
	case !bytes.Equal(existing.Bytes, record.Bytes):
		return false, fmt.Errorf("the target has a history of its own: they differ from its %s on, as when a server has run on both; copy into an empty one", existing.Ref)
	default:
		c.Present, c.upcoming = c.Present+1, nil
		return false, nil
	}
}

// peekExisting returns the target's first lasting event that the source has not matched, or nil.
func (c *copier) peekExisting() (*event.Record, error) {
	if c.upcoming == nil {
		record, more := <-c.existing
		if !more {
			return nil, c.existingErr
		}
		c.upcoming = &record
	}
	return c.upcoming, nil
}

// markUnfinished waits until the target is known to be a beginning of the source, since one that is refused must stay fit to serve.
func (c *copier) markUnfinished(ctx context.Context) error {
	if c.marked {
		return nil
	}
	c.marked = true
	// These may have keys that the events to come say are erased.
	c.notePools(c.existingPools...)
	return c.target.SetUnfinished(ctx, command.CopyJob)
}

// needsAging leaves out an event that cannot have its own revision in the target, or its own place after all that the target has.
func (c *copier) needsAging(ctx context.Context, record event.Record, isPastTarget bool) (bool, error) {
	next, known := c.aging[record.Stream]
	if !known {
		last, found, err := c.target.Last(ctx, record.Stream)
		if err != nil {
			return false, err
		}
		if found {
			next = last.Revision + 1
		}
	}
	c.aging[record.Stream] = next
	switch {
	case record.Revision < next:
		c.Present++
	case record.Revision > next || !isPastTarget:
		c.Skipped++
	default:
		c.aging[record.Stream]++
		return true, c.markUnfinished(ctx)
	}
	return false, nil
}

func (c *copier) flush(ctx context.Context) error {
	if len(c.run) == 0 {
		return nil
	}
	if _, err := c.target.Append(ctx, c.run); errors.Is(err, event.ErrConflict) {
		return fmt.Errorf("something else has written to %s in the target; no server may use it during a copy", c.run[0].Stream)
	} else if err != nil {
		return fmt.Errorf("write %s: %w", c.run[0].Ref(), err)
	}
	c.Written, c.run, c.runBytes = c.Written+int64(len(c.run)), nil, 0
	return nil
}

func (c *copier) expectNoMore() error {
	extra, err := c.peekExisting()
	if extra != nil {
		return fmt.Errorf("the target is ahead of the source, from %s on; nothing was removed", extra.Ref)
	}
	return err
}
