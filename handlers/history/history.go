// Package history reads and follows the events themselves.
package history

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/projections/engine"
	view "github.com/parley/parley/projections/history"
)

const (
	searchTimeout = 30 * time.Second
	tailPage      = 500
)

// Filter is the view's type, under a name that an edge may import.
type Filter = view.Filter

// Activity is the view's type, under a name that an edge may import.
type Activity = view.Activity

// Entry is the view's type, under a name that an edge may import.
type Entry = engine.Entry

// Trust follows events to whoever reads them.
type Trust interface {
	ReadEvents(ctx context.Context, by command.Caller, entries []Entry) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Trust     Trust
}

// History returns a page of events, oldest first. An agent without a reading
// role sees what it sent or received.
func (s *Service) History(ctx context.Context, by command.Caller, filter Filter, want paging.Request) (page paging.Page[codec.Raw], err error) {
	tail, err := s.openTail(ctx, by.Principal, filter, want.After)
	if err != nil {
		return page, err
	}
	found, err := tail.search(ctx, want.Limit)
	if err != nil {
		return page, err
	}
	return s.pageOf(ctx, by, found)
}

func (s *Service) pageOf(ctx context.Context, by command.Caller, found engine.Part[Entry]) (page paging.Page[codec.Raw], err error) {
	if err := s.Trust.ReadEvents(ctx, by, found.Items); err != nil {
		return page, err
	}
	entries := paging.Of(found, func(entry Entry) string { return entry.Ref.String() })
	return paging.Map(entries, func(entry Entry) codec.Raw { return entry.Body }), nil
}

// Event returns the one at a cursor, if History would show it to the caller.
func (s *Service) Event(ctx context.Context, by command.Caller, cursor string) (codec.Raw, error) {
	ref, _ := event.ParseRef(cursor)
	_, err := s.openTail(ctx, by.Principal, Filter{}, cursor)
	if errors.Is(err, fault.InvalidCursor) || err == nil && ref.IsZero() {
		return nil, fault.NotFound.At("cursor", "%.200q names no event in history", cursor)
	}
	if err != nil {
		return nil, err
	}
	e, err := s.Node.Event(ctx, ref)
	if err != nil {
		return nil, err
	}
	return e.Bytes, s.Trust.ReadEvents(ctx, by, []Entry{{Body: e.Bytes}})
}

// Latest lists the events of those types, newest first.
func (s *Service) Latest(ctx context.Context, by command.Caller, types []string, want paging.Request) (paging.Page[event.Event], error) {
	if err := by.Need(access.ReadAll); err != nil {
		return paging.Page[event.Event]{}, err
	}
	return paging.NewestEvents(ctx, s.Node, s.View.Reader, want, func(before int64) (engine.Part[Entry], error) {
		found, err := s.View.Newest(ctx, types, before, want.Limit)
		if err != nil {
			return found, err
		}
		return found, s.Trust.ReadEvents(ctx, by, found.Items)
	})
}

// Activity says how busy the mesh has been, and between whom.
func (s *Service) Activity(ctx context.Context, by command.Caller) (Activity, error) {
	if err := by.Need(access.ReadMetrics); err != nil {
		return Activity{}, err
	}
	if err := s.Node.AwaitView(ctx, s.View.WithCalls); err != nil {
		return Activity{}, err
	}
	return s.View.Activity(ctx, s.Node.Now())
}
