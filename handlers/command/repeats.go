package command

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/domain/event"
)

// quickIndexTimeout is how long FirstAnswerIfQuick waits.
const quickIndexTimeout = 250 * time.Millisecond

type keyed struct {
	actor event.Actor
	key   string
}

type identity struct{ source, id string }

// firstAnswer returns what the job's idempotency key has already stored in this stream.
func (tx *Transaction[S]) firstAnswer(ctx context.Context, j *job[S]) ([]event.Event, error) {
	if j.By.Key == "" || tx.Next == 0 || j.Repeats == DecisionKnows {
		return nil, nil
	}
	if j.Repeats == FirstAnswerIfQuick && !tx.indexIsQuick(ctx) {
		return nil, nil
	}
	events, err := tx.storedUnder(ctx, keyed{j.By.Actor, j.By.StoredKey()})
	if len(events) > 0 && events[0].Digest != j.digest && !events[0].Erased {
		return nil, j.By.KeyConflict()
	}
	return events, err
}

func (tx *Transaction[S]) indexIsQuick(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, quickIndexTimeout)
	defer cancel()
	return tx.AwaitView(ctx, tx.writer.index) == nil
}

func (tx *Transaction[S]) storedUnder(ctx context.Context, k keyed) ([]event.Event, error) {
	if staged, ok := tx.stagedByKey[k]; ok {
		return staged, nil
	}
	if err := tx.AwaitView(ctx, tx.writer.index); err != nil {
		return nil, err
	}
	revisions, err := tx.writer.index.UnderKey(tx.stream, k.actor, k.key)
	if err != nil {
		return nil, err
	}
	events, err := tx.stored(ctx, revisions)
	lookups := tx.writer.node.Lookup.Key
	return slices.DeleteFunc(events, func(e event.Event) bool { return e.Actor != k.actor || lookups.OfKey(e.Key) != lookups.OfKey(k.key) }), err
}

// StoredAs finds the earlier message in this stream that its sender gave that source and id.
func (tx *Transaction[S]) StoredAs(ctx context.Context, source, id string) (_ event.Event, found bool, _ error) {
	if staged, ok := tx.stagedByIdentity[identity{source, id}]; ok {
		return *staged, true, nil
	}
	if err := tx.AwaitView(ctx, tx.writer.index); err != nil {
		return event.Event{}, false, err
	}
	revisions, err := tx.writer.index.OfIdentity(tx.stream, source, id)
	if err != nil {
		return event.Event{}, false, err
	}
	events, err := tx.stored(ctx, revisions)
	if i := slices.IndexFunc(events, func(e event.Event) bool { return e.Source == source && e.ID == id }); i >= 0 {
		return events[i], true, nil
	}
	return event.Event{}, false, err
}

// stored reads those revisions of the stream, but for any that have aged out.
func (tx *Transaction[S]) stored(ctx context.Context, revisions []int64) (events []event.Event, _ error) {
	for len(revisions) > 0 {
		records, err := tx.writer.log.Read(ctx, tx.stream, revisions[0], len(revisions))
		if err != nil || len(records) == 0 {
			return events, LogError(err)
		}
		for _, record := range records {
			if _, wanted := slices.BinarySearch(revisions, record.Revision); !wanted {
				continue
			}
			e, err := tx.writer.node.Catalog.Decode(record)
			if err != nil {
				return nil, err
			}
			events = append(events, e)
		}
		read, _ := slices.BinarySearch(revisions, records[len(records)-1].Revision+1)
		revisions = revisions[read:]
	}
	return events, nil
}
