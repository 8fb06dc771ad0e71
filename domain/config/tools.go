package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

var tools = section[guard.Actions]{
	name: "tools",
	names: func(m *Mesh) []string {
		return namesOf(m.Tools.After(""), func(t guard.ToolSet) string { return t.Name })
	},
	read: func(m *Mesh, name string) (guard.Actions, bool, error) {
		tool, missing := m.Tools.Tool(name)
		// A pin reorders them, and their order means nothing.
		byName := func(a, b guard.ActionProfile) int { return strings.Compare(a.Action, b.Action) }
		return guard.Actions{Actions: slices.SortedFunc(slices.Values(tool.Actions), byName)}, missing == nil, nil
	},
	put: func(_ *Mesh, name string, wanted, _ guard.Actions) ([]event.Fact, error) {
		return guard.SetTool(name, wanted)
	},
	remove: func(_ *Mesh, name string) ([]event.Fact, error) {
		return []event.Fact{guard.ToolRemoved{Name: name}}, nil
	},
}

// reconcileTools removes no action of a tool either, unless it prunes.
func (p *planner) reconcileTools(given map[string]guard.Actions) error {
	if given == nil {
		return nil
	}
	wanted := map[string]guard.Actions{}
	for _, spelt := range slices.Sorted(maps.Keys(given)) {
		name, entry := guard.Normal(spelt), given[spelt]
		if _, isTwin := wanted[name]; isTwin {
			return fault.InvalidField.At("tools."+spelt, "is there twice, since the catalogue knows it as %s", name)
		}
		// Its errors have the file's own spelling.
		if _, err := guard.SetTool(spelt, entry); err != nil {
			return fault.Within("tools."+spelt, err)
		}
		for _, profile := range entry.Actions {
			p.declared[[2]string{name, guard.Normal(profile.Action)}] = true
		}
		if !p.prune {
			entry.Actions = slices.Concat(entry.Actions, p.keepSurplusActions(name, entry))
		}
		wanted[name] = entry
	}
	return reconcile(p, tools, wanted)
}

func (p *planner) keepSurplusActions(name string, wanted guard.Actions) (kept []guard.ActionProfile) {
	isWanted := map[string]bool{}
	for _, profile := range wanted.Actions {
		isWanted[guard.Normal(profile.Action)] = true
	}
	current, _ := p.Tools.Tool(name) // A tool that is new has no actions to keep.
	for _, profile := range current.Actions {
		if !isWanted[profile.Action] {
			kept = append(kept, profile)
			p.takeSurplus(Difference{Path: "tools." + name + ".actions." + profile.Action, Before: profile}, nil)
		}
	}
	return kept
}
