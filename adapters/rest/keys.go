package rest

import (
	"context"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/keys"
	"github.com/parley/parley/handlers/paging"
)

type keyNamesQuery struct {
	IDs string `query:"ids" doc:"Up to 100, with commas between."`
}

// KeyRoutes adds the routes of keys and of signing in.
func (s *Server) KeyRoutes(service *keys.Service) {
	s.sessions = service
	s.sessionRoutes(service)
	jsonRoute(s, created(operation("POST /v1/keys", "createKey", "Create a key")),
		func(ctx context.Context, r request, _ *none, key access.KeyRequest) (keys.NewKey, error) {
			return service.CreateKey(ctx, r.by, key)
		})
	route(s, operation("GET /v1/keys", "listKeys", "List keys"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[keys.KeyStatus], error) {
			return service.Keys(ctx, r.by, p.paging())
		})
	route(s, operation("GET /v1/key-names", "listKeyNames", "Look up the names of keys by their ids"),
		func(ctx context.Context, r request, p *keyNamesQuery) (paging.Page[keys.KeyName], error) {
			return service.Names(ctx, r.by, strings.Split(p.IDs, ","))
		})
	jsonRoute(s, operation("POST /v1/keys/{id}/expire", "expireKey", "End a key now, or at a given time"),
		func(ctx context.Context, r request, p *ByID, lifetime event.Lifetime) (keys.KeyStatus, error) {
			return service.ExpireKey(ctx, r.by, p.ID, lifetime)
		})
	jsonRoute(s, operation("POST /v1/keys/{id}/revoke", "revokeKey", "Revoke a key, and list or revoke what it made"),
		func(ctx context.Context, r request, p *ByID, with control.Revocation) (keys.RevokedKey, error) {
			return service.RevokeKey(ctx, r.by, p.ID, with)
		})
	jsonRoute(s, operation("POST /v1/keys/{id}/hand-over", "handOverAgents", "Give a key's agents to another key"),
		func(ctx context.Context, r request, p *ByID, h mesh.Handover) (mesh.HandedOver, error) {
			return service.HandOver(ctx, r.by, p.ID, h)
		})
}
