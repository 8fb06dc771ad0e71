package config

import (
	"iter"
	"strings"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trigger"
)

// namesOf leaves out the entries that have no name.
func namesOf[T any](entries iter.Seq[T], nameOf func(T) string) (names []string) {
	for entry := range entries {
		if name := nameOf(entry); name != "" {
			names = append(names, name)
		}
	}
	return names
}

var policies = section[guard.Text]{
	name: "policies",
	names: func(m *Mesh) []string {
		return namesOf(m.Policies.After(""), func(p guard.Policy) string { return p.Name })
	},
	read: func(m *Mesh, name string) (guard.Text, bool, error) {
		policy, missing := m.Policies.Policy(name)
		return policy.Text, missing == nil, nil
	},
	put: func(m *Mesh, name string, wanted, _ guard.Text) ([]event.Fact, error) {
		facts, err := m.Policies.Set(name, wanted)
		if len(facts) == 0 {
			return nil, err
		}
		return facts, m.CheckPolicy(guard.Policy{PolicySet: guard.PolicySet{Name: name, Text: wanted}})
	},
	remove: func(m *Mesh, name string) ([]event.Fact, error) { return m.Policies.Remove(name) },
	removalWarnings: map[string]string{
		guard.Default().Name: "it is what forbids changes on untrusted input, and asks a person about the rest",
	},
}

// triggers are those of admins. One that an agent declares belongs to its code.
var triggers = section[trigger.Definition]{
	name: "triggers",
	names: func(m *Mesh) []string {
		return namesOf(m.Triggers.After(""), func(t trigger.Trigger) string {
			if t.DeclaredBy != "" {
				return ""
			}
			return t.ID
		})
	},
	read: func(m *Mesh, id string) (d trigger.Definition, exists bool, err error) {
		t, missing := m.Triggers.Known(id)
		if missing != nil {
			return d, false, nil
		}
		d.Settings = t.Settings
		d.EventTypes = orNil(d.EventTypes)
		if d.Retry != nil {
			d.Retry = new(*d.Retry)
			d.Retry.Final = orNil(d.Retry.Final)
		}
		if t.HasSecret {
			d.Secret, err = m.Vault.Open(t.Secrets(m.Now)[0])
		}
		return d, true, err
	},
	put: func(m *Mesh, id string, wanted, current trigger.Definition) (_ []event.Fact, err error) {
		if strings.Contains(id, ".") {
			return nil, fault.InvalidField.New("has a dot, as only a trigger that an agent declares in its code has; give it an id without one")
		}
		if err := access.CheckName("", id); err != nil {
			return nil, err
		}
		if wanted.Secret, err = m.secret("secret", wanted.Secret, current.Secret); err != nil {
			return nil, err
		}
		return m.Triggers.Create(id, wanted, m.Vault, m.Now)
	},
	remove: func(m *Mesh, id string) ([]event.Fact, error) {
		return m.Triggers.Any(id).SetStatus(trigger.StatusRemoved), nil
	},
	conceal: func(c *concealer, d trigger.Definition) trigger.Definition {
		d.Secret = c.secret("secret", d.Secret)
		return d
	},
	warn: warnOfTrigger,
}

func warnOfTrigger(m *Mesh, id string, facts []event.Fact) string {
	t := m.Triggers.Any(id)
	var warnings []string
	if flaw := m.TargetFlaw(t.Target); flaw != "" {
		warnings = append(warnings, flaw)
	}
	isKnown := t.HasSecret || t.Source == trigger.Cron
	for _, fact := range facts {
		set, _ := fact.(trigger.SecretSet)
		isKnown = isKnown && !set.Generated
		if !set.PreviousUntil.IsZero() {
			warnings = append(warnings, "its old secret counts for another day, unless you give the new one to 'parley triggers secret "+id+" --secret - --overlap 0s'")
		}
	}
	if !isKnown {
		warnings = append(warnings, "it takes nothing until you run 'parley triggers secret "+id+"'")
	}
	return strings.Join(warnings, "; ")
}

var channels = section[channel.Setup]{
	name: "channels",
	names: func(m *Mesh) []string {
		return namesOf(m.Channels.After(""), func(c channel.Set) string { return c.Name })
	},
	read: func(m *Mesh, name string) (channel.Setup, bool, error) {
		c, missing := m.Channels.Channel(name)
		c.Approvers = mapOrNil(c.Approvers)
		url, errURL := m.Vault.Open(c.URL)
		secret, err := m.Vault.Open(c.Secret)
		return channel.Setup{Settings: c.Settings, URL: url, Secret: secret}, missing == nil, fault.First(errURL, err)
	},
	put: func(m *Mesh, name string, wanted, current channel.Setup) (_ []event.Fact, err error) {
		if wanted.URL, err = m.url(wanted.URL, current.URL); err != nil {
			return nil, err
		}
		if wanted.Secret, err = m.secret("secret", wanted.Secret, current.Secret); err != nil {
			return nil, err
		}
		facts, err := m.Channels.Define(name, wanted, m.Keys, m.Vault.Seal)
		if err != nil || wanted.URL == current.URL {
			return facts, err
		}
		return facts, m.CheckChannelURL(wanted.URL)
	},
	remove: func(_ *Mesh, name string) ([]event.Fact, error) {
		return []event.Fact{channel.Removed{Name: name}}, nil
	},
	conceal: func(c *concealer, setup channel.Setup) channel.Setup {
		setup.URL, setup.Secret = c.url(setup.URL), c.secret("secret", setup.Secret)
		return setup
	},
}

var budgets = section[budget.Plan]{
	name: "budgets",
	names: func(m *Mesh) []string {
		return namesOf(m.Budgets.ByName.After(""), func(b budget.Budget) string { return b.Name })
	},
	read: func(m *Mesh, name string) (budget.Plan, bool, error) {
		b, exists := m.Budgets.ByName.Get(name)
		b.ApproverGroups = orNil(b.ApproverGroups)
		return b.Plan, exists, nil
	},
	put: func(m *Mesh, name string, wanted, _ budget.Plan) ([]event.Fact, error) {
		return m.Budgets.Set(name, wanted)
	},
	remove: func(m *Mesh, name string) ([]event.Fact, error) { return m.Budgets.Remove(name) },
	warn: func(m *Mesh, name string, _ []event.Fact) string {
		b, _ := m.Budgets.ByName.Get(name)
		if agent, _ := m.Agents.Agent(b.Agent); b.Agent != "" && !agent.Registered {
			return "no agent " + b.Agent + " is registered"
		}
		return ""
	},
}

var retention = section[erasure.Age]{
	name: "retention",
	names: func(m *Mesh) []string {
		return namesOf(m.Ledger.Rules(""), func(r erasure.RetentionRule) string { return string(r.Kind) })
	},
	read: func(m *Mesh, kind string) (erasure.Age, bool, error) {
		rule, exists := m.Ledger.Rule(erasure.Kind(kind))
		return rule.Age, exists, nil
	},
	put: func(m *Mesh, kind string, wanted, _ erasure.Age) ([]event.Fact, error) {
		facts, err := m.Ledger.SetRule(erasure.RuleSet{Kind: erasure.Kind(kind), Retention: erasure.Retention{Age: wanted}})
		return facts, fault.First(err, m.CheckErasable())
	},
	remove: func(m *Mesh, kind string) ([]event.Fact, error) { return m.Ledger.RemoveRule(erasure.Kind(kind)) },
	warn: func(*Mesh, string, []event.Fact) string {
		return "payloads that are older than this are erased at once, and for good"
	},
}
