package action

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
	refunds := budget.Budget{Name: "refunds", Plan: budget.Plan{Cap: budget.Cap{Sum: &budget.Sum{Currency: "EUR"}}}}
	seen := []budget.Overrun{{Budget: "refunds", Unit: "EUR", Amount: "600"}}
	asked := approval.RecordOver(decided(finance, guard.Terms{}), seen, expires)
	covered := func(given []event.Fact, b budget.Budget, amount budget.Amount) bool {
		_, due := spec.Fold[Action](given...).Cover("a1", []budget.Claim{{Budget: b, Amount: amount}}, nil)
		return due[0].Approved
	}
	yes, other := with(asked, approval.Approved{Parties: parties}), refunds
	other.Name = "other"
	assert.True(t, covered(yes, refunds, "600"))
	assert.False(t, covered(yes, refunds, "600.01"))
	assert.False(t, covered(yes, other, "600"))
	assert.False(t, covered(asked, refunds, "600"))
	assert.False(t, covered(approved, refunds, "600"), "policy's approval says nothing of a budget")
}
