package trigger

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
)

// Declare defines the triggers of an agent's registration. Each keeps its
// id, <agent>.<name>, and so its URL, its secret and the trust that an admin gave it.
func (c Catalogue) Declare(
	agent string, functions []function.Function, definitions []Definition, vault Vault, now time.Time,
) ([]event.Fact, error) {
	if len(definitions) > maxDeclared {
		return nil, fault.InvalidField.At("triggers", "there are %d; the limit is %d", len(definitions), maxDeclared)
	}
	var facts []event.Fact
	ids := DeclaredIDs(agent, definitions)
	for i, definition := range definitions {
		name := strings.TrimPrefix(definition.Target, agent+".")
		definition.Name = cmp.Or(definition.Name, name)
		definition.Target = agent + "." + name
		field := "triggers." + strconv.Itoa(i)
		if err := checkDeclared(definition, name, functions, slices.Contains(ids[:i], ids[i])); err != nil {
			return nil, fault.Within(field, err)
		}
		defined, err := c.redeclare(ids[i], agent, definition, vault, now)
		if err != nil {
			return nil, fault.Within(field, err)
		}
		facts = append(facts, defined...)
	}
	return facts, nil
}

// checkDeclared refuses a trigger that an agent may not declare for its function target.
func checkDeclared(definition Definition, target string, functions []function.Function, nameTaken bool) error {
	switch {
	case !slices.ContainsFunc(functions, func(f function.Function) bool { return f.Name == target }):
		return fault.InvalidField.At("target", "%.120q is not one of the agent's functions", target)
	case nameTaken:
		return fault.InvalidField.At("name", "%q is taken; give each trigger of a function its own name", definition.Name)
	case definition.Trust != "":
		return fault.Forbidden.At("trust", "only an admin can set it, by changing the trigger")
	default:
		return access.CheckName("name", definition.Name)
	}
}

// DeclaredIDs returns the ids that Declare gives.
func DeclaredIDs(agent string, definitions []Definition) []string {
	ids := make([]string, len(definitions))
	for i, definition := range definitions {
		ids[i] = agent + "." + cmp.Or(definition.Name, strings.TrimPrefix(definition.Target, agent+"."))
	}
	return ids
}

// Drop removes the agent's triggers that are not among those that it declares.
func (c Catalogue) Drop(agent string, declared []string) (facts []event.Fact) {
	for _, t := range c.DeclaredBy(agent) {
		if !slices.Contains(declared, t.ID) {
			facts = append(facts, StatusChanged{t.ID, StatusRemoved, true})
		}
	}
	return facts
}

// Keep is Drop, and also brings back what was dropped while its replica was silent.
func (c Catalogue) Keep(agent string, declared []string) []event.Fact {
	facts := c.Drop(agent, declared)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(declared))) {
		if c.Any(id).undeclared {
			facts = append(facts, StatusChanged{TriggerID: id, Status: StatusActive})
		}
	}
	return facts
}

// redeclare applies the settings and the secret each only if the agent has changed it.
func (c Catalogue) redeclare(id, agent string, definition Definition, vault Vault, now time.Time) ([]event.Fact, error) {
	old := c.Any(id)
	settings, err := codec.Encode(definition.Settings)
	if err != nil {
		return nil, err
	}
	declared := Declaration{canon.ShortSum(string(settings)), vault.Reblind(definition.Secret, old.declared.Secret)}
	if declared == old.declared {
		return nil, nil
	}
	definition.Trust = old.Trust
	if declared.Settings == old.declared.Settings {
		definition.Settings = old.Settings
	}
	if declared.Secret == old.declared.Secret {
		definition.Secret = ""
	}
	return c.define(Configured{TriggerID: id, DeclaredBy: agent, Declared: declared}, definition, vault, now)
}

// DeclaredBy lists the triggers of an agent's registration.
func (c Catalogue) DeclaredBy(agent string) (declared []Trigger) {
	for t := range c.After(agent + ".") {
		if t.DeclaredBy != agent {
			break
		}
		declared = append(declared, t)
	}
	return declared
}
