package rest

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers"
)

type inboxQuery struct {
	ByID
	Waiting
	After string `query:"after" doc:"A cursor: read on from there without acking first."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

func (s *Server) inboxRoutes() {
	route(s, operation("GET /v1/agents/{id}/inbox/depth", "getInboxDepth", "Count what an agent has not acked"),
		func(ctx context.Context, r request, p *ByID) (handlers.Depth, error) {
			return s.app.InboxDepth(ctx, r.by, p.ID)
		})
	route(s, operation("GET /v1/agents/{id}/inbox", "readInbox", "Read what an agent has not acked"),
		func(ctx context.Context, r request, p *inboxQuery) (handlers.Mail, error) {
			wait, err := p.duration()
			if err != nil {
				return handlers.Mail{}, err
			}
			after, err := event.ParseRef(p.After)
			if err != nil {
				return handlers.Mail{}, fault.Within("after", err)
			}
			return s.app.ReadInbox(ctx, r.by, p.ID, after, p.Limit, wait)
		})
	jsonRoute(s, operation("POST /v1/agents/{id}/inbox/ack", "ack", "Acknowledge an inbox up to a cursor"),
		func(ctx context.Context, r request, p *ByID, ack handlers.Ack) (handlers.Ack, error) {
			return s.app.Ack(ctx, r.by, p.ID, ack)(ctx)
		})

	connect := operation("GET /v1/agents/{id}/connect", "connect", "Open an agent's WebSocket")
	connect.DefaultStatus = http.StatusSwitchingProtocols
	connect.Responses = map[string]*huma.Response{"101": {Description: "The frames are described in docs/websocket.md."}}
	rawRoute(s, connect, func(_ context.Context, r request, p *ByID) (func(), error) {
		if !r.by.Is(p.ID) {
			return nil, r.by.Impersonates("id", p.ID)
		}
		if r.Header.Get("Upgrade") == "" {
			return nil, fault.MalformedRequest.At("Upgrade", "this route is a WebSocket")
		}
		return func() { s.acceptSocket(r, p.ID) }, nil
	})
}
