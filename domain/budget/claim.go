package budget

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

// Scope is where something is spent. Outside a call it has only the agent.
type Scope struct {
	AgentID, RootID string
	// Cap is the one that the tree's caller gave it, if any.
	Cap *Cap
}

// Claim is what one budget is asked to pay.
type Claim struct {
	Budget  Budget
	Account Account
	Amount  Amount
}

func (s Scope) claim(b Budget, amount Amount, now time.Time) Claim {
	return Claim{b, b.Account(s.RootID, now), amount}
}

// Own returns the budget that the tree's caller gave it, in a list of one or none.
func (s Scope) Own() []Budget {
	if s.Cap == nil {
		return nil
	}
	return []Budget{{Plan: Plan{Cap: *s.Cap, Per: PerTree}}}
}

func (all Budgets) binding(s Scope) (budgets []Budget) {
	for _, b := range all.ByName.All() {
		if (b.Agent == "" || b.Agent == s.AgentID) && (b.Per != PerTree || s.RootID != "") {
			budgets = append(budgets, b)
		}
	}
	return budgets
}

// TokenClaims returns what an exchange that reserves so many tokens asks of each budget.
func (all Budgets) TokenClaims(s Scope, tokens int64, now time.Time) (claims []Claim) {
	for _, b := range append(all.binding(s), s.Own()...) {
		if b.Sum == nil {
			claims = append(claims, s.claim(b, Count(tokens), now))
		}
	}
	return claims
}

// ActionClaims returns what an action asks of each budget, and refuses one that a budget cannot count.
// alias is another name of the action's tool, or empty.
func (all Budgets) ActionClaims(s Scope, a guard.Action, alias string, now time.Time) ([]Claim, error) {
	// The two are judged apart, so that a caller's budget in one currency does not get past an admin's in another.
	named, err := s.actionClaims(all.binding(s), a, alias, now)
	if err != nil {
		return nil, err
	}
	own, err := s.actionClaims(s.Own(), a, alias, now)
	return append(named, own...), err
}

func (s Scope) actionClaims(budgets []Budget, a guard.Action, alias string, now time.Time) (claims []Claim, _ error) {
	if len(budgets) == 0 {
		return nil, nil
	}
	tools, action := []string{guard.Normal(a.Tool), guard.Normal(alias)}, guard.Normal(a.Action)
	var otherCurrency error
	for _, b := range budgets {
		if b.Sum == nil || b.Sum.Action != action || !slices.Contains(tools, b.Sum.Tool) {
			continue
		}
		if !b.Sum.inCurrency(a.Parameters) {
			otherCurrency = fault.InvalidField.At("parameters."+b.Sum.CurrencyParameter,
				"must name a currency that has a budget of its own, and %s is in %s", titleOf(b.Name), b.Sum.Currency)
			continue
		}
		amount, err := b.amountIn(a.Parameters)
		if err != nil {
			return nil, err
		}
		claims = append(claims, s.claim(b, amount, now))
	}
	// A budget without a currency admits none, or setting one would open a way round the limit in another.
	if !slices.ContainsFunc(claims, func(c Claim) bool { return c.Budget.Sum.Currency != "" }) && otherCurrency != nil {
		return nil, otherCurrency
	}
	return claims, nil
}

func (s Sum) inCurrency(parameters codec.Raw) bool {
	return s.Currency == "" || strings.EqualFold(textOf(codec.At(parameters, s.CurrencyParameter)), s.Currency)
}

func (b Budget) amountIn(parameters codec.Raw) (Amount, error) {
	field := "parameters." + b.Sum.Parameter
	value := codec.At(parameters, b.Sum.Parameter)
	if value == nil {
		return "", fault.InvalidField.At(field, "is required, since %s adds it up", titleOf(b.Name))
	}
	amount, err := ParseAmount("", textOf(value))
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		return "", fault.InvalidField.At(field, "%s, since %s adds it up", refusal.Message(), titleOf(b.Name))
	}
	return amount, nil
}
