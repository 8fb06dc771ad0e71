package logcopy

import (
	"bytes"
	"context"
	"fmt"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

func (c *copier) notePools(streams ...event.Stream) {
	for _, stream := range streams {
		if !c.pools[stream] {
			c.pools[stream], c.duePools = true, append(c.duePools, stream)
		}
	}
}

// notePoolsOf has an event's keys copied before it, so that a copy can be read wherever it is cut short.
// The source has a pool at the place of its last erasure, which may be long after.
func (c *copier) notePoolsOf(record event.Record) {
	if e, encrypted := erasure.Parse(record.Bytes); encrypted {
		mesh := record.Stream.Mesh()
		c.notePools(erasure.PoolStreams.Stream(mesh, erasure.LookupPool), erasure.PoolStreams.Stream(mesh, e.Pool))
	}
}

// copyDuePools must wait until the target is known to have recorded no erasure that the source lacks. Otherwise it would bring keys back.
func (c *copier) copyDuePools(ctx context.Context) error {
	for _, stream := range c.duePools {
		if err := c.flush(ctx); err != nil {
			return err
		}
		if err := c.replace(ctx, stream); err != nil {
			return err
		}
	}
	c.duePools = nil
	return nil
}

// replace gives the target the source's last version of a pool, and drops the target's earlier ones.
// That applies the source's erasures. The event takes the target's next revision, since no log can begin a stream in its middle.
func (c *copier) replace(ctx context.Context, stream event.Stream) error {
	wanted, found, err := lastOf(ctx, c.source, stream)
	if err != nil || !found {
		return err
	}
	present, found, err := lastOf(ctx, c.target, stream)
	if err != nil {
		return err
	}
	if found && bytes.Equal(present.Data, wanted.Data) {
		c.Present++
		return c.target.Truncate(ctx, present.Ref())
	}
	stamp := wanted.Stamp
	stamp.Revision = 0
	if found {
		stamp.Revision = present.Revision + 1
	}
	next, err := event.Seal(event.Message{Envelope: wanted.Envelope}, "", event.Cause{}, stamp)
	if err != nil {
		return err
	}
	c.run = append(c.run, next)
	if err := c.flush(ctx); err != nil {
		return err
	}
	return c.target.Truncate(ctx, next.Ref())
}

func lastOf(ctx context.Context, log command.Reader, stream event.Stream) (e event.Event, found bool, err error) {
	record, found, err := log.Last(ctx, stream)
	if err != nil || !found {
		return e, false, err
	}
	if e, err = event.Parse(record.Bytes); err != nil {
		return e, false, fmt.Errorf("%s: %w", record.Ref, err)
	}
	return e, true, nil
}
