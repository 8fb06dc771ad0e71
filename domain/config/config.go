// Package config holds the rules for keeping a mesh's set-up in a file: what the file says of a mesh, and what it takes to make a mesh match one.
package config

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trigger"
)

// Config is a set-up. A section that is nil is left out, and says nothing of the mesh.
type Config struct {
	Policies  map[string]guard.Text         `json:"policies,omitzero"`
	Tools     map[string]guard.Actions      `json:"tools,omitzero"`
	Servers   map[string]Server             `json:"servers,omitzero"`
	Triggers  map[string]trigger.Definition `json:"triggers,omitzero"`
	Channels  map[string]channel.Setup      `json:"channels,omitzero"`
	Budgets   map[string]budget.Plan        `json:"budgets,omitzero"`
	Retention map[string]erasure.Age        `json:"retention,omitzero"`
}

// Mesh is all that the rules go by.
type Mesh struct {
	control.State
	Ledger erasure.Ledger
	Vault  trigger.Vault
	Now    time.Time
	Checks
}

// Checks refuse what this node could not use. They are asked only about what would change.
type Checks struct {
	Policy     func(guard.Policy) error
	Connection func(gateway.Connection) error
	ChannelURL func(url string) error
	// Erasable refuses a mesh that can have no retention.
	Erasable func() error
}

// Kind says what applying a file does about a difference.
type Kind string

// The kinds of difference.
const (
	Add    Kind = "add"
	Change Kind = "change"
	Remove Kind = "remove"
	// Keep is for what only the mesh has, when it is not pruned.
	Keep Kind = "keep"
)

// Difference is one between a file and a mesh.
type Difference struct {
	// Path is that of the entry in the file, such as policies.refunds.
	Path string
	Kind Kind
	// Before and After are the entry as an export has it, or nil.
	Before, After any
	Warning       string
}

// Plan is what it takes to make a mesh match a file.
type Plan struct {
	Differences []Difference
	// Control has the facts for the control stream, and Retention those for the ledger of erasures.
	Control, Retention []event.Fact
	// Pins are by server. They can be made only once it has been asked for its tools.
	Pins map[string]gateway.Pins
}

// section is the rules for one kind of entry.
type section[T any] struct {
	name string
	// names lists the mesh's entries, and read returns one with its secrets in the clear.
	names func(*Mesh) []string
	read  func(m *Mesh, name string) (entry T, exists bool, err error)
	// put decides on an entry as the file has it, in place of current.
	put    func(m *Mesh, name string, wanted, current T) ([]event.Fact, error)
	remove func(m *Mesh, name string) ([]event.Fact, error)
	// conceal takes an entry's secrets out, and warn says what a reader should know of it. Either may be nil.
	conceal func(*concealer, T) T
	warn    func(m *Mesh, name string) string
}

// Export returns the mesh's set-up, and the paths of the values that it leaves sealed.
func Export(m Mesh) (_ Config, sealed []string, _ error) {
	hider, err := newConcealer(&m)
	if err != nil {
		return Config{}, nil, err
	}
	e := &exporter{Mesh: &m, hider: hider}
	c := Config{
		Policies: export(e, policies), Tools: export(e, tools), Servers: export(e, servers), Triggers: export(e, triggers),
		Channels: export(e, channels), Budgets: export(e, budgets), Retention: export(e, retention),
	}
	for name, server := range c.Servers {
		server.Pins = pinsOf(&m, name)
		c.Servers[name] = server
	}
	return c, hider.sealed, e.err
}

type exporter struct {
	*Mesh
	hider *concealer
	err   error
}

func export[T any](e *exporter, s section[T]) map[string]T {
	entries := map[string]T{}
	for _, name := range s.names(e.Mesh) {
		entry, _, err := s.read(e.Mesh, name)
		e.err = fault.First(e.err, err)
		entries[name] = s.shown(e.hider, name, entry)
	}
	return entries
}

func (s section[T]) shown(hider *concealer, name string, entry T) T {
	if s.conceal == nil {
		return entry
	}
	hider.entry = s.name + "." + name
	return s.conceal(hider, entry)
}

// Plan decides on a file. If any part of it is wrong, all of it is refused.
func (c Config) Plan(m Mesh, prune bool) (Plan, error) {
	hider, err := newConcealer(&m)
	if err != nil {
		return Plan{}, err
	}
	p := &planner{Mesh: &m, hider: hider, prune: prune, Plan: Plan{Pins: map[string]gateway.Pins{}}}
	steps := []func() error{
		func() error { return reconcile(p, policies, c.Policies) },
		func() error { return p.reconcileTools(c.Tools) },
		func() error { return reconcile(p, servers, c.Servers) },
		func() error { return p.reconcilePins(c.Servers) },
		func() error { return reconcile(p, triggers, c.Triggers) },
		func() error { return reconcile(p, channels, c.Channels) },
		func() error { return reconcile(p, budgets, c.Budgets) },
		func() error { return reconcile(p, retention, c.Retention) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return Plan{}, err
		}
	}
	return p.Plan, nil
}

// planner has the mesh as the plan so far would leave it.
type planner struct {
	*Mesh
	Plan
	hider *concealer
	prune bool
}

func (m Mesh) after(facts []event.Fact) *Mesh {
	for _, fact := range facts {
		e := event.Event{Fact: fact, Stamp: event.Stamp{Recorded: m.Now}}
		m.State, m.Ledger = m.Evolve(e), m.Ledger.Evolve(e)
	}
	return &m
}

func (p *planner) take(d Difference, facts []event.Fact) {
	p.Differences = append(p.Differences, d)
	p.Mesh = p.after(facts)
	for _, fact := range facts {
		switch fact.(type) {
		case erasure.RuleSet, erasure.RetentionRemoved:
			p.Retention = append(p.Retention, fact)
		default:
			p.Control = append(p.Control, fact)
		}
	}
}

// takeSurplus is for what the mesh has and the file does not.
func (p *planner) takeSurplus(path string, entry any, removal []event.Fact) {
	if p.prune {
		p.take(Difference{Path: path, Kind: Remove, Before: entry}, removal)
	} else {
		p.take(Difference{Path: path, Kind: Keep, Before: entry}, nil)
	}
}

// reconcile removes first, which makes room where the number of entries has a limit.
func reconcile[T any](p *planner, s section[T], wanted map[string]T) error {
	if wanted == nil {
		return nil
	}
	for _, name := range s.names(p.Mesh) {
		if _, isWanted := wanted[name]; isWanted {
			continue
		}
		entry, _, errRead := s.read(p.Mesh, name)
		removal, err := s.remove(p.Mesh, name)
		if err := fault.First(errRead, err); err != nil {
			return fault.Within(s.name+"."+name, err)
		}
		p.takeSurplus(s.name+"."+name, s.shown(p.hider, name, entry), removal)
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if err := s.reconcileOne(p, name, wanted[name]); err != nil {
			return fault.Within(s.name+"."+name, err)
		}
	}
	return nil
}

// reconcileOne compares an entry with what the facts would make of it, so that a default or another spelling is no difference.
func (s section[T]) reconcileOne(p *planner, name string, wanted T) error {
	before, exists, err := s.read(p.Mesh, name)
	if err != nil {
		return err
	}
	facts, err := s.put(p.Mesh, name, wanted, before)
	if err != nil {
		return err
	}
	changed := p.after(facts)
	after, _, err := s.read(changed, name)
	if err != nil || exists && reflect.DeepEqual(before, after) {
		return err
	}
	d := Difference{Path: s.name + "." + name, Kind: Add, After: s.shown(p.hider, name, after)}
	if exists {
		d.Kind, d.Before = Change, s.shown(p.hider, name, before)
	}
	if s.warn != nil {
		d.Warning = s.warn(changed, name)
	}
	p.take(d, facts)
	return nil
}

// orNil makes an empty list like none, as it is in a file.
func orNil[T any](items []T) []T {
	if len(items) == 0 {
		return nil
	}
	return items
}

func mapOrNil(values map[string]string) map[string]string {
	if len(values) == 0 {
		return nil
	}
	return values
}
