// Package erasures finds payloads, destroys their keys, and sees that no copy is left. It keeps legal holds and retention too.
package erasures

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/erasures"
)

// Keys are those that payloads are encrypted under.
type Keys interface {
	// Key returns the zero Key for one that was destroyed.
	Key(ctx context.Context, id erasure.KeyID) (erasure.Key, error)
	Destroy(ctx context.Context, slots map[string][]int) error
	// Reclaim reports whether the log's files have lost the keys that were destroyed.
	Reclaim(ctx context.Context) (gone bool, err error)
}

// Views is the file of this node's views.
type Views interface {
	Purged(ctx context.Context) (count int64, err error)
	Purge(ctx context.Context, erased iter.Seq2[[]event.Ref, error], count int64) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	MasterKey access.MasterKey
	Keys      Keys
	Views     Views
	// Forget empties this node's caches of keys, and then those of payloads.
	Forget func()

	Listings *command.Streams[erasure.Listing]
	Ledger   *command.Streams[erasure.Ledger]
	Purges   *command.Streams[erasure.Purges]

	// searching has the *search of each id that this node is searching for.
	searching sync.Map
	// passes belongs to the reactor of retention.
	passes map[erasure.Kind]pass
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{
		reactor.EveryOrOnNews("eraser", time.Second, view.Changes, s.advance),
		reactor.Every("retention", time.Second, s.applyRetention),
	}
}

func (s *Service) ledger(ctx context.Context) (erasure.Ledger, error) {
	return s.Ledger.State(ctx, erasure.LedgerID)
}

// NeedErasable refuses a mesh that keeps its payloads in the clear.
func (s *Service) NeedErasable() error {
	if s.Node.Lookup.IsZero() {
		return fault.NotErasable.New("this mesh keeps its payloads in the clear; start the server with --erasable, and those that come from then on can be erased")
	}
	return nil
}

// Erasures lists them, newest first.
func (s *Service) Erasures(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[erasure.Erasure], error) {
	if err := by.Need(access.ReadAll); err != nil {
		return paging.Page[erasure.Erasure]{}, err
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return paging.Page[erasure.Erasure]{}, err
	}
	found, err := s.View.Erasures(ctx, want.After, want.Limit)
	return paging.Of(found, func(x erasure.Erasure) string { return x.ID }), err
}

// Erasure returns one once it is done, or the wait is over.
func (s *Service) Erasure(ctx context.Context, by command.Caller, id string, wait time.Duration) (ErasureReport, error) {
	return directory.LongPoll(ctx, s.Directory, by.Principal, view.Changes, wait, func(by access.Principal) (ErasureReport, bool, error) {
		if err := by.Need(access.ReadAll); err != nil {
			return ErasureReport{}, false, err
		}
		x, err := s.current(ctx, id)
		return reportOf(x), x.Status == erasure.Done, err
	})
}

func (s *Service) current(ctx context.Context, id string) (erasure.Erasure, error) {
	if running, ok := s.searching.Load(id); ok {
		return running.(*search).progress(), nil
	}
	if err := s.Node.AwaitViewAtHead(ctx, s.View); err != nil {
		return erasure.Erasure{}, err
	}
	x, found, err := s.View.Erasure(ctx, id)
	if err == nil && !found {
		err = fault.NotFound.At("id", "there is no erasure %.80q", id)
	}
	return x, err
}
