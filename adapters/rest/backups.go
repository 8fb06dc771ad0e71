package rest

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/adapters/backupfile"
	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/handlers/paging"
)

type heldQuery struct {
	backups.HeldFilter
	Paged
}

// BackupRoutes adds the routes of backups, and of the work that a restore holds.
func (s *Server) BackupRoutes(service *backups.Service) {
	downloadRoute(s, operation("POST /v1/backups", "takeBackup", "Download a backup of the embedded log"),
		"application/octet-stream", &huma.Schema{Type: huma.TypeString, Format: "binary"},
		func(ctx context.Context, r request, _ *none, d *download) error {
			return service.Take(ctx, r.by, backupfile.NewWriter(d))
		})
	route(s, operation("GET /v1/held", "listHeldWork", "List the work that a restore holds, oldest first"),
		func(ctx context.Context, r request, p *heldQuery) (paging.Page[backups.HeldWork], error) {
			return service.Held(ctx, r.by, p.HeldFilter, p.paging())
		})
	route(s, operation("GET /v1/held/{id}", "getHeldWork", "Read one piece of held work"),
		func(ctx context.Context, r request, p *ByID) (backups.HeldWork, error) {
			return service.HeldWork(ctx, r.by, p.ID)
		})
	route(s, operation("POST /v1/held/release", "releaseAllHeldWork", "Let all held work go on, though it may have run already"),
		func(ctx context.Context, r request, _ *none) (backups.ReleasedWork, error) {
			return service.ReleaseAll(ctx, r.by)
		})
	route(s, operation("POST /v1/held/{id}/release", "releaseHeldWork", "Let held work go on, though it may have run already"),
		func(ctx context.Context, r request, p *ByID) (backups.ReleasedWork, error) {
			return service.Release(ctx, r.by, p.ID)
		})
	route(s, operation("POST /v1/held/{id}/cancel", "cancelHeldWork", "Keep held work from going on"),
		func(ctx context.Context, r request, p *ByID) (backups.HeldWork, error) {
			return service.Cancel(ctx, r.by, p.ID)
		})
}
