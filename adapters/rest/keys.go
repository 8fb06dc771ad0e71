package rest

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers"
)

func (s *Server) keyRoutes() {
	jsonRoute(s, created(operation("POST /v1/keys", "createKey", "Create a key")),
		func(ctx context.Context, r request, _ *none, key access.KeyRequest) (handlers.NewKey, error) {
			return s.app.CreateKey(ctx, r.by, key)
		})
	route(s, operation("GET /v1/keys", "listKeys", "List keys"),
		func(ctx context.Context, r request, p *Paged) (handlers.Page[handlers.KeyStatus], error) {
			return s.app.Keys(ctx, r.by, p.paging())
		})
	jsonRoute(s, operation("POST /v1/keys/{id}/expire", "expireKey", "End a key now, or at a given time"),
		func(ctx context.Context, r request, p *ByID, lifetime event.Lifetime) (handlers.KeyStatus, error) {
			return s.app.ExpireKey(ctx, r.by, p.ID, lifetime)
		})
	route(s, operation("POST /v1/keys/{id}/revoke", "revokeKey", "Revoke a key"),
		func(ctx context.Context, r request, p *ByID) (handlers.KeyStatus, error) {
			return s.app.RevokeKey(ctx, r.by, p.ID)
		})
}
