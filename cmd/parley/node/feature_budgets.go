package node

import (
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/handlers/budgets"
	"github.com/parley/parley/handlers/command"
	budgetsview "github.com/parley/parley/projections/budgets"
)

// Budgets and actions use each other: accounts pay for actions, and ask people through their approvals.
var budgetsFeature = feature{
	streams: []event.Category{budget.Streams, exchange.Streams},
	views:   budgetsview.Views,
	sql:     budgetsview.SQL,
	start: func(w *wiring) error {
		service := &budgets.Service{
			Node: w.node, Directory: w.directory, Calls: w.trees, Actions: w.actions, ApprovalTTL: w.config.ApprovalTTL,
			Accounts:  command.NewStreams[budget.Ledger](w.writer, budget.Streams),
			Exchanges: command.NewStreams[exchange.Exchange](w.writer, exchange.Streams),
		}
		service.View, service.UsageView = budgetsview.Open(w.db)
		service.Exchanges.Finished = exchange.Exchange.Finished
		w.actions.Budgets = service
		w.reactors.Add(service.Reactors()...)
		w.rest.BudgetRoutes(service)
		w.commands.AddExchanges(service)
		return nil
	},
}
