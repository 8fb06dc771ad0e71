// Package memory is the keys and values that agents share, in scopes.
package memory

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/projections/engine"
	view "github.com/parley/parley/projections/memory"
)

// Calls says who takes part in a tree of calls.
type Calls interface {
	Tree(ctx context.Context, callID string) (call.Tree, error)
}

// Trust follows an entry from its writer to its readers.
type Trust interface {
	TrustOf(ctx context.Context, by access.Principal, work trust.Work) (trust.Label, error)
	Read(ctx context.Context, by command.Caller, label trust.Label) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Calls     Calls
	Trust     Trust
	Cells     *command.Streams[memory.Cell]
	Sessions  *command.Streams[memory.Session]
}

// MemoryItem is one version of a key.
type MemoryItem struct { //nolint:revive // It is the name in the OpenAPI document.
	memory.Slot
	Version    int64       `json:"version"`
	Value      codec.Raw   `json:"value,omitzero" doc:"Absent for a deletion, and in the answer to a write."`
	Embedding  codec.Raw   `json:"embedding,omitzero" doc:"Only when one key is read."`
	Metadata   codec.Raw   `json:"metadata,omitzero"`
	Trust      trust.Level `json:"trust,omitzero" doc:"That of the work that wrote it, unless an admin has relabelled it."`
	ReadOnly   bool        `json:"read_only,omitzero"`
	Relabelled bool        `json:"relabelled,omitzero" doc:"This version changed only trust or read_only."`
	Deleted    bool        `json:"deleted,omitzero"`
	Erased     bool        `json:"erased,omitzero" doc:"This version's key and content were erased."`
	UpdatedAt  time.Time   `json:"updated_at,omitzero"`
	UpdatedBy  event.Actor `json:"updated_by,omitzero"`
}

func (i MemoryItem) label() trust.Label { return i.Trust.From(trust.Memory(string(i.Scope), i.Key)) }

// show records that the caller is about to see some entries.
func show[T interface{ label() trust.Label }](ctx context.Context, s *Service, by command.Caller, items ...T) error {
	var worst trust.Label
	for _, item := range items {
		worst = trust.Worst(worst, item.label())
	}
	return s.Trust.Read(ctx, by, worst)
}

func itemOf(e event.Event) MemoryItem {
	item := MemoryItem{Trust: cmp.Or(e.Trust, trust.Internal), UpdatedAt: e.Recorded, UpdatedBy: e.Actor, Erased: e.Erased}
	switch fact := e.Fact.(type) {
	case memory.Set:
		item.Slot, item.Version, item.Value, item.Metadata = fact.Slot, fact.Version, fact.Value, fact.Metadata
		item.ReadOnly, item.Relabelled = fact.ReadOnly, fact.Relabelled
	case memory.Deleted:
		item.Slot, item.Version, item.Deleted = fact.Slot, fact.Version, true
	}
	return item
}

func itemsOf(entries engine.Part[engine.Entry]) (engine.Part[MemoryItem], error) {
	items := engine.Part[MemoryItem]{Items: make([]MemoryItem, len(entries.Items)), More: entries.More}
	for i, entry := range entries.Items {
		e, err := memory.Streams.Decode(entry.Body)
		if err != nil {
			return items, err
		}
		items.Items[i] = itemOf(e)
	}
	return items, nil
}
