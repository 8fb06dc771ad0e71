package budgets

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/budgets"
)

// admit returns nil if an account has room for an exchange. Otherwise it asks people for more
// if that is called for, and has the exchange's call wait for them.
func (s *Service) admit(ctx context.Context, o *opening, c call.Call, claim budget.Claim) error {
	o.heldBy = claim.Account.AccountID
	ledger, err := s.alignRequest(ctx, o.heldBy)
	if err != nil {
		return err
	}
	if ledger.Asking() && c.Asks(ledger.Question.ApprovalID) {
		// A call that waits stays so until the answer, even if room has come free.
		return ledger.Question.Held()
	}
	if needsPerson, _ := ledger.Admit(claim, s.Node.Now()); needsPerson && !ledger.Asking() {
		if ledger, err = s.ask(ctx, o, claim); err != nil {
			return err
		}
	}
	needsPerson, refusal := ledger.Admit(claim, s.Node.Now())
	if !needsPerson || !ledger.Asking() || o.CallID == "" {
		return refusal
	}
	_, err = s.Calls.Place(ctx, command.As(o.by.Principal), o.CallID, nil, func(tree call.Tree, now time.Time) (call.Placement, error) {
		return tree.AwaitBudget(o.by.Principal, o.CallID, o.Attempt, ledger.Question.ApprovalID, now)
	})
	if err != nil {
		return err
	}
	return refusal
}

// ask opens a request in the account, where one of any number wins, and then its approval.
func (s *Service) ask(ctx context.Context, o *opening, claim budget.Claim) (budget.Ledger, error) {
	request := budget.TokenRequest{ApprovalID: command.NewID(), AgentID: o.agent, CallID: o.CallID, ExpiresAt: s.Node.Now().Add(s.ApprovalTTL)}
	err := s.Accounts.Apply(ctx, claim.Account.AccountID, func(ledger budget.Ledger, now time.Time) ([]event.Fact, error) {
		return ledger.Ask(claim, request, now), nil
	})
	if err != nil {
		return budget.Ledger{}, err
	}
	return s.alignRequest(ctx, claim.Account.AccountID)
}

// alignRequest brings an account's request and its approval, which are in two streams,
// into agreement. It may stop at any step and run again.
func (s *Service) alignRequest(ctx context.Context, accountID string) (budget.Ledger, error) {
	ledger, err := s.Accounts.State(ctx, accountID)
	if err != nil || !ledger.Asking() {
		return ledger, err
	}
	moot, err := s.isMoot(ctx, ledger)
	if err != nil {
		return ledger, err
	}
	status, err := s.Actions.AskForTokens(ctx, ledger.Question, moot)
	if err != nil || status == approval.StatusPending {
		return ledger, err
	}
	result, err := s.Accounts.Execute(ctx, accountID, command.Command[budget.Ledger]{
		By: command.System,
		Decide: func(current budget.Ledger, now time.Time) ([]event.Fact, error) {
			return current.Close(ledger.Question.ApprovalID, budget.Answer(status), now), nil
		},
	})
	return result.State, err
}

// isMoot reports whether nothing hangs on the answer. In a tree that is so once the call that asked has
// ended, and any other that waits asks again. A period's request stays, or calls that come and go would each ask.
func (s *Service) isMoot(ctx context.Context, ledger budget.Ledger) (bool, error) {
	inForce, err := s.Directory.Fresh(ctx)
	if err != nil {
		return false, err
	}
	if moot := ledger.Moot(inForce.Budgets, s.Node.Now()); moot || ledger.RootID == "" {
		return moot, nil
	}
	tree, err := s.Calls.Tree(ctx, ledger.RootID)
	return tree.Ended(ledger.Question.CallID), err
}

// alignRequests is the reactor that takes answers to their accounts, and lets the calls that waited go on.
func (s *Service) alignRequests(ctx context.Context) error {
	requestErr := reactor.Sweep(ctx, s.Node, s.View, s.View.DueRequests, func(accountID string) error {
		_, err := s.alignRequest(ctx, accountID)
		return err
	})
	waitErr := reactor.Sweep(ctx, s.Node, s.View, s.View.EndedWaits, func(wait view.Wait) error {
		return s.Calls.Resume(ctx, wait.CallID, approval.Approval{ID: wait.ApprovalID})
	})
	return errors.Join(requestErr, waitErr)
}
