package rest

import (
	"context"

	"github.com/parley/parley/handlers/rotation"
)

// RotationRoutes adds the routes of the master key.
func (s *Server) RotationRoutes(service *rotation.Service) {
	route(s, operation("GET /v1/master-key", "getMasterKey", "List the master keys, and the tokens that each has made"),
		func(ctx context.Context, r request, _ *none) (rotation.MasterKeyStatus, error) {
			return service.Status(ctx, r.by)
		})
	route(s, operation("POST /v1/master-key/retire", "retireMasterKey", "End the tokens of the earlier master keys"),
		func(ctx context.Context, r request, _ *none) (rotation.MasterKeyChange, error) {
			return service.Retire(ctx, r.by)
		})
	jsonRoute(s, operation("POST /v1/master-key/rotate", "rotateMasterKey", "Move the mesh to a new master key"),
		func(ctx context.Context, r request, _ *none, wanted rotation.RotationRequest) (rotation.MasterKeyChange, error) {
			return service.Rotate(ctx, r.by, wanted)
		})
	route(s, operation("POST /v1/keys/{id}/renew", "renewKey", "Get a key's token under the current master key"),
		func(ctx context.Context, r request, p *ByID) (rotation.RenewedKey, error) {
			return service.Renew(ctx, r.by, p.ID)
		})
}
