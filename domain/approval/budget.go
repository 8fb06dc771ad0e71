package approval

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
)

// RecordOver is Record for a decision that asks a person about those overruns too.
func RecordOver(d guard.Decided, overruns []budget.Overrun, expires time.Time) []event.Fact {
	facts := Record(d, expires)
	if request, asks := facts[len(facts)-1].(Requested); asks && len(overruns) > 0 {
		request.Question = "May " + d.AgentID + " go over budget to run " + d.Action.Name() + "?"
		request.OverBudget = overruns
		facts[len(facts)-1] = request
	}
	return facts
}

// Allows returns the overrun by which a person has agreed to a claim, if they have.
func (a Approval) Allows(c budget.Claim) (budget.Overrun, bool) {
	i := slices.IndexFunc(a.OverBudget, func(o budget.Overrun) bool { return o.AppliesTo(c) })
	if i < 0 || a.Status != StatusApproved && a.Status != StatusConsumed {
		return budget.Overrun{}, false
	}
	return a.OverBudget[i], true
}

// ForTokens reports whether it is an account's request for more tokens, which no one call owns.
func (a Approval) ForTokens() bool { return a.Action == nil && len(a.OverBudget) > 0 }

// AskForTokens opens the approval of such a request, and after that ends it if it is moot or its time is up.
func (a Approval) AskForTokens(r budget.TokenRequest, moot bool, now time.Time) []event.Fact {
	switch {
	case a.Status == "":
		return []event.Fact{Requested{
			Parties: Parties{ApprovalID: r.ApprovalID, AgentID: r.AgentID, CallID: r.CallID}, Question: r.Question(), Reason: r.Overrun.String(),
			ApproverGroups: r.Overrun.ApproverGroups, OverBudget: []budget.Overrun{r.Overrun}, ExpiresAt: r.ExpiresAt,
		}}
	case moot:
		return a.Withdraw()
	default:
		return a.Expire(now)
	}
}
