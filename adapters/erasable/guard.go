package erasable

import (
	"context"
	"slices"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

var errNoKeys = fault.Unavailable.New("the mesh has become erasable, and this node is about to start again")

// Guard is the shared log of a node that does not encrypt. Another node may begin to at any
// time, and until this one has started again it would take placeholders for payloads.
type Guard struct{ command.Log }

func isEncrypted(record event.Record) bool {
	_, encrypted := erasure.Parse(record.Bytes)
	return encrypted
}

// Read implements command.Log.
func (g Guard) Read(ctx context.Context, stream event.Stream, from int64, limit int) ([]event.Record, error) {
	records, err := g.Log.Read(ctx, stream, from, limit)
	if slices.ContainsFunc(records, isEncrypted) {
		return nil, errNoKeys
	}
	return records, err
}

// Last implements command.Log.
func (g Guard) Last(ctx context.Context, stream event.Stream) (event.Record, bool, error) {
	record, found, err := g.Log.Last(ctx, stream)
	if isEncrypted(record) {
		return event.Record{}, false, errNoKeys
	}
	return record, found, err
}

// Follow implements command.Log. It hands over all before the first encrypted event, which tells the node to start again, and then waits for that.
func (g Guard) Follow(ctx context.Context, after event.Position, handle func([]event.Record) error) error {
	return g.Log.Follow(ctx, after, func(records []event.Record) error {
		first := slices.IndexFunc(records, isEncrypted)
		if first < 0 {
			return handle(records)
		}
		if first > 0 {
			if err := handle(records[:first]); err != nil {
				return err
			}
		}
		<-ctx.Done()
		return ctx.Err()
	})
}
