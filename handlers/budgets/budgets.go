package budgets

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

// BudgetState is a budget with what is spent of it.
type BudgetState struct {
	budget.Budget
	Unit string `json:"unit"`
	// Balance is absent for a budget per tree, unless a tree is asked about.
	Balance *Balance `json:"balance,omitzero" nullable:"false" doc:"Of this period. For a budget per tree, ask for the budgets of a call."`
}

// Balance is where one account stands.
type Balance struct {
	Spent      budget.Amount `json:"spent" doc:"It includes what is reserved, and actions that are allowed or in doubt."`
	Reserved   budget.Amount `json:"reserved" doc:"For exchanges that have not reported their usage."`
	Granted    budget.Amount `json:"granted" doc:"The tokens that people have allowed beyond the limit."`
	Left       budget.Amount `json:"left" doc:"It is negative once the budget is passed."`
	Until      time.Time     `json:"until,omitzero" doc:"When the next period begins."`
	ApprovalID string        `json:"approval_id,omitzero" doc:"The request for more tokens that is open."`
	Rejected   bool          `json:"rejected,omitzero" doc:"A person has refused more tokens."`
}

// SetBudget puts a budget in force, in place of any of that name.
func (s *Service) SetBudget(ctx context.Context, by command.Caller, name string, plan budget.Plan) (BudgetState, error) {
	result, err := s.Directory.Administer(ctx, by, command.Named("budgets.set", name, plan), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Budgets.Set(name, plan)
	})
	if err != nil {
		return BudgetState{}, err
	}
	b, err := result.State.Budgets.Budget(name)
	if err != nil {
		return BudgetState{}, err
	}
	return s.stateOf(ctx, b, "")
}

// RemovedBudget names a budget that is no longer in force.
type RemovedBudget struct {
	Name string `json:"name"`
}

// RemoveBudget takes a budget out of force.
func (s *Service) RemoveBudget(ctx context.Context, by command.Caller, name string) (RemovedBudget, error) {
	_, err := s.Directory.Administer(ctx, by, command.Named("budgets.remove", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Budgets.Remove(name)
	})
	return RemovedBudget{name}, err
}

// Budget returns one with what is spent of it.
func (s *Service) Budget(ctx context.Context, by command.Caller, name string) (BudgetState, error) {
	all, err := s.inForce(ctx, by)
	if err != nil {
		return BudgetState{}, err
	}
	b, err := all.Budget(name)
	if err != nil {
		return BudgetState{}, err
	}
	return s.stateOf(ctx, b, "")
}

// Budgets lists them in order of name.
func (s *Service) Budgets(ctx context.Context, by command.Caller, want paging.Request) (page paging.Page[BudgetState], err error) {
	all, err := s.inForce(ctx, by)
	if err != nil {
		return page, err
	}
	return s.statesOf(ctx, paging.Take(all.ByName.After(want.After), want.Limit, func(b budget.Budget) string { return b.Name }), "")
}

// TreeBudgets lists the budgets per tree, with what a call's tree has spent of each.
// Those who take part in the call see only the one that its caller gave it.
func (s *Service) TreeBudgets(ctx context.Context, by command.Caller, callID string) (page paging.Page[BudgetState], err error) {
	if err := call.CheckID("id", callID); err != nil {
		return page, err
	}
	tree, err := s.Calls.Tree(ctx, callID)
	if err != nil {
		return page, err
	}
	if !tree.Call(callID).Involves(by.Principal) {
		return page, call.Unknown("id")
	}
	scope := tree.Scope("", callID)
	budgets := scope.Own()
	if by.Can(access.ReadApprovals) {
		all, err := s.inForce(ctx, by)
		if err != nil {
			return page, err
		}
		for _, b := range all.ByName.All() {
			if b.Per == budget.PerTree && (b.Agent == "" || tree.Has(event.AgentActor(b.Agent))) {
				budgets = append(budgets, b)
			}
		}
	}
	return s.statesOf(ctx, paging.Page[budget.Budget]{Items: budgets}, scope.RootID)
}

// inForce is for those who may read approvals, since an approver has to weigh a budget.
func (s *Service) inForce(ctx context.Context, by command.Caller) (budget.Budgets, error) {
	if err := by.Need(access.ReadApprovals); err != nil {
		return budget.Budgets{}, err
	}
	state, err := s.Directory.Fresh(ctx)
	return state.Budgets, err
}

func (s *Service) statesOf(ctx context.Context, budgets paging.Page[budget.Budget], rootID string) (_ paging.Page[BudgetState], err error) {
	page := paging.Page[BudgetState]{Items: make([]BudgetState, len(budgets.Items)), Next: budgets.Next}
	for i, b := range budgets.Items {
		if page.Items[i], err = s.stateOf(ctx, b, rootID); err != nil {
			return page, err
		}
	}
	return page, nil
}

func (s *Service) stateOf(ctx context.Context, b budget.Budget, rootID string) (BudgetState, error) {
	state := BudgetState{Budget: b, Unit: b.Unit()}
	if b.Per == budget.PerTree && rootID == "" {
		return state, nil
	}
	account := b.Account(rootID, s.Node.Now())
	ledger, err := s.Accounts.State(ctx, account.AccountID)
	ledger = ledger.Under(b, account)
	state.Balance = &Balance{
		Spent: ledger.Spent, Reserved: cmp.Or(ledger.Reserved, "0"), Granted: cmp.Or(ledger.Granted, "0"),
		Left: ledger.Limit.Plus(ledger.Granted).Minus(ledger.Spent), Until: account.Until,
		ApprovalID: ledger.Question.ApprovalID, Rejected: ledger.Rejected,
	}
	return state, err
}
