package budgets

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/exchange"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/budgets"
)

// once is the server with an idempotency key. Whoever asks, an account then stores that step of a charge one time.
func once(step string, spender budget.Spender, charge budget.Charge) command.Caller {
	by := command.System
	by.Key = step + "/" + charge.Key(spender)
	return by
}

// Pay charges an account. It returns the overrun, and false, if the account will not pay.
func (s *Service) Pay(ctx context.Context, p budget.Payment) (_ budget.Overrun, paid bool, _ error) {
	result, err := s.Accounts.Execute(ctx, p.Account.AccountID, command.Command[budget.Ledger]{
		By:     once("charge", p.Spender, p.Charge()),
		Decide: func(ledger budget.Ledger, now time.Time) ([]event.Fact, error) { return ledger.Pay(p, now), nil },
	})
	if err != nil || len(result.Events) > 0 {
		return budget.Overrun{}, err == nil, err
	}
	overrun, _ := result.State.Overrun(p.Claim)
	return overrun, false, nil
}

// Overruns returns those that the claims would make now. It stores nothing.
func (s *Service) Overruns(ctx context.Context, claims []budget.Claim) (overruns []budget.Overrun, _ error) {
	for _, claim := range claims {
		ledger, err := s.Accounts.State(ctx, claim.Account.AccountID)
		if err != nil {
			return nil, err
		}
		if overrun, over := ledger.Overrun(claim); over {
			overruns = append(overruns, overrun)
		}
	}
	return overruns, nil
}

// Refund gives back a charge that its spender has voided.
func (s *Service) Refund(ctx context.Context, spender budget.Spender, charge budget.Charge) error {
	return s.settle(ctx, spender, charge, "0")
}

func (s *Service) settle(ctx context.Context, spender budget.Spender, charge budget.Charge, final budget.Amount) error {
	_, err := s.Accounts.Execute(ctx, charge.AccountID, command.Command[budget.Ledger]{
		By: once("settle", spender, charge),
		Decide: func(ledger budget.Ledger, _ time.Time) ([]event.Fact, error) {
			return ledger.Settle(spender, charge, final), nil
		},
	})
	return err
}

// reconcileCharges is the reactor that keeps accounts in agreement with their spenders, which are in other streams.
func (s *Service) reconcileCharges(ctx context.Context) error {
	recountErr := reactor.Sweep(ctx, s.Node, s.View, s.View.DueRecounts, func(id string) error { return s.Actions.Recount(ctx, id) })
	chargeErr := reactor.Sweep(ctx, s.Node, s.View, s.View.DueCharges, func(due view.DueCharge) error {
		if due.Kind == budget.ByExchange {
			return s.reconcileExchange(ctx, due.SpenderID, due.Charge)
		}
		void, err := s.Actions.VoidCharge(ctx, due.SpenderID, due.Charge)
		if err != nil || !void {
			return err
		}
		return s.Refund(ctx, due.Spender, due.Charge)
	})
	return errors.Join(recountErr, chargeErr)
}

// reconcileExchange refunds a charge that its exchange did not begin with, and settles one whose usage is known.
func (s *Service) reconcileExchange(ctx context.Context, id string, charge budget.Charge) error {
	result, err := s.Exchanges.Execute(ctx, id, exchangeCommand{
		By: command.System,
		Decide: func(state exchange.Exchange, _ time.Time) ([]event.Fact, error) {
			return state.Abandon(id, charge), nil
		},
	})
	switch used, reported := result.State.Used(); {
	case err != nil:
		return err
	case result.State.Tab.Voids(charge):
		return s.Refund(ctx, exchange.Spender(id), charge)
	case reported:
		return s.settle(ctx, exchange.Spender(id), charge, used)
	default:
		return nil
	}
}
