package rest

import (
	"context"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/handlers/erasures"
	"github.com/parley/parley/handlers/paging"
)

type (
	kindPath struct {
		Kind erasure.Kind `path:"kind" enum:"messages,calls,actions,webhooks,memory,other"`
	}
)

// ErasureRoutes adds the routes of erasures, legal holds and retention.
func (s *Server) ErasureRoutes(service *erasures.Service) {
	s.legalHoldRoutes(service)
	s.retentionRoutes(service)
	jsonRoute(s, operation("POST /v1/erasures", "erase", "Erase payloads, or see what would go"),
		func(ctx context.Context, r request, _ *none, asked erasure.ErasureRequest) (erasures.ErasureReport, error) {
			r.releaseBody()
			return service.Erase(ctx, r.by, asked)
		})
	route(s, operation("GET /v1/erasures", "listErasures", "List erasures, newest first"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[erasure.Erasure], error) {
			return service.Erasures(ctx, r.by, p.paging())
		})
	route(s, operation("GET /v1/erasures/{id}", "getErasure", "Read an erasure, or wait until it is done"),
		func(ctx context.Context, r request, p *waitingByID) (erasures.ErasureReport, error) {
			wait, err := p.duration()
			if err != nil {
				return erasures.ErasureReport{}, err
			}
			return service.Erasure(ctx, r.by, p.ID, wait)
		})
	downloadRoute(s, operation("GET /v1/erasure-list", "exportErasures", "Download the list of erasures, for a restore"), "application/jsonl", schemaOf[erasure.ErasureListLine](s),
		func(ctx context.Context, r request, _ *none, d *download) error {
			return service.Export(ctx, r.by, func(line erasure.ErasureListLine) error { return codec.WriteLine(d, line) })
		})
}

func (s *Server) legalHoldRoutes(service *erasures.Service) {
	route(s, operation("GET /v1/legal-holds", "listLegalHolds", "List the legal holds in force"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[erasure.LegalHold], error) {
			return service.Holds(ctx, r.by, p.paging())
		})
	jsonRoute(s, operation("PUT /v1/legal-holds/{name}", "placeLegalHold", "Keep some events from being erased"),
		func(ctx context.Context, r request, p *ByName, terms erasure.HoldTerms) (erasure.LegalHold, error) {
			return service.PlaceHold(ctx, r.by, erasure.HoldPlaced{Name: p.Name, HoldTerms: terms})
		})
	jsonRoute(s, operation("POST /v1/legal-holds/{name}/release", "releaseLegalHold", "End a legal hold"),
		func(ctx context.Context, r request, p *ByName, release erasure.HoldRelease) (erasure.HoldReleased, error) {
			return service.ReleaseHold(ctx, r.by, erasure.HoldReleased{Name: p.Name, HoldRelease: release})
		})
}

func (s *Server) retentionRoutes(service *erasures.Service) {
	route(s, operation("GET /v1/retention", "listRetention", "List for how long payloads are kept"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[erasure.RetentionRule], error) {
			return service.Retention(ctx, r.by, p.paging())
		})
	jsonRoute(s, operation("PUT /v1/retention/{kind}", "setRetention", "Erase the payloads of a kind once they reach an age"),
		func(ctx context.Context, r request, p *kindPath, keeping erasure.Retention) (erasure.RetentionRule, error) {
			return service.SetRetention(ctx, r.by, erasure.RuleSet{Kind: p.Kind, Retention: keeping})
		})
	route(s, operation("DELETE /v1/retention/{kind}", "removeRetention", "Keep the payloads of a kind for good"),
		func(ctx context.Context, r request, p *kindPath) (erasure.RetentionRemoved, error) {
			return service.RemoveRetention(ctx, r.by, p.Kind)
		})
}
