package rest

import (
	"context"

	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/paging"
	"github.com/parley/parley/handlers/policies"
)

const authorizePattern = "POST /v1/authorize"

type (
	// ByName names what a route is about.
	ByName struct {
		Name string `path:"name"`
	}
	pagedByName struct {
		ByName
		Paged
	}
	decisionQuery struct {
		Agent    string `query:"agent"`
		Decision string `query:"decision" enum:"allow,require_approval,deny"`
		Paged
	}
)

// PolicyRoutes adds the routes of policies, tools and decisions.
func (s *Server) PolicyRoutes(service *policies.Service) {
	s.policyRoutes(service)
	s.toolRoutes(service)
	route(s, operation("GET /v1/decisions", "listDecisions", "List decisions, newest first"),
		func(ctx context.Context, r request, p *decisionQuery) (paging.Page[policies.Decision], error) {
			return service.Decisions(ctx, r.by, policies.DecisionFilter{Agent: p.Agent, Outcome: guard.Outcome(p.Decision)}, p.paging())
		})
}

func (s *Server) policyRoutes(service *policies.Service) {
	route(s, operation("GET /v1/policies", "listPolicies", "List the policies in force"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[guard.Policy], error) {
			return service.Policies(ctx, r.by, p.paging())
		})
	route(s, operation("GET /v1/policies/{name}", "getPolicy", "Read a policy"),
		func(ctx context.Context, r request, p *ByName) (guard.Policy, error) {
			return service.Policy(ctx, r.by, p.Name)
		})
	jsonRoute(s, operation("PUT /v1/policies/{name}", "setPolicy", "Put a policy in force"),
		func(ctx context.Context, r request, p *ByName, text guard.Text) (guard.Policy, error) {
			return service.SetPolicy(ctx, r.by, p.Name, text)
		})
	route(s, operation("DELETE /v1/policies/{name}", "removePolicy", "Take a policy out of force"),
		func(ctx context.Context, r request, p *ByName) (guard.PolicyRemoved, error) {
			return service.RemovePolicy(ctx, r.by, p.Name)
		})
	jsonRoute(s, operation("POST /v1/policies/{name}/test", "testPolicy", "Replay a page of past decisions under a draft"),
		func(ctx context.Context, r request, p *pagedByName, draft guard.Text) (policies.Trial, error) {
			return service.TryPolicy(r.onlyReading(ctx), r.by, p.Name, draft, p.paging())
		})
}

func (s *Server) toolRoutes(service *policies.Service) {
	route(s, operation("GET /v1/tools", "listTools", "List the catalogue of tools"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[guard.ToolSet], error) {
			return service.Tools(ctx, r.by, p.paging())
		})
	route(s, operation("GET /v1/tools/{name}", "getTool", "Read a tool's entry"),
		func(ctx context.Context, r request, p *ByName) (guard.ToolSet, error) {
			return service.Tool(ctx, r.by, p.Name)
		})
	jsonRoute(s, operation("PUT /v1/tools/{name}", "setTool", "Put a tool in the catalogue"),
		func(ctx context.Context, r request, p *ByName, actions guard.Actions) (guard.ToolSet, error) {
			return service.SetTool(ctx, r.by, p.Name, actions)
		})
	route(s, operation("DELETE /v1/tools/{name}", "removeTool", "Take a tool out of the catalogue"),
		func(ctx context.Context, r request, p *ByName) (guard.ToolRemoved, error) {
			return service.RemoveTool(ctx, r.by, p.Name)
		})
}
