// Package handlers carries out commands and runs reactors. Every edge calls
// the same handlers, and they alone decide who may do what.
package handlers

import (
	"context"

	"github.com/parley/parley/domain/event"
)

// Log is the log of one mesh. It offers only what EventStoreDB can give.
// Package logtest holds every implementation to this contract.
//
// No method ever shows an event that is not yet durable.
type Log interface {
	// Append adds events to the stream that their stamps name, all or none, and
	// returns the position of the last once it is durable. The first event's
	// revision must be the stream's next; if not, the error is
	// event.ErrConflict and nothing was stored. After any other error the
	// outcome is unknown.
	Append(ctx context.Context, events []event.Event) (event.Position, error)

	// Read returns a stream's events in order, from that revision on. It may
	// return fewer than limit, but none only at the end of the stream.
	Read(ctx context.Context, stream event.Stream, from int64, limit int) ([]event.Record, error)

	// Last returns a stream's last event, or false if it has none.
	Last(ctx context.Context, stream event.Stream) (event.Record, bool, error)

	// Head returns the position of the mesh's last event.
	Head(ctx context.Context) (event.Position, error)

	// Follow hands over every event after the position, in order and in
	// batches of bounded size, and then new ones as they come. It returns only
	// with an error: that of ctx, of handle or of the log.
	Follow(ctx context.Context, after event.Position, handle func([]event.Record) error) error
}
