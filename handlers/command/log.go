// Package command is the loop that every change goes through: load a stream,
// decide, and append at the revision that was loaded. It knows no feature.
package command

import (
	"context"
	"errors"
	"slices"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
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

	Reader
}

// Store is a Log as it is kept, whose streams of event.Replaced events can lose all but their last.
type Store interface {
	Log

	// Truncate drops a stream's events before that one. Follow may show them until Reclaim says that they are gone.
	Truncate(ctx context.Context, first event.Ref) error

	// Reclaim does what it can to get those out of the log's files, and reports whether they all are.
	Reclaim(ctx context.Context) (gone bool, err error)

	// Unfinished returns what SetUnfinished last stored, or NoJob. The mark is no event, and no copy or backup has it.
	Unfinished(ctx context.Context) (Job, error)
	SetUnfinished(ctx context.Context, job Job) error
}

// Reader is a Log that cannot be written to.
type Reader interface {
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

var errAtHead = errors.New("the head is reached")

// ReadToHead hands over, in batches, all that the log holds now.
func ReadToHead(ctx context.Context, log Reader, handle func(records []event.Record, head event.Position) error) error {
	return ReadOnToHead(ctx, log, event.Position{}, handle)
}

// ReadOnToHead is ReadToHead for what lies after a position.
func ReadOnToHead(ctx context.Context, log Reader, after event.Position, handle func(records []event.Record, head event.Position) error) error {
	head, err := log.Head(ctx)
	if err != nil || !after.Before(head) {
		return LogError(err)
	}
	var handleErr error
	err = log.Follow(ctx, after, func(records []event.Record) error {
		// The head ends an append, and the end of a batch need not.
		atHead := !records[len(records)-1].Position.Before(head)
		if i := slices.IndexFunc(records, func(r event.Record) bool { return head.Before(r.Position) }); i >= 0 {
			records = records[:i]
		}
		if len(records) > 0 {
			handleErr = handle(records, head)
		}
		if atHead || handleErr != nil {
			return errAtHead
		}
		return nil
	})
	if errors.Is(err, errAtHead) {
		return handleErr
	}
	return LogError(err)
}

// LogError turns any failure of the log into a refusal that is worth a retry.
func LogError(err error) error {
	if _, isRefusal := errors.AsType[*fault.Error](err); err == nil || isRefusal {
		return err
	}
	return fault.Unavailable.New("the log is not available").Because(err)
}
