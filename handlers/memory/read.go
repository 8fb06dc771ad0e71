package memory

import (
	"cmp"
	"context"
	"strconv"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

func (s *Service) streamOf(ctx context.Context, slot memory.Slot) (string, error) {
	return s.Cells.Named(ctx, slot.StreamID())
}

// Memory returns what a key holds.
func (s *Service) Memory(ctx context.Context, by command.Caller, slot memory.Slot) (MemoryItem, error) {
	item, err := readScope(ctx, s, by, slot.Scope, func(scope memory.Scope) (item MemoryItem, err error) {
		slot.Scope = scope
		if err := slot.Check(); err != nil {
			return item, err
		}
		stream, err := s.streamOf(ctx, slot)
		if err != nil {
			return item, err
		}
		last, err := s.Cells.Last(ctx, stream)
		if err != nil {
			return item, err
		}
		set, exists := last.Fact.(memory.Set)
		if !exists || last.Erased {
			return item, slot.Missing()
		}
		item = itemOf(last)
		item.Embedding = set.Embedding
		return item, nil
	})
	if err != nil {
		return item, err
	}
	return item, show(ctx, s, by, item)
}

// MemoryKeys lists the selected keys in order.
func (s *Service) MemoryKeys(ctx context.Context, by command.Caller, scope memory.Scope, only memory.Selection, want paging.Request) (paging.Page[MemoryItem], error) {
	if err := only.MinTrust.CheckAs("min_trust"); err != nil {
		return paging.Page[MemoryItem]{}, err
	}
	page, err := readScope(ctx, s, by, scope, func(scope memory.Scope) (page paging.Page[MemoryItem], err error) {
		if err := s.Node.AwaitView(ctx, s.View); err != nil {
			return page, err
		}
		entries, err := s.View.MemoryKeys(ctx, scope, only, want.After, want.Limit)
		if err != nil {
			return page, err
		}
		items, err := itemsOf(entries)
		return paging.Of(items, func(item MemoryItem) string { return item.Key }), err
	})
	if err != nil {
		return page, err
	}
	return page, show(ctx, s, by, page.Items...)
}

// MemoryHistory lists every version of a key, oldest first. A key is a stream, so this reads the log and no view.
func (s *Service) MemoryHistory(ctx context.Context, by command.Caller, slot memory.Slot, want paging.Request) (paging.Page[MemoryItem], error) {
	page, err := readScope(ctx, s, by, slot.Scope, func(scope memory.Scope) (page paging.Page[MemoryItem], err error) {
		slot.Scope = scope
		if err := slot.Check(); err != nil {
			return page, err
		}
		stream, err := s.streamOf(ctx, slot)
		if err != nil {
			return page, err
		}
		cell, err := s.Cells.Current(ctx, stream)
		if err != nil {
			return page, err
		}
		// The version n is at the revision n-1, so the page after it begins at the revision n.
		from, err := strconv.ParseInt(cmp.Or(want.After, "0"), 10, 64)
		if want.After != "" && (err != nil || from < 1 || from > cell.Next) {
			return page, fault.InvalidCursor.At("after", "%.40q is not a version of the key", want.After)
		}
		entries, err := paging.ReadStream(ctx, s.Node, s.Cells.Name(stream), from, cell.Next, want.Limit)
		if err != nil {
			return page, err
		}
		items, err := itemsOf(entries)
		return paging.Of(items, func(item MemoryItem) string { return strconv.FormatInt(item.Version, 10) }), err
	})
	if err != nil {
		return page, err
	}
	return page, show(ctx, s, by, page.Items...)
}

// MemoryMatch is a key that a search found.
type MemoryMatch struct { //nolint:revive // It is the name in the OpenAPI document.
	MemoryItem
	Score float64 `json:"score" doc:"The cosine of the two embeddings."`
}

// MemoryMatches is the answer to a search.
type MemoryMatches struct { //nolint:revive // It is the name in the OpenAPI document.
	Items []MemoryMatch `json:"items" doc:"The nearest first."`
}

// SearchMemory returns the keys whose embeddings are nearest to one.
func (s *Service) SearchMemory(ctx context.Context, by command.Caller, scope memory.Scope, search memory.Search) (MemoryMatches, error) {
	matches, err := readScope(ctx, s, by, scope, func(scope memory.Scope) (MemoryMatches, error) {
		matches := MemoryMatches{[]MemoryMatch{}}
		if err := s.Node.AwaitView(ctx, s.View); err != nil {
			return matches, err
		}
		ranked, err := s.View.SearchMemory(ctx, scope, search)
		if err != nil {
			return matches, err
		}
		for _, match := range ranked {
			e, err := memory.Streams.Decode(match.Item.Body)
			if err != nil {
				return matches, err
			}
			matches.Items = append(matches.Items, MemoryMatch{itemOf(e), match.Score})
		}
		return matches, nil
	})
	if err != nil {
		return matches, err
	}
	return matches, show(ctx, s, by, matches.Items...)
}
