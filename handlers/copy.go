package handlers

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/parley/parley/domain"
	"github.com/parley/parley/domain/event"
)

// Copied counts what CopyLog has done so far.
type Copied struct {
	Written int64 `json:"written"`
	// Present events were in the target already.
	Present int64 `json:"present"`
	// Skipped events are heartbeats and leases whose streams have lost their beginning.
	Skipped int64 `json:"skipped"`
}

var errAtHead = errors.New("the head is reached")

// CopyLog appends to target what source holds now and target does not, with the
// same bytes and in the same order. So a copy that was cut short, or an old
// backup, is brought up to date by copying again. It refuses a target that has
// a history of its own. progress gets the share of the source that is done.
func CopyLog(ctx context.Context, source, target Log, progress func(done float64)) (Copied, error) {
	head, err := source.Head(ctx)
	if err != nil || head == (event.Position{}) {
		return Copied{}, err
	}
	c := &copier{target: target}
	stop, err := c.followTarget(ctx)
	if err != nil {
		return Copied{}, err
	}
	defer stop()

	err = source.Follow(ctx, event.Position{}, func(records []event.Record) error {
		for _, record := range records {
			// The head ends an append, and the end of a batch need not.
			if head.Before(record.Position) {
				break
			}
			if err := c.take(ctx, record); err != nil {
				return err
			}
		}
		if err := c.flush(ctx); err != nil {
			return err
		}
		reached := records[len(records)-1].Position
		// Positions are opaque to everything else; a progress bar may guess.
		progress(min(1, float64(reached.Commit)/float64(head.Commit)))
		if reached.Before(head) {
			return nil
		}
		return errAtHead
	})
	if errors.Is(err, errAtHead) {
		err = c.expectNoMore()
	}
	return c.Copied, err
}

type copier struct {
	Copied
	target Log
	// existing yields the target's lasting events as they were at the start.
	existing    <-chan event.Record
	existingErr error
	// aging has, for each aging stream met, the revision that the target needs next.
	aging map[event.Stream]int64

	run      []event.Event
	runBytes int
}

func (c *copier) followTarget(ctx context.Context) (stop func(), err error) {
	head, err := c.target.Head(ctx)
	if err != nil {
		return nil, err
	}
	ctx, stop = context.WithCancel(ctx)
	existing := make(chan event.Record)
	c.existing, c.aging = existing, map[event.Stream]int64{}
	go func() {
		defer close(existing)
		if head == (event.Position{}) {
			return
		}
		err := c.target.Follow(ctx, event.Position{}, func(records []event.Record) error {
			for _, record := range records {
				if head.Before(record.Position) {
					break
				}
				if !domain.AgesOut(record.Stream) {
					select {
					case existing <- record:
					case <-ctx.Done():
						return ctx.Err()
					}
				}
			}
			if records[len(records)-1].Position.Before(head) {
				return nil
			}
			return errAtHead
		})
		if !errors.Is(err, errAtHead) {
			c.existingErr = err
		}
	}()
	return stop, nil
}

func (c *copier) take(ctx context.Context, record event.Record) error {
	if needed, err := c.needs(ctx, record); err != nil || !needed {
		return err
	}
	e, err := event.Parse(record.Bytes)
	if err != nil {
		return fmt.Errorf("%s: %w", record.Ref, err)
	}
	if len(c.run) > 0 && (c.run[0].Stream != e.Stream || c.runBytes+appendCost(&e) > sharedAppendBytes) {
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	c.run, c.runBytes = append(c.run, e), c.runBytes+appendCost(&e)
	return nil
}

func (c *copier) needs(ctx context.Context, record event.Record) (bool, error) {
	if domain.AgesOut(record.Stream) {
		return c.needsAging(ctx, record)
	}
	existing, more := <-c.existing
	switch {
	case !more:
		return true, c.existingErr
	case !bytes.Equal(existing.Bytes, record.Bytes):
		return false, fmt.Errorf("the target has a history of its own: they differ from its %s on, as when a server has run on both; copy into an empty one", existing.Ref)
	default:
		c.Present++
		return false, nil
	}
}

// needsAging leaves out an event that cannot have its own revision in the target.
func (c *copier) needsAging(ctx context.Context, record event.Record) (bool, error) {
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
	case record.Revision > next:
		c.Skipped++
	default:
		c.aging[record.Stream]++
	}
	return record.Revision == next, nil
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
	if extra, more := <-c.existing; more {
		return fmt.Errorf("the target is ahead of the source, from %s on; nothing was removed", extra.Ref)
	}
	return c.existingErr
}
