package rest

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/adapters/edge"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/history"
	"github.com/parley/parley/handlers/paging"
)

type historyQuery struct {
	Type        string `query:"type" doc:"An event type, or the start of one followed by *."`
	Stream      string `query:"stream" doc:"A parleystream."`
	Contains    string `query:"contains" maxLength:"200" doc:"Text that the event has somewhere, in the same case."`
	Heartbeats  bool   `query:"heartbeats" default:"true" doc:"false leaves heartbeats out."`
	After       string `query:"after" doc:"A cursor, or start. Without one, a page begins at the start and a stream at the present."`
	Newest      bool   `query:"newest" doc:"true makes pages go back from the present."`
	Partial     bool   `query:"partial" doc:"true ends a page after about 100 ms, even if it is empty; its next goes on from there. It is for auditors."`
	Limit       int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	LastEventID string `header:"Last-Event-ID" doc:"Resumes a stream, and overrides after."`
}

type eventPath struct {
	Cursor string `path:"cursor"`
}

// EventPage is a page of CloudEvents.
type EventPage paging.Page[codec.Raw]

func (p *historyQuery) filter() history.Filter {
	return history.Filter{Type: p.Type, Stream: event.Stream(p.Stream), Contains: p.Contains, SkipHeartbeats: !p.Heartbeats}
}

// HistoryRoutes adds the routes of history.
func (s *Server) HistoryRoutes(service *history.Service) {
	followable(s, operation("GET /v1/events", "history", "Read history, or follow it with Accept: text/event-stream"),
		func(ctx context.Context, r request, p *historyQuery) (EventPage, error) {
			filter := p.filter()
			filter.Backwards = p.Newest
			search := service.History
			if p.Partial {
				search = service.PartialHistory
			}
			page, err := search(ctx, r.by, filter, paging.Request{After: p.After, Limit: p.Limit})
			return EventPage(page), err
		}, historyEdge{s, service}.followHistory)
	route(s, operation("GET /v1/events/{cursor}", "getEvent", "Read one event"),
		func(ctx context.Context, r request, p *eventPath) (codec.Raw, error) {
			return service.Event(ctx, r.by, p.Cursor)
		})
	route(s, operation("GET /v1/activity", "getActivity", "Count recent events, and who sent to whom"),
		func(ctx context.Context, r request, _ *none) (history.Activity, error) {
			return service.Activity(ctx, r.by)
		})
}

// historyEdge has the routes that are too long to be written in place.
type historyEdge struct {
	*Server
	service *history.Service
}

func (s historyEdge) followHistory(ctx context.Context, r request, p *historyQuery) (feed, error) {
	tail, err := s.service.Tail(ctx, r.by, p.filter(), cmp.Or(p.LastEventID, p.After))
	if err != nil {
		return feed{}, err
	}
	return feed{start: tail.Start, next: func() ([]serverEvent, bool, error) {
		page, err := tail.Next(ctx, time.After(edge.KeepAliveInterval))
		events := make([]serverEvent, len(page))
		for i, entry := range page {
			events[i] = serverEvent{entry.Ref.String(), entry.Body}
		}
		return events, true, err
	}}, nil
}
