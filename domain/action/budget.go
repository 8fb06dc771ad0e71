package action

import (
	"slices"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
)

// Spender is the action with that id, as accounts know it.
func Spender(id string) budget.Spender { return budget.Spender{Kind: budget.ByAction, SpenderID: id} }

// Bill is how far one request has got with paying for an action.
type Bill struct {
	Paid []budget.Charge
	// Overruns has the claims that their accounts would not pay.
	Overruns []budget.Overrun
}

// Cover decides how the action's claims are paid. It returns the payments that
// must be made first, or else the facts to store with those that let it act.
func (a Action) Cover(id string, claims []budget.Claim, paid []budget.Charge) (_ []event.Fact, due []budget.Payment) {
	facts, unpaid := a.Tab.Bill(Spender(id), claims, paid)
	for _, claim := range unpaid {
		agreed, _ := a.Approval.Allows(claim)
		due = append(due, budget.Payment{
			Claim: claim, Spender: Spender(id), Round: a.Tab.Round, MayGoOver: agreed.Over, Happened: a.Status == StatusSucceeded,
		})
	}
	return facts, due
}

// WithinBudgets holds the facts of a begin or a consume to the budgets. It returns them with the action's
// charges, or the payments that must be made first, or in their place a question to a person.
func (a Action) WithinBudgets(facts []event.Fact, review Review, occasion guard.Occasion, bill Bill) (_ []event.Fact, due []budget.Payment) {
	// Another try of an action in doubt is the same deed, which is counted already.
	if len(facts) == 0 || Refusal(facts) != nil || a.Status == StatusInDoubt {
		return facts, nil
	}
	if len(bill.Overruns) > 0 {
		return a.askToExceed(review, occasion, bill.Overruns), nil
	}
	billed, due := a.Cover(a.ID, review.Claims, bill.Paid)
	if len(due) > 0 {
		return nil, due
	}
	return append(facts, billed...), nil
}

func (a Action) askToExceed(review Review, occasion guard.Occasion, overruns []budget.Overrun) []event.Fact {
	// The new approval replaces the old, so it asks again for what that allowed of the other budgets.
	// Otherwise two budgets could take turns to ask for ever.
	for _, claim := range review.Claims {
		outgrown := slices.ContainsFunc(overruns, func(o budget.Overrun) bool { return o.Budget == claim.Budget.Name })
		if earlier, allowed := a.Approval.Allows(claim); allowed && !outgrown {
			overruns = append(slices.Clip(overruns), earlier)
		}
	}
	review.ReviewOf, review.Occasion, review.CallID = a.ID, occasion, a.CallID
	review.Verdict = budget.Escalate(review.Verdict, overruns)
	return Warned(approval.RecordOver(review.Decided, overruns, review.ApprovalEnds), a.Warning)
}

// Spends reports whether the action counts against its budgets: it may have acted, or it is allowed to.
func (a Action) Spends() bool {
	// A tool that reads, or whose agent reports nothing, may have run on the first allow, whatever policy has said since.
	unreported := a.First.Decision == guard.Allow && (!a.First.Reports || !a.Mutates) && a.Try == 0
	return unreported || a.Status == StatusAllowed || a.Status.MayHaveActed()
}

// Restate ends the round of the action's tab, and leaves it its charges only if it spends.
func (a Action) Restate(id string) []event.Fact {
	if a.Spends() {
		return []event.Fact{a.Tab.Next(Spender(id), a.Tab.Charges)}
	}
	return []event.Fact{a.Tab.Next(Spender(id), nil)}
}

// NeedsRecount reports whether the action has happened after all, and its tab does not show that yet.
func (a Action) NeedsRecount() bool { return a.needsRecount }

// Recount is Cover for such an action, where the claims are those of one time that it happened.
// It ends in a new tab even if there is nothing to pay, so that the log says that it is done.
func (a Action) Recount(claims []budget.Claim, paid []budget.Charge) (_ []event.Fact, due []budget.Payment) {
	if !a.needsRecount {
		return nil, nil
	}
	claims = slices.Clone(claims)
	for i := range claims {
		claims[i].Amount = claims[i].Amount.Times(a.Times)
	}
	facts, due := a.Cover(a.ID, claims, paid)
	if len(due) > 0 {
		return nil, due
	}
	billed := a.Tab.Next(Spender(a.ID), a.Tab.Charges)
	if len(facts) > 0 {
		billed, _ = facts[0].(budget.Billed)
	}
	billed.Recount = true
	return []event.Fact{billed}, nil
}

// happenedAfterAll reports whether a tool has reported a success that a person had ruled out.
func (a Action) happenedAfterAll() bool {
	return slices.ContainsFunc(a.History, func(t Try) bool {
		return t.Outcome == StatusSucceeded && t.Resolution != nil && !t.Resolution.Happened
	})
}
