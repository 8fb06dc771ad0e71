package logcopy

import (
	"bytes"
	"context"
	"fmt"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// replace gives the target the source's last event of a stream, such as a pool of keys, and drops the target's earlier ones.
// That applies the source's erasures. The event takes the target's next revision, since no log can begin a stream in its middle.
func (c *copier) replace(ctx context.Context, source command.Reader, stream event.Stream) error {
	wanted, _, err := lastOf(ctx, source, stream)
	if err != nil {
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

// copyPools comes last, when the target is known to have no erasure that the source lacks. Otherwise it would bring keys back.
func (c *copier) copyPools(ctx context.Context, source command.Reader) (err error) {
	for stream := range c.pools {
		if err := c.replace(ctx, source, stream); err != nil {
			return err
		}
	}
	gone, err := c.target.Reclaim(ctx)
	c.AwaitsScavenge = !gone
	return err
}
