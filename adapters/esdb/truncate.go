package esdb

import (
	"context"
	"strconv"

	"github.com/parley/parley/domain/event"
)

// truncateBefore is the metadata that hides a stream's earlier events, until a scavenge removes them.
const truncateBefore = "$tb"

// Truncate implements command.Store.
func (l *Log) Truncate(ctx context.Context, first event.Ref) error {
	if first.Revision == 0 {
		return nil
	}
	metadata, err := l.metadataOf(ctx, first.Stream)
	if err != nil {
		return err
	}
	if hidden, _ := strconv.ParseInt(string(metadata[truncateBefore]), 10, 64); hidden >= first.Revision {
		return nil
	}
	metadata[truncateBefore] = strconv.AppendInt(nil, first.Revision, 10)
	return l.setMetadata(ctx, first.Stream, metadata)
}

// Reclaim implements command.Store. Only an operator can start a scavenge, so this just looks whether $all still shows a replaced event.
func (l *Log) Reclaim(ctx context.Context) (gone bool, _ error) {
	l.reclaiming.Lock()
	defer l.reclaiming.Unlock()
	// Waiting for a scavenge may take days, and this is all that it costs meanwhile.
	if lingering := l.lingering; lingering != (event.Position{}) {
		if found, err := l.finder.from(ctx, lingering); err != nil || found == lingering {
			return false, err
		}
	}
	l.lingering = event.Position{}
	for category := range l.catalog.All() {
		if category.Lifespan != event.Replaced {
			continue
		}
		var err error
		if l.lingering, err = l.firstReplaced(ctx, l.prefix+category.Name+"-"); err != nil || l.lingering != (event.Position{}) {
			return false, err
		}
	}
	return true, nil
}

// firstReplaced returns the position of an event that is not its stream's last, or the zero Position.
func (l *Log) firstReplaced(ctx context.Context, prefix string) (replaced event.Position, err error) {
	seen := map[string]event.Position{}
	err = l.finder.each(ctx, prefix, func(stream string, position event.Position) bool {
		// A read that is tried again begins again.
		if earlier, ok := seen[stream]; ok && earlier.Before(position) {
			replaced = earlier
			return false
		}
		seen[stream] = position
		return true
	})
	return replaced, err
}
