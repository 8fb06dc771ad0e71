// Package budget holds the rules that limit what agents spend: tokens of models, or the sum of an action's parameter.
package budget

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/table"
)

const (
	maxBudgets   = 1000
	maxNameBytes = 200

	defaultCurrencyParameter = "currency"
)

// Cap is a limit, and what counts towards it.
type Cap struct {
	Limit          Amount   `json:"limit" example:"500" doc:"A decimal number above zero. A request may also give it as a JSON number."`
	Sum            *Sum     `json:"sum,omitzero" nullable:"false" doc:"What to add up. Without it, the limit is in tokens."`
	ApproverGroups []string `json:"approver_groups,omitzero" doc:"Whoever allows more must be in all of them."`
}

// Sum names the parameter of an action that a budget adds up.
type Sum struct {
	Tool              string `json:"tool"`
	Action            string `json:"action"`
	Parameter         string `json:"parameter" doc:"Dots lead into objects, as in price.amount."`
	Currency          string `json:"currency,omitzero" doc:"Only actions in it count, and one in a currency that no budget has is refused."`
	CurrencyParameter string `json:"currency_parameter,omitzero" doc:"The parameter that names an action's currency. By default it is currency."`
}

// Checked refuses a cap that is wrong, and returns it in its normal form.
func (c Cap) Checked() (_ Cap, err error) {
	if c.Limit == "" {
		return c, fault.InvalidField.At("limit", "is required")
	}
	if c.Limit, err = ParseAmount("limit", string(c.Limit)); err != nil {
		return c, err
	}
	switch {
	case c.Limit == "0":
		return c, fault.InvalidField.At("limit", "must be above zero; to allow nothing, forbid the action in policy or freeze the agent")
	case c.Sum == nil && strings.Contains(string(c.Limit), "."):
		return c, fault.InvalidField.At("limit", "must be a whole number of tokens, since the budget has no sum")
	}
	if len(c.ApproverGroups) > 0 {
		if c.ApproverGroups, err = access.DistinctNames("approver_groups", c.ApproverGroups); err != nil {
			return c, err
		}
	}
	if c.Sum == nil {
		return c, nil
	}
	sum := c.Sum.normal()
	c.Sum = &sum
	if err := sum.check(); err != nil {
		return c, fault.Within("sum", err)
	}
	return c, nil
}

func (s Sum) normal() Sum {
	s.Tool, s.Action, s.Currency = guard.Normal(s.Tool), guard.Normal(s.Action), strings.ToUpper(s.Currency)
	if s.Currency != "" {
		s.CurrencyParameter = cmp.Or(s.CurrencyParameter, defaultCurrencyParameter)
	}
	return s
}

func (s Sum) check() error {
	switch {
	case s.Tool == "":
		return fault.InvalidField.At("tool", "is required")
	case s.Action == "":
		return fault.InvalidField.At("action", "is required")
	case slices.Contains(strings.Split(s.Parameter, "."), ""):
		return fault.InvalidField.At("parameter", "must name one, such as amount or price.amount")
	case s.Currency == "" && s.CurrencyParameter != "":
		return fault.InvalidField.At("currency", "is required with currency_parameter")
	}
	return fault.First(
		event.CheckLine("tool", s.Tool, maxNameBytes),
		event.CheckLine("action", s.Action, maxNameBytes),
		event.CheckLine("parameter", s.Parameter, maxNameBytes),
		event.CheckLine("currency", s.Currency, maxNameBytes),
		event.CheckLine("currency_parameter", s.CurrencyParameter, maxNameBytes),
	)
}

// Unit is the word that follows an amount. A sum without a currency has none.
func (c Cap) Unit() string {
	if c.Sum == nil {
		return "tokens"
	}
	return c.Sum.Currency
}

// Plan is what an admin says of a budget.
type Plan struct {
	Cap
	Per   Period `json:"per" enum:"hour,day,week,month,tree" doc:"A period of the calendar in UTC, or each tree of calls."`
	Agent string `json:"agent,omitzero" doc:"Only this agent's spending counts. By default all agents share the budget."`
}

// Checked refuses a plan that is wrong, and returns it in its normal form.
func (p Plan) Checked() (_ Plan, err error) {
	if p.Cap, err = p.Cap.Checked(); err != nil {
		return p, err
	}
	if p.Agent != "" {
		if err := access.CheckName("agent", p.Agent); err != nil {
			return p, err
		}
	}
	return p, p.Per.check()
}

// Budget is one that is in force.
type Budget struct {
	Name string `json:"name,omitzero" doc:"Absent for the budget that a caller gave a tree."`
	Plan
	Version int64 `json:"version,omitzero" doc:"It rises with each change."`
}

// Set puts a budget in force, in place of any of that name.
type Set struct {
	Name string `json:"name"`
	Plan
}

// Removed takes a budget out of force.
type Removed struct {
	Name string `json:"name"`
}

func (f Set) Header() event.Envelope {
	return event.Envelope{Type: "parley.budget.set.v1", Subject: f.Name}
}

func (f Removed) Header() event.Envelope {
	return event.Envelope{Type: "parley.budget.removed.v1", Subject: f.Name}
}

// Budgets are those that admins have named. They are part of the control stream's state.
type Budgets struct{ ByName table.Table[Budget] }

// Evolve applies one event.
func (all Budgets) Evolve(e event.Event) Budgets {
	switch fact := e.Fact.(type) {
	case Set:
		all.ByName = all.ByName.With(fact.Name, Budget{fact.Name, fact.Plan, e.Revision})
	case Removed:
		all.ByName = all.ByName.Without(fact.Name)
	}
	return all
}

// Budget returns the one of that name.
func (all Budgets) Budget(name string) (Budget, error) {
	b, found := all.ByName.Get(name)
	if !found {
		return b, fault.NotFound.At("name", "there is no budget called %.120q", name)
	}
	return b, nil
}

// Set decides on an admin's plan. The same plan again changes nothing.
func (all Budgets) Set(name string, plan Plan) ([]event.Fact, error) {
	if err := access.CheckName("name", name); err != nil {
		return nil, err
	}
	plan, err := plan.Checked()
	if err != nil {
		return nil, err
	}
	switch former, exists := all.ByName.Get(name); {
	case exists && reflect.DeepEqual(former.Plan, plan):
		return nil, nil
	// Whoever raises a limit and leaves a field out would otherwise lift the budget from what it guarded.
	case exists && !reflect.DeepEqual(former.Sum, plan.Sum):
		return nil, fault.InvalidField.At("sum", "the budget %s counts something else; give its sum as it is, or remove the budget first", name)
	case exists && former.Agent != plan.Agent:
		return nil, fault.InvalidField.At("agent", "the budget %s is for %s; give that as it is, or remove the budget first", name, cmp.Or(former.Agent, "all agents"))
	case !exists && all.ByName.Len() >= maxBudgets:
		return nil, fault.LimitReached.New("there are already %d budgets, which is the limit", maxBudgets)
	default:
		return []event.Fact{Set{name, plan}}, nil
	}
}

// Remove decides on taking a budget out of force.
func (all Budgets) Remove(name string) ([]event.Fact, error) {
	if _, err := all.Budget(name); err != nil {
		return nil, err
	}
	return []event.Fact{Removed{name}}, nil
}
