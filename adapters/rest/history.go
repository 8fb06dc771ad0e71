package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers"
	"github.com/parley/parley/projections"
)

const (
	eventStreamType = "text/event-stream"
	// keepAliveInterval is below the idle timeout of common proxies.
	keepAliveInterval  = 15 * time.Second
	streamWriteTimeout = 30 * time.Second
)

type historyQuery struct {
	Type        string `query:"type" doc:"An event type, or the start of one followed by *."`
	Stream      string `query:"stream" doc:"A parleystream."`
	Heartbeats  bool   `query:"heartbeats" default:"true" doc:"false leaves heartbeats out."`
	After       string `query:"after" doc:"A cursor, or start. Without one, a page begins at the start and a stream at the present."`
	Limit       int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	LastEventID string `header:"Last-Event-ID" doc:"Resumes a stream, and overrides after."`
}

// EventPage is a page of CloudEvents.
type EventPage handlers.Page[codec.Raw]

func (s *Server) historyRoutes() {
	history := operation("GET /v1/events", "history", "Read history, or follow it with Accept: text/event-stream")
	history.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{
		applicationJSON: {Schema: schemaOf[EventPage](s)},
		eventStreamType: {Schema: &huma.Schema{Type: huma.TypeString}},
	}}}
	rawRoute(s, history, func(ctx context.Context, r request, p *historyQuery) (func(), error) {
		filter := projections.Filter{Type: p.Type, Stream: event.Stream(p.Stream), SkipHeartbeats: !p.Heartbeats}
		if strings.Contains(r.Header.Get("Accept"), eventStreamType) {
			tail, err := s.app.Tail(ctx, r.by, filter, cmp.Or(p.LastEventID, p.After))
			return func() { s.stream(ctx, r.w, tail) }, err
		}
		page, err := s.app.History(ctx, r.by, filter, handlers.Paging{After: p.After, Limit: p.Limit})
		return func() { writeJSON(r.w, http.StatusOK, applicationJSON, EventPage(page)) }, err
	})
}

// stream writes server-sent events. A stored event has no line break, so it is one data line.
func (s *Server) stream(ctx context.Context, w http.ResponseWriter, tail *handlers.Tail) {
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	if tail.Start != "" {
		// An id alone dispatches nothing, but lets a client resume before its first event.
		fmt.Fprintf(w, "id: %s\n\n", tail.Start)
	}
	// Flush reports any failed write.
	for control := http.NewResponseController(w); control.Flush() == nil; {
		page, err := tail.Next(ctx, time.After(keepAliveInterval))
		if control.SetWriteDeadline(time.Now().Add(streamWriteTimeout)) != nil {
			return
		}
		if err != nil {
			problem, _ := codec.Encode(s.problem(ctx, err))
			fmt.Fprintf(w, "event: problem\ndata: %s\n\n", problem)
			return
		}
		for _, entry := range page {
			fmt.Fprintf(w, "id: %s\ndata: %s\n\n", entry.Ref, []byte(entry.Body))
		}
		select {
		case <-s.app.Draining():
			return
		default:
		}
		if len(page) == 0 {
			fmt.Fprint(w, ": keep-alive\n\n")
		}
	}
}
