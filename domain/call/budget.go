package call

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// BudgetSet gives a tree a budget. It is stored with the first request of the root.
type BudgetSet struct {
	About
	budget.Cap
}

// BudgetAwaited has a call wait for people to allow more tokens. Other calls may wait for the same approval.
type BudgetAwaited struct {
	About
	ApprovalID string `json:"approval_id"`
}

func (f BudgetSet) Header() event.Envelope { return f.header("parley.call.budget_set.v1", "") }

func (f BudgetAwaited) Header() event.Envelope { return f.header("parley.call.budget_awaited.v1", "") }

func (c *Call) noteBudget(e *event.Event) {
	switch fact := e.Fact.(type) {
	case BudgetSet:
		c.budget = &fact.Cap
	case BudgetAwaited:
		c.questions = append(slices.Clip(c.questions), fact.ApprovalID)
	}
}

// checkBudget refuses an order's budget if it is wrong, and puts it in its normal form.
func (o *Order) checkBudget() error {
	if o.Budget == nil {
		return nil
	}
	if o.Parent != "" {
		return fault.InvalidField.At("budget", "is for a whole tree, so a call with a parent cannot have one")
	}
	checked, err := o.Budget.Checked()
	if err != nil {
		return fault.Within("budget", err)
	}
	o.Budget = &checked
	return nil
}

// withBudget adds an order's budget to the facts that make its root.
func (o Order) withBudget(root string, facts []event.Fact) []event.Fact {
	if o.Budget == nil || len(facts) == 0 {
		return facts
	}
	return append(facts, BudgetSet{About{root}, *o.Budget})
}

// Scope is where an agent spends when it works on that call, or with "" on none. Retries and replays share their tree's.
func (t Tree) Scope(agent, id string) budget.Scope {
	root := RootOf(id)
	return budget.Scope{AgentID: agent, RootID: root, Cap: t.Call(root).budget}
}

// AwaitBudget makes the call wait for an approval of more tokens. Resume ends the wait.
func (t Tree) AwaitBudget(by access.Principal, id string, attempt int, approvalID string, now time.Time) (Placement, error) {
	c, err := t.fenced(by, "call_id", id, attempt)
	if err != nil || c.asks(approvalID) {
		return Placement{ID: approvalID}, err
	}
	return Placement{ID: approvalID, Facts: t.withConsequences(now, BudgetAwaited{About{id}, approvalID})}, nil
}
