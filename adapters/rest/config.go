package rest

import (
	"context"

	"github.com/parley/parley/handlers/config"
)

// ConfigRoutes adds the routes that keep the set-up in a file.
func (s *Server) ConfigRoutes(service *config.Service) {
	route(s, operation("GET /v1/config", "exportConfig", "Export the set-up, with no secret in it"),
		func(ctx context.Context, r request, _ *none) (config.SetupExport, error) {
			return service.Export(ctx, r.by)
		})
	jsonRoute(s, operation("POST /v1/config/diff", "diffConfig", "Compare a file with the set-up"),
		func(ctx context.Context, r request, _ *none, file config.SetupFile) (config.Comparison, error) {
			return service.Diff(ctx, r.by, file)
		})
	jsonRoute(s, operation("POST /v1/config/apply", "applyConfig", "Make the set-up match a file"),
		func(ctx context.Context, r request, _ *none, file config.SetupFile) (config.Comparison, error) {
			return service.Apply(ctx, r.by, file)
		})
}
