package config

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
)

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

// Plan decides on a file. If any part of it is wrong, all of it is refused.
func (c Config) Plan(m Mesh, prune bool) (Plan, error) {
	hider, err := newConcealer(&m)
	if err != nil {
		return Plan{}, err
	}
	hider.written = c.written()
	p := &planner{Mesh: &m, hider: hider, prune: prune, declared: map[[2]string]bool{}, Plan: Plan{Pins: map[string]gateway.Pins{}}}
	steps := []func() error{
		func() error { return reconcile(p, policies, c.Policies) },
		func() error { return p.reconcileTools(c.Tools) },
		func() error { return reconcile(p, servers, c.Servers) },
		func() error { return p.reconcilePins(c.Servers) },
		func() error { return p.checkPinsKeepTheirProfiles(m.Tools) },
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
	return p.Plan, p.checkSize()
}

// checkSize keeps the plan within one append to EventStoreDB, as that is set up by default.
func (p Plan) checkSize() error {
	// The facts have no envelopes yet, so each is allowed that of a large one.
	const maxBytes, envelopeBytes = 900 << 10, 600
	encoded, err := codec.Encode(p.Control)
	if size := len(encoded) + envelopeBytes*len(p.Control); size > maxBytes {
		return fault.LimitReached.New("the changes would take %d KiB at once, and the limit is %d; apply the file in parts", size>>10, maxBytes>>10)
	}
	return err
}

// Retain decides the plan's retention again, on the ledger as it is by now.
func (p Plan) Retain(ledger erasure.Ledger, _ time.Time) (facts []event.Fact, _ error) {
	for _, fact := range p.Retention {
		var (
			decided []event.Fact
			err     error
		)
		switch fact := fact.(type) {
		case erasure.RuleSet:
			decided, err = ledger.SetRule(fact)
		case erasure.RetentionRemoved:
			decided, err = ledger.RemoveRule(fact.Kind)
		}
		if err != nil {
			return nil, err
		}
		facts = append(facts, decided...)
	}
	return facts, nil
}

// planner has the mesh as the plan so far would leave it.
type planner struct {
	*Mesh
	Plan
	hider *concealer
	prune bool
	// declared has the tool and the name of each action that the file itself has.
	declared map[[2]string]bool
}

func (m Mesh) after(facts []event.Fact) *Mesh {
	for _, fact := range facts {
		e := event.Event{Fact: fact, Stamp: event.Stamp{Recorded: m.Now}}
		m.State, m.Ledger = m.Evolve(e), m.Ledger.Evolve(e)
	}
	return &m
}

// take adds a difference, with the facts that end it and the mesh as they leave it.
func (p *planner) take(d Difference, facts []event.Fact, changed *Mesh) {
	p.Differences = append(p.Differences, d)
	p.Mesh = changed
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
func (p *planner) takeSurplus(d Difference, removal []event.Fact) {
	d.Kind = Remove
	if !p.prune {
		d.Kind, d.Warning, removal = Keep, "", nil
	}
	p.take(d, removal, p.after(removal))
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
		p.takeSurplus(Difference{Path: s.name + "." + name, Before: s.shown(p.hider, name, entry), Warning: s.removalWarnings[name]}, removal)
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
		d.Warning = s.warn(changed, name, facts)
	}
	p.take(d, facts, changed)
	return nil
}
