package rest

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/handlers"
	"github.com/parley/parley/projections"
)

func (s *Server) queryRoutes() {
	op := operation("POST /v1/query", "query", "Run one SELECT on the public views")
	op.RequestBody = &huma.RequestBody{Content: content(applicationJSON, schemaOf[handlers.SQL](s))}
	downloadRoute(s, op, applicationJSON, schemaOf[handlers.Table](s), func(ctx context.Context, r request, _ *none, d *download) error {
		data, release, err := s.readBody(r)
		if err != nil {
			return err
		}
		var asked handlers.SQL
		err = codec.Decode(data, &asked)
		if release(); err != nil {
			return err
		}
		rows := NewTableWriter(d.Writer)
		truncatedBy, err := s.app.Query(ctx, r.by, asked, rows)
		if err != nil && !d.begun {
			return err
		}
		if err != nil {
			return rows.Close(handlers.Ending{Truncated: true, TruncatedBy: "error", Error: s.problem(ctx, err).Detail})
		}
		return rows.Close(handlers.EndedBy(truncatedBy))
	})
	route(s, operation("GET /v1/query/schema", "getQuerySchema", "Describe the public views"),
		func(_ context.Context, r request, _ *none) (handlers.Page[projections.PublicView], error) {
			return handlers.Page[projections.PublicView]{Items: projections.PublicViews}, r.by.Need(access.Query)
		})
}
