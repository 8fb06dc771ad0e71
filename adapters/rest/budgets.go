package rest

import (
	"context"

	"github.com/parley/parley/domain/budget"
	exchanges "github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/handlers/budgets"
	"github.com/parley/parley/handlers/paging"
)

type usageQuery struct {
	budgets.UsageFilter
	Paged
}

// BudgetRoutes adds the routes of budgets, and of exchanges with models.
func (s *Server) BudgetRoutes(service *budgets.Service) {
	s.exchangeRoutes(service)
	route(s, operation("GET /v1/budgets", "listBudgets", "List the budgets, with what is spent of each"),
		func(ctx context.Context, r request, p *Paged) (paging.Page[budgets.BudgetState], error) {
			return service.Budgets(ctx, r.by, p.paging())
		})
	route(s, operation("GET /v1/budgets/{name}", "getBudget", "Read a budget, with what is spent of it"),
		func(ctx context.Context, r request, p *ByName) (budgets.BudgetState, error) {
			return service.Budget(ctx, r.by, p.Name)
		})
	jsonRoute(s, operation("PUT /v1/budgets/{name}", "setBudget", "Put a budget in force"),
		func(ctx context.Context, r request, p *ByName, plan budget.Plan) (budgets.BudgetState, error) {
			return service.SetBudget(ctx, r.by, p.Name, plan)
		})
	route(s, operation("DELETE /v1/budgets/{name}", "removeBudget", "Take a budget out of force"),
		func(ctx context.Context, r request, p *ByName) (budgets.RemovedBudget, error) {
			return service.RemoveBudget(ctx, r.by, p.Name)
		})
	route(s, operation("GET /v1/calls/{id}/budgets", "listTreeBudgets", "List the budgets of a call's tree, with what it has spent of each"),
		func(ctx context.Context, r request, p *ByID) (paging.Page[budgets.BudgetState], error) {
			return service.TreeBudgets(ctx, r.by, p.ID)
		})
}

func (s *Server) exchangeRoutes(service *budgets.Service) {
	jsonRoute(s, operation("POST /v1/exchanges", "beginExchange", "Get leave to send one request to a model"),
		func(ctx context.Context, r request, p *Waiting, opening exchanges.Opening) (budgets.ExchangeID, error) {
			wait, err := p.duration()
			if err != nil {
				return budgets.ExchangeID{}, err
			}
			return service.BeginExchange(ctx, r.by, opening, wait)
		})
	jsonRoute(s, operation("POST /v1/exchanges/{id}/usage", "reportUsage", "Say how many tokens an exchange used"),
		func(ctx context.Context, r request, p *ByID, usage exchanges.Usage) (budgets.ExchangeID, error) {
			return service.ReportUsage(ctx, r.by, p.ID, usage)
		})
	route(s, operation("GET /v1/usage", "listUsage", "Add up the tokens used, by agent, model, call or tree"),
		func(ctx context.Context, r request, p *usageQuery) (paging.Page[budgets.UsageTotal], error) {
			return service.Usage(ctx, r.by, p.UsageFilter, p.paging())
		})
}
