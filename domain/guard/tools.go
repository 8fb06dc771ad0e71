package guard

import (
	"cmp"
	"iter"
	"slices"
	"strconv"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/table"
)

const maxActions = 500

// ActionProfile is what the catalogue says of one action.
type ActionProfile struct {
	Action       string  `json:"action" required:"true"`
	Description  string  `json:"description,omitzero"`
	Risk         Risk    `json:"risk,omitzero" enum:"low,medium,high,critical" default:"medium"`
	MutatesState *bool   `json:"mutates_state,omitzero" nullable:"false" default:"true"`
	AtLeast      Outcome `json:"at_least,omitzero" enum:"require_approval,deny" doc:"No policy can decide more leniently."`
}

// Cautious keeps only what makes policy stricter. It is for a tool that is pinned afresh, since the profile may be of an earlier one of its name.
func (p ActionProfile) Cautious() ActionProfile {
	p.MutatesState = nil
	if p.Risk == RiskLow {
		p.Risk = ""
	}
	return p
}

// Risk is how much harm an action can do.
type Risk string

// The risks that the catalogue can give, and that of an action which it does not have.
const (
	RiskLow      Risk = "low"
	RiskMedium   Risk = "medium"
	RiskHigh     Risk = "high"
	RiskCritical Risk = "critical"
	RiskUnknown  Risk = "unknown"
)

// Actions is all that a tool can do.
type Actions struct {
	Actions []ActionProfile `json:"actions" maxItems:"500"`
}

// ToolSet records a tool's entry in the catalogue, which replaces any earlier one.
type ToolSet struct {
	Name    string          `json:"name"`
	Actions []ActionProfile `json:"actions"`
}

// ToolRemoved takes a tool out of the catalogue.
type ToolRemoved struct {
	Name string `json:"name"`
}

func (f ToolSet) Header() event.Envelope {
	return event.Envelope{Type: "parley.tool.set.v1", Subject: f.Name}
}

func (f ToolRemoved) Header() event.Envelope {
	return event.Envelope{Type: "parley.tool.removed.v1", Subject: f.Name}
}

// Catalogue is what admins have said of tools.
type Catalogue struct{ tools table.Table[ToolSet] }

// Evolve applies one event.
func (c Catalogue) Evolve(e event.Event) Catalogue {
	switch fact := e.Fact.(type) {
	case ToolSet:
		c.tools = c.tools.With(fact.Name, fact)
	case ToolRemoved:
		c.tools = c.tools.Without(fact.Name)
	}
	return c
}

// After yields the tools whose names sort after the given one.
func (c Catalogue) After(name string) iter.Seq[ToolSet] { return c.tools.After(name) }

// Tool returns one entry.
func (c Catalogue) Tool(name string) (ToolSet, error) {
	tool, ok := c.tools.Get(Normal(name))
	if !ok {
		return tool, fault.NotFound.At("name", "the catalogue has no tool %.200q", name)
	}
	return tool, nil
}

// SetTool decides on a tool's entry.
func SetTool(name string, given Actions) ([]event.Fact, error) {
	if len(given.Actions) == 0 || len(given.Actions) > maxActions {
		return nil, fault.InvalidField.At("actions", "give 1 to %d", maxActions)
	}
	facts, err := Catalogue{}.Extend(name, "actions", given.Actions)
	if err := fault.First(err, checkName("name", name)); err != nil {
		return nil, err
	}
	return facts, nil
}

// add checks a profile, and adds it with its defaults.
func (f *ToolSet) add(p ActionProfile) error {
	err := fault.First(
		checkName("action", p.Action),
		event.CheckProse("description", p.Description, maxReasonBytes),
	)
	if err != nil {
		return err
	}
	p.Action = Normal(p.Action)
	p.Risk = cmp.Or(p.Risk, RiskMedium)
	p.MutatesState = cmp.Or(p.MutatesState, new(true))
	_, repeated := f.profile(p.Action)
	switch {
	case repeated:
		return fault.InvalidField.At("action", "%q is given twice", p.Action)
	case !slices.Contains([]Risk{RiskLow, RiskMedium, RiskHigh, RiskCritical}, p.Risk):
		return fault.InvalidField.At("risk", "%.40q is not low, medium, high or critical", p.Risk)
	case p.AtLeast != "" && p.AtLeast != RequireApproval && p.AtLeast != Deny:
		return fault.InvalidField.At("at_least", "%.40q is not require_approval or deny", p.AtLeast)
	}
	f.Actions = append(f.Actions, p)
	return nil
}

func (f ToolSet) profile(action string) (ActionProfile, bool) {
	for _, p := range f.Actions {
		if p.Action == action {
			return p, true
		}
	}
	return ActionProfile{}, false
}

// Assessment is what counts of an action, once the catalogue has had its say.
type Assessment struct {
	MutatesState bool    `json:"mutates_state"`
	Risk         Risk    `json:"risk" enum:"low,medium,high,critical,unknown"`
	AtLeast      Outcome `json:"at_least,omitzero" enum:"require_approval,deny"`
}

// Assess takes the agent's word only for a tool that the catalogue does not have.
// An action that a listed tool lacks counts as a mutation, so a new spelling gains nothing.
func (c Catalogue) Assess(a Action) Assessment {
	tool, listed := c.tools.Get(Normal(a.Tool))
	if p, ok := tool.profile(Normal(a.Action)); ok {
		return Assessment{*p.MutatesState, p.Risk, p.AtLeast}
	}
	return Assessment{MutatesState: listed || a.MutatesState, Risk: RiskUnknown}
}

// Profile returns what the catalogue says of an action, if anything.
func (c Catalogue) Profile(tool, action string) (ActionProfile, bool) {
	entry, _ := c.tools.Get(Normal(tool))
	return entry.profile(Normal(action))
}

// Extend decides on an entry that has those actions beside any others that it had. field is what the request calls them.
func (c Catalogue) Extend(name, field string, profiles []ActionProfile) ([]event.Fact, error) {
	tool := ToolSet{Name: Normal(name)}
	for i, profile := range profiles {
		if err := tool.add(profile); err != nil {
			return nil, fault.Within(field+"."+strconv.Itoa(i), err)
		}
	}
	before, _ := c.tools.Get(tool.Name)
	for _, kept := range before.Actions {
		if _, replaced := tool.profile(kept.Action); !replaced {
			tool.Actions = append(tool.Actions, kept)
		}
	}
	if len(tool.Actions) > maxActions {
		return nil, fault.LimitReached.At(field, "the catalogue would have more than %d actions of %s", maxActions, name)
	}
	return []event.Fact{tool}, nil
}
