// Package limit decides whose turn it is among the calls of a function that has limits.
package limit

import (
	"slices"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
)

// Streams has one stream for each function that has limits, named agent.function. Its revision
// orders the admissions, so two nodes cannot both give away one place.
var Streams = event.Category{Name: "limits", Loading: event.LastEvent, Facts: []event.Fact{Admitted{}}}

// Admitted gives calls their turn. Each then has a place until its attempt ends.
type Admitted struct {
	Target string    `json:"target" doc:"agent.function"`
	Calls  []Ticket  `json:"calls"`
	Since  time.Time `json:"since" doc:"Attempts that started before then count against no rate any longer."`
}

func (f Admitted) Header() event.Envelope {
	return event.Envelope{Type: "parley.limit.admitted.v1", Subject: f.Target}
}

// Ticket names one wait of a call for its turn.
type Ticket struct {
	CallID   string `json:"call_id"`
	Revision int64  `json:"revision" doc:"Of its parley.call.enqueued.v1."`
}

// Turn is an attempt that waits for a place, or has one. Its fields are those of call.Enqueued.
type Turn struct {
	Ticket
	Target, Key, Origin string
	Above               []string
}

// Lane is the use of one bound: a function's, or that of one of its keys.
type Lane struct {
	bound function.Bound
	// starts counts the attempts that began in the last period, and those that are admitted and may begin at any moment.
	starts int
	// working has the origins of the holders that wait for no other holder. Only they count,
	// so a call lends its place to one below it, and a function can call itself.
	working map[string]bool
}

// NewLane returns the lane that those attempts hold places in.
func NewLane(bound function.Bound, holders []Turn, starts int) *Lane {
	lane := &Lane{bound: bound, starts: starts, working: map[string]bool{}}
	for _, holder := range holders {
		lane.working[holder.Origin] = true
	}
	for _, holder := range holders {
		lane.lendTo(holder)
	}
	return lane
}

func (l *Lane) lendTo(turn Turn) {
	for _, above := range turn.Above {
		delete(l.working, above)
	}
}

func (l *Lane) lends(turn Turn) bool {
	return slices.ContainsFunc(turn.Above, func(above string) bool { return l.working[above] })
}

func (l *Lane) lacksPlace(turn Turn) bool {
	return l.bound.Concurrency > 0 && len(l.working) >= l.bound.Concurrency && !l.lends(turn)
}

func (l *Lane) atRate() bool { return l.bound.Rate > 0 && l.starts >= l.bound.Rate }

// Full reports whether the lane takes no attempt that would need a place of its own.
func (l *Lane) Full() bool { return l.atRate() || l.lacksPlace(Turn{}) }

func (l *Lane) take(turn Turn) {
	l.lendTo(turn)
	l.working[turn.Origin] = true
	l.starts++
}

// Queue is a function's lanes, and the front of what waits for them.
type Queue struct {
	Overall *Lane
	// ByKey has a lane for the key of each turn below.
	ByKey map[string]*Lane
	// Recursive has turns that a call of the same function waits for.
	Recursive []Turn
	// Lines has the oldest turns of some keys. The key that has gone longest without a turn is first.
	Lines [][]Turn
}

// Admit returns those whose turn it is, and uses up the queue. Keys take turns, so a busy one starves no other.
func (q Queue) Admit() (admitted []Ticket) {
	try := func(turn Turn) {
		lanes := q.LanesOf(turn)
		isBlocked := slices.ContainsFunc(lanes, func(lane *Lane) bool { return lane.atRate() || lane.lacksPlace(turn) })
		if isBlocked || slices.Contains(admitted, turn.Ticket) {
			return
		}
		for _, lane := range lanes {
			lane.take(turn)
		}
		admitted = append(admitted, turn.Ticket)
	}
	for _, turn := range q.Recursive {
		if slices.ContainsFunc(q.LanesOf(turn), func(lane *Lane) bool { return lane.lends(turn) }) {
			try(turn)
		}
	}
	for round, more := 0, true; more; round++ {
		more = false
		for _, line := range q.Lines {
			if round < len(line) {
				try(line[round])
				more = true
			}
		}
	}
	return admitted
}

// LanesOf returns those that a turn needs.
func (q Queue) LanesOf(turn Turn) []*Lane { return []*Lane{q.Overall, q.ByKey[turn.Key]} }
