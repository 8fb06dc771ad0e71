package commands

import (
	"context"

	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/handlers/budgets"
	"github.com/parley/parley/handlers/command"
)

type usageBody struct {
	ExchangeID string `json:"exchange_id"`
	exchange.Usage
}

// AddExchanges adds the commands of that feature.
func (t *Table) AddExchanges(service *budgets.Service) {
	add(t, "exchanges.begin", func(ctx context.Context, by command.Caller, opening exchange.Opening) command.Pending[budgets.ExchangeID] {
		return command.Done(service.BeginExchange(ctx, by, opening, 0))
	})
	add(t, "exchanges.usage", func(ctx context.Context, by command.Caller, body usageBody) command.Pending[budgets.ExchangeID] {
		return command.Done(service.ReportUsage(ctx, by, body.ExchangeID, body.Usage))
	})
}
