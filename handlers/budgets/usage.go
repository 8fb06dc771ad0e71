package budgets

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
	view "github.com/parley/parley/projections/budgets"
)

// UsageFilter is the view's type, under a name that an edge may import.
type UsageFilter = view.UsageFilter

// UsageTotal is the view's type, under a name that an edge may import.
type UsageTotal = view.UsageTotal

// Usage adds up exchanges by agent, model, call or tree. An agent without a reading role sees its own.
func (s *Service) Usage(ctx context.Context, by command.Caller, filter UsageFilter, want paging.Request) (page paging.Page[UsageTotal], err error) {
	filter.Agent, err = by.AgentFilter(filter.Agent, access.Query)
	if err != nil {
		return page, err
	}
	if err := s.Node.AwaitView(ctx, s.UsageView); err != nil {
		return page, err
	}
	filter.Tree = call.RootOf(filter.Tree)
	found, err := s.UsageView.Totals(ctx, filter, want.After, want.Limit)
	return paging.Of(found, func(total UsageTotal) string { return total.Key }), err
}
