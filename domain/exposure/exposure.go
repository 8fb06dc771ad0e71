// Package exposure remembers the input from outside that an agent has lately been handed,
// so that what the agent does next is judged by it.
package exposure

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trust"
)

// Streams has one stream for each agent, and one for each message whose handler has read tainted data. Holder.StreamID names them.
var Streams = event.Category{Name: "exposure", Loading: event.LastEvent, Facts: []event.Fact{Exposed{}}}

const (
	// Span is how long an exposure lasts.
	Span = 10 * time.Minute
	// Margin is the least that is left of one when its data leaves. Until then it is not renewed, so a read is seldom an event.
	Margin = 5 * time.Minute
)

// Kind says what an exposure counts against, and how it ends.
type Kind string

const (
	// Delivered is for data that some work can answer for. It counts against whatever cites nothing.
	Delivered Kind = "delivered"
	// Held is Delivered, but does not lapse while a call or a queue may still hold the data.
	Held Kind = "held"
	// Fetched is for a read that cited nothing. Any handler may have made it, so it counts against those too.
	Fetched Kind = "fetched"
)

// Exposure is the handing over of data at one level.
type Exposure struct {
	trust.Label
	Kind  Kind      `json:"kind" enum:"delivered,held,fetched"`
	Until time.Time `json:"until"`
}

func (x Exposure) inForce(now time.Time) bool { return x.Kind == Held || now.Before(x.Until) }

func (x Exposure) due(now time.Time) bool { return x.Until.Sub(now) < Margin }

// Holder is an agent, or its handling of one message.
type Holder struct {
	AgentID   string `json:"agent_id"`
	MessageID string `json:"message_id,omitzero"`
}

// StreamID has a hash of the message's id, which may hold anything.
func (h Holder) StreamID() string {
	if h.MessageID == "" {
		return h.AgentID
	}
	return h.AgentID + "." + canon.ShortSum(h.MessageID)
}

// Exposed lists all the exposures of a holder that are in force.
type Exposed struct {
	Holder
	Exposures []Exposure `json:"exposures"`
}

func (f Exposed) Header() event.Envelope {
	return event.Envelope{Type: "parley.agent.exposed.v1", Subject: f.AgentID}
}

// Record is a holder's exposures: at most one of each level and kind.
type Record struct{ exposures []Exposure }

// Evolve applies one event. The last event alone fixes the state.
func (Record) Evolve(e event.Event) Record {
	exposed, _ := e.Fact.(Exposed)
	return Record{exposed.Exposures}
}

// Worst returns the lowest trust that the holder has been exposed to in those ways, or with none in any way.
func (r Record) Worst(now time.Time, kinds ...Kind) trust.Label {
	worst := trust.Own
	for _, x := range r.exposures {
		if x.inForce(now) && (len(kinds) == 0 || slices.Contains(kinds, x.Kind)) {
			worst = trust.Worst(worst, x.Label)
		}
	}
	return worst
}

// Expose decides on handing data over. It stores nothing while an equal exposure has its Margin left.
func (r Record) Expose(holder Holder, label trust.Label, kind Kind, now time.Time) []event.Fact {
	covered := slices.ContainsFunc(r.exposures, func(x Exposure) bool { return x.Trust == label.Trust && x.Kind == kind && !x.due(now) })
	if covered || !label.Trust.Tainted() {
		return nil
	}
	return []event.Fact{Exposed{holder, with(r.lasting(now), Exposure{label, kind, now.Add(Span)})}}
}

// Holding is what may still put tainted data before an agent.
type Holding struct {
	// Calls is the lowest trust among its open calls.
	Calls trust.Level
	// Queue says that its queue at the broker has not been seen to be empty.
	Queue bool
}

// Review renews the held exposures that are due and still have a cause. It lets the others run out, no sooner than a Margin from now.
func (r Record) Review(holder Holder, holding Holding, now time.Time) []event.Fact {
	exposures := r.lasting(now)
	changed := false
	for _, x := range r.exposures {
		if x.Kind != Held || !x.due(now) {
			continue
		}
		changed = true
		if holding.Queue || holding.Calls.Rank() >= x.Trust.Rank() {
			exposures = with(exposures, Exposure{x.Label, Held, now.Add(Span)})
			continue
		}
		exposures = slices.DeleteFunc(exposures, func(other Exposure) bool { return other == x })
		exposures = with(exposures, Exposure{x.Label, Delivered, now.Add(Margin)})
	}
	if !changed {
		return nil
	}
	return []event.Fact{Exposed{holder, exposures}}
}

// ReviewAt is when Review next has something to do, or the zero time for never.
func (f Exposed) ReviewAt() (at time.Time) {
	for _, x := range f.Exposures {
		if due := x.Until.Add(-Margin); x.Kind == Held && f.MessageID == "" && (at.IsZero() || due.Before(at)) {
			at = due
		}
	}
	return at
}

// lasting returns a copy of the exposures that are in force.
func (r Record) lasting(now time.Time) []Exposure {
	return slices.DeleteFunc(slices.Clone(r.exposures), func(x Exposure) bool { return !x.inForce(now) })
}

// with adds an exposure. Of two with the same level and kind it keeps the one that ends later.
func with(exposures []Exposure, added Exposure) []Exposure {
	i := slices.IndexFunc(exposures, func(x Exposure) bool { return x.Trust == added.Trust && x.Kind == added.Kind })
	if i < 0 {
		return append(exposures, added)
	}
	if added.Until.After(exposures[i].Until) {
		exposures[i] = added
	}
	return exposures
}
