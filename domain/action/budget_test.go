package action

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/budget"
	spec "github.com/parley/parley/domain/domaintest"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
)

func TestWhichActionsSpend(t *testing.T) {
	for name, c := range map[string]struct {
		given  []event.Fact
		spends bool
	}{
		"one that was never stored":            {nil, false},
		"allowed":                              {allowed, true},
		"waiting":                              {waiting, false},
		"in doubt":                             {doubtful, true},
		"found not to have acted":              {with(doubtful, Resolved{About: about, Try: 1}), false},
		"failed":                               {with(allowed, begun(1), Failed{About: about, Try: 1}), false},
		"withdrawn":                            {with(allowed, Withdrawn{About: about}), false},
		"consumed":                             {with(approved, approval.Consumed{Parties: parties}), true},
		"unreported, and then put to a person": {with(spec.Facts(decided(allow, guard.Terms{})), approval.Record(overruled(legal, guard.AtRepeat), expires)...), true},
	} {
		assert.Equal(t, c.spends, spec.Fold[Action](c.given...).Spends(), name)
	}
}

func TestAYesCoversWhatThePersonSaw(t *testing.T) {
	refunds := budget.Budget{Name: "refunds", Plan: budget.Plan{Cap: budget.Cap{Limit: "500", Sum: &budget.Sum{Currency: "EUR"}}}}
	seen := []budget.Overrun{{Budget: "refunds", Unit: "EUR", Amount: "600", Over: "110"}}
	asked := approval.RecordOver(decided(finance, guard.Terms{}), seen, expires)
	ledger := budget.Ledger{Spent: "10"}
	covered := func(given []event.Fact, b budget.Budget, amount budget.Amount) bool {
		_, due := spec.Fold[Action](given...).Cover("a1", []budget.Claim{{Budget: b, Amount: amount}}, nil)
		return len(ledger.Pay(due[0], spec.Epoch)) > 0
	}
	yes, other := with(asked, approval.Approved{Parties: parties}), refunds
	other.Name = "other"
	assert.True(t, covered(yes, refunds, "600"))
	assert.False(t, covered(yes, refunds, "600.01"))
	assert.False(t, covered(yes, other, "600"))
	assert.False(t, covered(asked, refunds, "600"))
	assert.False(t, covered(approved, refunds, "600"), "policy's approval says nothing of a budget")
	ledger.Spent = "10.01"
	assert.False(t, covered(yes, refunds, "600"), "it would go further over than was shown")
	ledger.Spent = "0"
	assert.True(t, covered(yes, refunds, "600"))
	assert.False(t, covered(yes, refunds, "600.01"))
}

func TestEachSuccessAfterAllIsRecountedOnce(t *testing.T) {
	claims := []budget.Claim{{Amount: "70"}}
	late := with(doubtful, Resolved{About: about, Try: 1}, begun(2), Succeeded{About: about, Try: 1, Contradicts: true})
	recount := func(given []event.Fact, want budget.Amount) []event.Fact {
		state := spec.Fold[Action](given...)
		_, due := state.Recount(claims, nil)
		require.Len(t, due, 1)
		assert.Equal(t, want, due[0].Amount)
		facts, _ := state.Recount(claims, []budget.Charge{due[0].Charge()})
		assert.False(t, spec.Fold[Action](with(given, facts...)...).NeedsRecount())
		return with(given, facts...)
	}
	recount(with(recount(late, "70"), Succeeded{About: about, Try: 2}), "140")

	state := spec.Fold[Action](late...)
	assert.True(t, spec.Fold[Action](with(late, state.Restate(state.ID)...)...).NeedsRecount(), "a refund's tab is no recount")
	facts, _ := state.Recount(nil, nil)
	assert.False(t, spec.Fold[Action](with(late, facts...)...).NeedsRecount(), "it ends without a budget too")
}
