package mesh

import (
	"iter"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// HandedOver gives all the agents of one key to another.
type HandedOver struct {
	From   event.Actor `json:"from"`
	To     event.Actor `json:"to"`
	Agents int         `json:"agents" doc:"How many changed hands."`
}

func (f HandedOver) Header() event.Envelope {
	return event.Envelope{Type: "parley.key.handed_over.v1", Subject: string(f.From)}
}

// Handover names the key that is to own another's agents.
type Handover struct {
	To string `json:"to" doc:"The id of an enroller's or an admin's key that works."`
}

// HandOver decides on a change of owner. The old key may have ended, and the agents keep their tokens.
func (r Registry) HandOver(keys access.Keyring, from string, h Handover, now time.Time) ([]event.Fact, error) {
	fact := HandedOver{From: event.KeyActor(from), To: event.KeyActor(h.To)}
	for range r.ownedBy(fact.From) {
		fact.Agents++
	}
	// The admin token that a node is started with owns agents too, and is in no keyring.
	if _, err := keys.Find(from); err != nil && fact.Agents == 0 {
		return nil, err
	}
	heir, known := keys.Key(h.To)
	switch {
	case !known:
		return nil, fault.InvalidField.At("to", "no key has the id %.80q; the list of keys shows their ids", h.To)
	case heir.Status(now) != access.Active:
		return nil, fault.InvalidField.At("to", "the key %s is %s", heir.ID, heir.Status(now))
	case !heir.Role.Can(access.Enrol):
		return nil, fault.InvalidField.At("to", "the key %s has the role %s, which cannot register agents", heir.ID, heir.Role)
	case fact.Agents == 0, fact.From == fact.To:
		return nil, nil
	default:
		return []event.Fact{fact}, nil
	}
}

func (r Registry) ownedBy(owner event.Actor) iter.Seq[string] {
	return func(yield func(string) bool) {
		for agent := range r.agents.After("") {
			if agent.Owner == owner && !yield(agent.ID) {
				return
			}
		}
	}
}

func (r Registry) handOver(fact HandedOver) Registry {
	for id := range r.ownedBy(fact.From) {
		r = r.update(id, func(a *Agent) { a.Owner = fact.To })
	}
	return r
}
