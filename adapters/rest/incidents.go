package rest

import (
	"context"

	"github.com/parley/parley/domain/incident"
	"github.com/parley/parley/handlers"
	"github.com/parley/parley/projections"
)

type (
	// AlertQuery selects alerts or incidents.
	AlertQuery struct {
		Agent    string `query:"agent"`
		Severity string `query:"severity" enum:"high,info"`
		Paged
	}
	incidentQuery struct {
		AlertQuery
		Status string `query:"status" enum:"open,closed"`
	}
)

func (s *Server) incidentRoutes() {
	route(s, operation("GET /v1/guard", "getGuardSummary", "Count decisions, alerts and incidents"),
		func(ctx context.Context, r request, _ *none) (projections.GuardSummary, error) {
			return s.app.GuardSummary(ctx, r.by)
		})
	route(s, operation("GET /v1/alerts", "listAlerts", "List alerts, newest first"),
		func(ctx context.Context, r request, p *AlertQuery) (handlers.Page[incident.Alert], error) {
			return s.app.Alerts(ctx, r.by, projections.IncidentFilter{Agent: p.Agent, Severity: p.Severity}, p.paging())
		})
	route(s, operation("GET /v1/incidents", "listIncidents", "List incidents, newest first"),
		func(ctx context.Context, r request, p *incidentQuery) (handlers.Page[projections.Incident], error) {
			return s.app.Incidents(ctx, r.by, projections.IncidentFilter{Agent: p.Agent, Severity: p.Severity, Status: p.Status}, p.paging())
		})
	route(s, operation("GET /v1/incidents/{id}", "getIncident", "Read an incident and its narrative"),
		func(ctx context.Context, r request, p *ByID) (handlers.IncidentStory, error) {
			return s.app.Incident(ctx, r.by, p.ID)
		})
	jsonRoute(s, operation("POST /v1/incidents/{id}/close", "closeIncident", "Close an incident"),
		func(ctx context.Context, r request, p *ByID, closure incident.Closure) (projections.Incident, error) {
			closed, _, err := s.app.CloseIncident(ctx, r.by, p.ID, closure)
			return closed, err
		})
}
