package erasure

import (
	"iter"
	"slices"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

const maxHolds = 1000

// HoldTerms say what a legal hold covers: the events that meet every condition given, and so with none, all.
type HoldTerms struct {
	Reason string    `json:"reason" maxLength:"1000" doc:"Why. It is kept for good."`
	Call   string    `json:"call,omitzero" doc:"Any call of a tree: that tree, its actions and what began it."`
	Agent  string    `json:"agent,omitzero" doc:"What this agent did, was sent or took part in."`
	From   time.Time `json:"from,omitzero"`
	To     time.Time `json:"to,omitzero"`
}

// HoldPlaced records that some events must not be erased.
type HoldPlaced struct {
	Name string `json:"name"`
	HoldTerms
}

// HoldReleased records the end of that.
type HoldReleased struct {
	Name string `json:"name"`
	HoldRelease
}

// HoldRelease asks for it.
type HoldRelease struct {
	Reason string `json:"reason" maxLength:"1000" doc:"Why. It is kept for good."`
}

func (f HoldPlaced) Header() event.Envelope {
	return event.Envelope{Type: "parley.hold.placed.v1", Subject: f.Name}
}

func (f HoldReleased) Header() event.Envelope {
	return event.Envelope{Type: "parley.hold.released.v1", Subject: f.Name}
}

// LegalHold is a legal hold that is in force.
type LegalHold struct {
	HoldPlaced
	PlacedBy event.Actor `json:"placed_by"`
	PlacedAt time.Time   `json:"placed_at"`
}

func (f HoldPlaced) check() error {
	if f.Call != "" {
		if err := call.CheckID("call", f.Call); err != nil {
			return err
		}
	}
	if f.Agent != "" {
		if err := access.CheckName("agent", f.Agent); err != nil {
			return err
		}
	}
	if !f.To.IsZero() && f.To.Before(f.From) {
		return fault.InvalidField.At("to", "lies before from")
	}
	return fault.First(access.CheckName("name", f.Name), checkReason(f.Reason))
}

func (t HoldTerms) covers(recorded time.Time, c Case) bool {
	return (t.Call == "" || c.InTree(t.Call)) &&
		(t.Agent == "" || c.ToAll || slices.Contains(c.Agents, t.Agent)) &&
		!recorded.Before(t.From) && (t.To.IsZero() || !recorded.After(t.To))
}

// Obstacle returns why an encrypted event may not be erased, or "".
func (l Ledger) Obstacle(recorded time.Time, c Case) Obstacle {
	for hold := range l.Holds("") {
		if hold.covers(recorded, c) {
			return OnHold
		}
	}
	if c.Open {
		return Open
	}
	return ""
}

// Holds yields those in force whose names sort after one.
func (l Ledger) Holds(after string) iter.Seq[LegalHold] { return l.holds.After(after) }

// Hold returns one that is in force.
func (l Ledger) Hold(name string) (LegalHold, error) {
	hold, found := l.holds.Get(name)
	if !found {
		return hold, fault.NotFound.At("name", "no legal hold is called %.80q", name)
	}
	return hold, nil
}

// Place decides on a hold. It never narrows one that is in force: that takes a release, which is on the record.
func (l Ledger) Place(wanted HoldPlaced) ([]event.Fact, error) {
	if err := wanted.check(); err != nil {
		return nil, err
	}
	switch current, exists := l.holds.Get(wanted.Name); {
	case exists && current.equals(wanted.HoldTerms):
		return nil, nil
	case exists:
		return nil, fault.VersionConflict.At("name", "the legal hold %s is in force with other terms; place another, and then release this one", wanted.Name)
	case l.holds.Len() >= maxHolds:
		return nil, fault.LimitReached.New("%d legal holds are in force, which is the limit", maxHolds)
	default:
		return []event.Fact{wanted}, nil
	}
}

func (t HoldTerms) equals(other HoldTerms) bool {
	return t.Reason == other.Reason && t.Call == other.Call && t.Agent == other.Agent && t.From.Equal(other.From) && t.To.Equal(other.To)
}

// Release decides on ending a hold.
func (l Ledger) Release(release HoldReleased) ([]event.Fact, error) {
	if err := checkReason(release.Reason); err != nil {
		return nil, err
	}
	if _, err := l.Hold(release.Name); err != nil {
		return nil, err
	}
	return []event.Fact{release}, nil
}

func (l Ledger) evolveHolds(e event.Event) Ledger {
	switch fact := e.Fact.(type) {
	case HoldPlaced:
		l.holds = l.holds.With(fact.Name, LegalHold{fact, e.Actor, e.Recorded})
		l.Changes++
	case HoldReleased:
		l.holds = l.holds.Without(fact.Name)
		l.Changes++
	}
	return l
}
