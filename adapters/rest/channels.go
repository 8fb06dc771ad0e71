package rest

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/slack"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/handlers"
)

func (s *Server) channelRoutes() {
	route(s, operation("GET /v1/channels", "listChannels", "List the places where people are told of approvals, alerts and incidents"),
		func(ctx context.Context, r request, p *Paged) (handlers.Page[handlers.Channel], error) {
			return s.app.Channels(ctx, r.by, p.paging())
		})
	jsonRoute(s, operation("PUT /v1/channels/{name}", "setChannel", "Set a channel up"),
		func(ctx context.Context, r request, p *ByName, definition channel.Setup) (handlers.Channel, error) {
			return s.app.SetChannel(ctx, r.by, p.Name, definition)
		})
	route(s, operation("DELETE /v1/channels/{name}", "removeChannel", "Remove a channel"),
		func(ctx context.Context, r request, p *ByName) (channel.Removed, error) {
			return s.app.RemoveChannel(ctx, r.by, p.Name)
		})
	signedRoute(s, operation("POST /hooks/slack/{name}", "receiveSlackClick", "Take a click on a Slack button; its signature stands in for a token"),
		"name", &huma.Response{Description: "The person is told of the outcome in Slack."},
		func(ctx context.Context, _ http.ResponseWriter, name string, request trigger.Request) error {
			return slack.Answer(ctx, s.app, name, request)
		})
}
