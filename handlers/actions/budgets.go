package actions

import (
	"context"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// Budgets keeps the accounts that pay for actions.
type Budgets interface {
	// Overruns returns those that the claims would make now. It stores nothing.
	Overruns(ctx context.Context, claims []budget.Claim) ([]budget.Overrun, error)
	// Pay returns the overrun, and false, if the account will not pay.
	Pay(ctx context.Context, p budget.Payment) (_ budget.Overrun, paid bool, _ error)
	Refund(ctx context.Context, spender budget.Spender, charge budget.Charge) error
}

// checkout is one request's way through the budgets. A decision that finds payments
// due stores nothing, and is made again once the accounts have answered.
type checkout struct {
	action.Bill
	due []budget.Payment
}

// submitPaying runs a command whose decision sets c.due, until nothing is due.
func (s *Service) submitPaying(ctx context.Context, id string, c *checkout, cmd actionCommand) command.Pending[command.Outcome[action.Action]] {
	const maxRounds = 10
	pending := s.Decisions.Submit(ctx, id, cmd)
	return func(ctx context.Context) (command.Outcome[action.Action], error) {
		result, err := pending(ctx)
		for round := 0; err == nil && len(c.due) > 0; round++ {
			if round == maxRounds {
				return result, fault.Overloaded.New("other requests keep changing the action %s", id)
			}
			if err := s.pay(ctx, c); err != nil {
				return result, err
			}
			result, err = s.Decisions.Execute(ctx, id, cmd)
		}
		// If the caller has given up, the decision may still be running, and writing to c.
		if ctx.Err() == nil && len(c.Overruns) > 0 && len(c.Paid) > 0 {
			// One account has paid and another has not. The reactor refunds the first if this does not.
			_ = s.refund(ctx, id, c.Paid)
		}
		return result, err
	}
}

func (s *Service) pay(ctx context.Context, c *checkout) error {
	for _, payment := range c.due {
		switch overrun, paid, err := s.Budgets.Pay(ctx, payment); {
		case err != nil:
			return err
		case paid:
			c.Paid = append(c.Paid, payment.Charge())
		default:
			c.Overruns = append(c.Overruns, overrun)
		}
	}
	c.due = nil
	return nil
}

// treeOf returns the zero Tree outside a call.
func (s *Service) treeOf(ctx context.Context, callID string) (call.Tree, error) {
	if callID == "" {
		return call.Tree{}, nil
	}
	return s.Calls.Tree(ctx, callID)
}

// scopeOf is where an agent spends when it works on that call, or with "" on none.
func (s *Service) scopeOf(ctx context.Context, agent, callID string) (budget.Scope, error) {
	tree, err := s.treeOf(ctx, callID)
	return tree.Scope(agent, callID), err
}

// checkOverruns keeps a model that loops from burying people in questions about a budget. It goes by the view, so a burst can overshoot.
func (s *Service) checkOverruns(ctx context.Context, scope budget.Scope, overruns []budget.Overrun) error {
	const maxPending = 10
	if len(overruns) == 0 {
		return nil
	}
	if err := s.Node.AwaitView(ctx, s.ApprovalView); err != nil {
		return err
	}
	pending, err := s.ApprovalView.PendingOverruns(ctx, scope.AgentID, scope.RootID)
	if pending >= maxPending {
		return fault.OverBudget.New("%s, and people have yet to answer %d such requests of %s", overruns[0], pending, scope.AgentID)
	}
	return err
}

// release refunds an action that has turned out to spend nothing, so that the next finds the room. The reactor does so if this fails.
func (s *Service) release(ctx context.Context, state action.Action) {
	if len(state.Tab.Charges) > 0 && !state.Spends() {
		_ = s.refund(ctx, state.ID, state.Tab.Charges)
	}
}

// refund gives back those of the charges that the action does not need.
func (s *Service) refund(ctx context.Context, id string, charges []budget.Charge) error {
	for _, charge := range charges {
		switch void, err := s.VoidCharge(ctx, id, charge); {
		case err != nil:
			return err
		case void:
			if err := s.Budgets.Refund(ctx, action.Spender(id), charge); err != nil {
				return err
			}
		}
	}
	return nil
}

// VoidCharge makes sure that an action can never use a charge, and reports false if it spends that charge.
func (s *Service) VoidCharge(ctx context.Context, id string, charge budget.Charge) (bool, error) {
	result, err := s.Decisions.Execute(ctx, id, actionCommand{
		By: command.System,
		Decide: func(state action.Action, _ time.Time) ([]event.Fact, error) {
			if state.Tab.Voids(charge) {
				return nil, nil
			}
			return state.Restate(id), nil
		},
	})
	return result.State.Tab.Voids(charge), err
}

// Recount charges an action again that was refunded on a person's word, and has happened after all.
func (s *Service) Recount(ctx context.Context, id string) error {
	var (
		claims []budget.Claim
		paying checkout
	)
	_, err := s.submitPaying(ctx, id, &paying, actionCommand{
		By: command.System,
		Gather: func(ctx context.Context, tx *actionTransaction) (err error) {
			claims, err = s.claimsOfDeed(ctx, tx.State)
			return err
		},
		Decide: func(state action.Action, _ time.Time) (facts []event.Fact, _ error) {
			facts, paying.due = state.Recount(claims, paying.Paid)
			return facts, nil
		},
	})(ctx)
	return err
}

// claimsOfDeed returns what an action that has happened asks of the budgets, even if its agent has since been frozen or revoked.
func (s *Service) claimsOfDeed(ctx context.Context, state action.Action) ([]budget.Claim, error) {
	inForce, err := s.Directory.Fresh(ctx)
	if err != nil {
		return nil, err
	}
	scope, err := s.scopeOf(ctx, state.AgentID, state.CallID)
	if err != nil {
		return nil, err
	}
	q, err := s.wholeQuery(state, state.AgentID)
	if err != nil {
		return nil, err
	}
	// It is too late to refuse one that a budget cannot count.
	claims, _ := inForce.Claims(scope, q, s.Node.Now())
	return claims, nil
}

// AskForTokens brings the approval of an account's request up to date, and returns its status.
func (s *Service) AskForTokens(ctx context.Context, r budget.TokenRequest, moot bool) (approval.Status, error) {
	result, err := s.Decisions.Execute(ctx, r.ApprovalID, actionCommand{
		By: command.System,
		Decide: func(state action.Action, now time.Time) ([]event.Fact, error) {
			return state.Approval.AskForTokens(r, moot, now), nil
		},
	})
	return result.State.Approval.Status, err
}
