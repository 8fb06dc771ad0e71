// Package budgets keeps the budgets and their accounts, and records each exchange with a model.
package budgets

import (
	"context"
	"time"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/budgets"
)

// Calls is what this feature reads of calls, and how it has them wait.
type Calls interface {
	Tree(ctx context.Context, callID string) (call.Tree, error)
	Place(ctx context.Context, by command.Caller, callID string, request any, decide func(call.Tree, time.Time) (call.Placement, error)) (call.Placement, error)
	Resume(ctx context.Context, callID string, asked approval.Approval) error
}

// Actions holds the tabs of actions, and the approvals.
type Actions interface {
	// VoidCharge makes sure that an action can never use a charge, and reports false if it spends that charge.
	VoidCharge(ctx context.Context, id string, charge budget.Charge) (bool, error)
	// Recount charges an action again that has happened after all.
	Recount(ctx context.Context, id string) error
	// AskForTokens brings the approval of a request up to date, and returns its status.
	AskForTokens(ctx context.Context, r budget.TokenRequest, moot bool) (approval.Status, error)
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	UsageView *view.UsageReader
	Calls     Calls
	Actions   Actions
	// ApprovalTTL is how long people have to answer a request for more tokens.
	ApprovalTTL time.Duration

	Accounts  *command.Streams[budget.Ledger]
	Exchanges *command.Streams[exchange.Exchange]
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{
		reactor.Often("charges", s.reconcileCharges),
		reactor.OftenOrOnNews("token_requests", view.Requests, s.alignRequests),
	}
}

// treeOf returns the zero Tree outside a call.
func (s *Service) treeOf(ctx context.Context, callID string) (call.Tree, error) {
	if callID == "" {
		return call.Tree{}, nil
	}
	return s.Calls.Tree(ctx, callID)
}
