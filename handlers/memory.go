package handlers

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/projections"
)

// MemoryItem is one version of a key.
type MemoryItem struct {
	memory.Slot
	Version   int64       `json:"version"`
	Value     codec.Raw   `json:"value,omitzero" doc:"Absent for a deletion, and in the answer to a write."`
	Embedding codec.Raw   `json:"embedding,omitzero" doc:"Only when one key is read."`
	Metadata  codec.Raw   `json:"metadata,omitzero"`
	Deleted   bool        `json:"deleted,omitzero"`
	UpdatedAt time.Time   `json:"updated_at,omitzero"`
	UpdatedBy event.Actor `json:"updated_by,omitzero"`
}

func itemOf(e event.Event) MemoryItem {
	item := MemoryItem{UpdatedAt: e.Recorded, UpdatedBy: e.Actor}
	switch fact := e.Fact.(type) {
	case memory.Set:
		item.Slot, item.Version, item.Value, item.Metadata = fact.Slot, fact.Version, fact.Value, fact.Metadata
	case memory.Deleted:
		item.Slot, item.Version, item.Deleted = fact.Slot, fact.Version, true
	}
	return item
}

func itemsOf(entries projections.Part[projections.Entry]) (projections.Part[MemoryItem], error) {
	items := projections.Part[MemoryItem]{Items: make([]MemoryItem, len(entries.Items)), More: entries.More}
	for i, entry := range entries.Items {
		e, err := memory.Streams.Decode(entry.Body)
		if err != nil {
			return items, err
		}
		items.Items[i] = itemOf(e)
	}
	return items, nil
}

// SetMemory gives a key new content.
func (a *App) SetMemory(ctx context.Context, by Caller, slot memory.Slot, write memory.Write) (MemoryItem, error) {
	if err := write.Check(a.config.MaxEventBytes); err != nil {
		return MemoryItem{}, err
	}
	return a.changeMemory(ctx, by, slot, named("memory.set", write), func(cell memory.Cell, slot memory.Slot) ([]event.Fact, error) {
		return cell.Set(slot, write)
	})
}

// DeleteMemory removes a key. For one that does not exist, the answer has version 0.
func (a *App) DeleteMemory(ctx context.Context, by Caller, slot memory.Slot, condition memory.Condition) (MemoryItem, error) {
	return a.changeMemory(ctx, by, slot, named("memory.delete", condition), func(cell memory.Cell, slot memory.Slot) ([]event.Fact, error) {
		return cell.Delete(slot, condition)
	})
}

func (a *App) changeMemory(
	ctx context.Context, by Caller, slot memory.Slot, request any, decide func(memory.Cell, memory.Slot) ([]event.Fact, error),
) (item MemoryItem, err error) {
	if err = slot.Check(); err == nil {
		slot.Scope, err = a.enterScope(ctx, by.Principal, slot.Scope, toWrite)
	}
	if err != nil {
		return item, err
	}
	result, err := a.cells.execute(ctx, slot.StreamID(), command[memory.Cell]{by: by, request: request,
		decide: func(t *turn[memory.Cell]) ([]event.Fact, error) { return decide(t.state, slot) }})
	if len(result.events) == 0 {
		return MemoryItem{Slot: slot, Deleted: true}, err
	}
	item = itemOf(result.events[0])
	item.Value, item.Metadata = nil, nil
	return item, err
}

// Memory returns what a key holds.
func (a *App) Memory(ctx context.Context, by Caller, slot memory.Slot) (MemoryItem, error) {
	return readScope(ctx, a, by.Principal, slot.Scope, func(scope memory.Scope) (item MemoryItem, err error) {
		slot.Scope = scope
		if err := slot.Check(); err != nil {
			return item, err
		}
		var last event.Event
		record, found, err := a.log.Last(ctx, a.cells.name(slot.StreamID()))
		if err = logTrouble(err); found {
			last, err = memory.Streams.Decode(record.Bytes)
		}
		set, exists := last.Fact.(memory.Set)
		if err != nil || !exists {
			return item, cmp.Or(err, error(fault.NotFound.At("key", "%s has no key %q", scope, slot.Key)))
		}
		item = itemOf(last)
		item.Embedding = set.Embedding
		return item, nil
	})
}

// MemoryKeys lists the keys that begin with a prefix, in order.
func (a *App) MemoryKeys(ctx context.Context, by Caller, scope memory.Scope, prefix string, paging Paging) (Page[MemoryItem], error) {
	return readScope(ctx, a, by.Principal, scope, func(scope memory.Scope) (Page[MemoryItem], error) {
		if err := a.settle(ctx); err != nil {
			return Page[MemoryItem]{}, err
		}
		entries, unread := a.views.MemoryKeys(ctx, scope, prefix, paging.After, paging.Limit)
		items, err := itemsOf(entries)
		return pageOf(items, func(item MemoryItem) string { return item.Key }), cmp.Or(unread, err)
	})
}

// MemoryHistory lists every version of a key, oldest first.
func (a *App) MemoryHistory(ctx context.Context, by Caller, slot memory.Slot, paging Paging) (Page[MemoryItem], error) {
	return readScope(ctx, a, by.Principal, slot.Scope, func(scope memory.Scope) (page Page[MemoryItem], err error) {
		slot.Scope = scope
		if err := cmp.Or(slot.Check(), a.settle(ctx)); err != nil {
			return page, err
		}
		stream, after := a.cells.name(slot.StreamID()), int64(0)
		if paging.After != "" {
			version, _ := strconv.ParseInt(paging.After, 10, 64) // No event has the version 0.
			after, err = a.place(ctx, a.views.Seq, "", event.Ref{Stream: stream, Revision: version - 1}, func() error {
				return fault.InvalidCursor.At("after", "%.40q is not a version of the key", paging.After)
			})
		}
		if err != nil {
			return page, err
		}
		entries, unread := a.views.History(ctx, projections.Filter{Stream: stream}, after, paging.Limit)
		items, err := itemsOf(entries)
		return pageOf(items, func(item MemoryItem) string { return strconv.FormatInt(item.Version, 10) }), cmp.Or(unread, err)
	})
}

// MemoryMatch is a key that a search found.
type MemoryMatch struct {
	MemoryItem
	Score float64 `json:"score" doc:"The cosine of the two embeddings."`
}

// MemoryMatches is the answer to a search.
type MemoryMatches struct {
	Items []MemoryMatch `json:"items" doc:"The nearest first."`
}

// SearchMemory returns the keys whose embeddings are nearest to one.
func (a *App) SearchMemory(ctx context.Context, by Caller, scope memory.Scope, search memory.Search) (MemoryMatches, error) {
	return readScope(ctx, a, by.Principal, scope, func(scope memory.Scope) (MemoryMatches, error) {
		matches := MemoryMatches{[]MemoryMatch{}}
		if err := a.settle(ctx); err != nil {
			return matches, err
		}
		ranked, err := a.views.SearchMemory(ctx, scope, search)
		for _, match := range ranked {
			e, err := memory.Streams.Decode(match.Item.Body)
			if err != nil {
				return matches, err
			}
			matches.Items = append(matches.Items, MemoryMatch{itemOf(e), match.Score})
		}
		return matches, err
	})
}

// MemoryChange is a new version of a key, and its place among the scope's changes.
type MemoryChange struct {
	MemoryItem
	Cursor string `json:"cursor"`
}

// MemoryChanges is what has happened in a scope since a cursor.
type MemoryChanges struct {
	Items  []MemoryChange `json:"items"`
	Cursor string         `json:"cursor" doc:"Pass it as after to get what follows."`
}

// MemoryChanges returns the changes after a cursor or, without one, from now on.
// If there are none, it waits that long for one.
func (a *App) MemoryChanges(ctx context.Context, by Caller, scope memory.Scope, prefix string, paging Paging, wait time.Duration) (MemoryChanges, error) {
	scope, err := a.enterScope(ctx, by.Principal, scope, toRead)
	if err != nil {
		return MemoryChanges{}, err
	}
	after, cursor, err := a.placeInScope(ctx, scope, paging.After)
	if err != nil {
		return MemoryChanges{}, err
	}
	return awaitState(ctx, a, by.Principal, projections.ChangesIn(scope), wait, func(by access.Principal) (MemoryChanges, bool, error) {
		changes, err := readScope(ctx, a, by, scope, func(scope memory.Scope) (MemoryChanges, error) {
			entries, unread := a.views.MemoryChanges(ctx, scope, prefix, after, paging.Limit)
			items, err := itemsOf(entries)
			changes := MemoryChanges{make([]MemoryChange, len(items.Items)), cursor}
			for i, item := range items.Items {
				changes.Cursor = entries.Items[i].Ref.String()
				changes.Items[i] = MemoryChange{item, changes.Cursor}
			}
			return changes, cmp.Or(unread, err)
		})
		return changes, len(changes.Items) > 0, err
	})
}

// placeInScope returns the seq of a cursor. For none, it returns those of the scope's last change.
func (a *App) placeInScope(ctx context.Context, scope memory.Scope, cursor string) (int64, string, error) {
	if err := a.settle(ctx); err != nil || cursor == FromStart {
		return 0, cursor, err
	}
	if cursor == "" {
		last, err := a.views.LastMemoryChange(ctx, scope)
		return last.Seq, cmp.Or(last.Ref.String(), FromStart), err
	}
	refusal := func() error { return fault.InvalidCursor.At("after", "%.200q names no change in %s", cursor, scope) }
	ref, err := event.ParseRef(cursor)
	if err != nil || !strings.HasPrefix(string(ref.Stream), string(a.cells.name(string(scope)+"."))) {
		return 0, "", refusal()
	}
	seq, err := a.place(ctx, a.views.Seq, "", ref, refusal)
	return seq, cursor, err
}
