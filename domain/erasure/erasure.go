package erasure

import (
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// Streams has one stream for each erasure, with what it takes. The ledger says whether it goes ahead.
var Streams = event.Category{Name: "erasure", Loading: event.LastEvent, Facts: []event.Fact{Requested{}, Listed{}}}

// ListSize is the most events that one Listed names.
const ListSize = 1000

// Search names one search for an erasure's events. A request that is made again begins another, and only one is confirmed.
type Search struct {
	ErasureID string `json:"erasure_id"`
	Start     int64  `json:"search" doc:"The revision at which this search began."`
}

// Requested records who asked for an erasure, and why.
type Requested struct {
	Search
	Scope
	Reason string `json:"reason"`
}

// Listed names events whose keys are to be destroyed.
type Listed struct {
	Search
	Events []event.Ref      `json:"events"`
	Slots  map[string][]int `json:"slots" doc:"Their keys, by pool."`
}

func (f Requested) Header() event.Envelope {
	return event.Envelope{Type: "parley.erasure.requested.v1", Subject: f.ErasureID}
}

func (f Listed) Header() event.Envelope {
	return event.Envelope{Type: "parley.erasure.listed.v1", Subject: f.ErasureID}
}

// Add puts an event on the list.
func (f *Listed) Add(ref event.Ref, key KeyID) {
	if f.Slots == nil {
		f.Slots = map[string][]int{}
	}
	f.Events = append(f.Events, ref)
	f.Slots[key.Pool] = append(f.Slots[key.Pool], key.Slot)
}

// Listing is the state of an erasure's stream.
type Listing struct {
	current Search
	next    int64
}

// Evolve applies one event. The last event alone fixes the state.
func (l Listing) Evolve(e event.Event) Listing {
	switch fact := e.Fact.(type) {
	case Requested:
		l.current = fact.Search
	case Listed:
		l.current = fact.Search
	}
	l.next = e.Revision + 1
	return l
}

// Begin starts a search, which ends any earlier one.
func (l Listing) Begin(id string, scope Scope, reason string) []event.Fact {
	return []event.Fact{Requested{Search{id, l.next}, scope, reason}}
}

// Extend adds to the list of a search, unless another has begun.
func (l Listing) Extend(more Listed) ([]event.Fact, error) {
	if more.Search != l.current {
		return nil, fault.IdempotencyConflict.At("id", "another request is searching for the erasure %s", more.ErasureID)
	}
	return []event.Fact{more}, nil
}

// Status is how far an erasure has got.
type Status string

// The statuses, in order. Nothing is destroyed while an erasure is searching.
const (
	DryRun           Status = "dry_run"
	Searching        Status = "searching"
	Erasing          Status = "erasing"
	Purging          Status = "purging"
	AwaitingScavenge Status = "awaiting_scavenge"
	Done             Status = "done"
)

// Obstacle is why an event that an erasure selects is left.
type Obstacle string

// The obstacles.
const (
	Open         Obstacle = "open"
	OnHold       Obstacle = "legal_hold"
	NotEncrypted Obstacle = "before_erasable"
	NotPayload   Obstacle = "not_payload"
)

// Erasure is one as it stands.
type Erasure struct {
	ID     string `json:"id,omitzero" doc:"A dry run has none."`
	Status Status `json:"status" enum:"dry_run,searching,erasing,purging,awaiting_scavenge,done"`
	Scope
	Reason      string      `json:"reason,omitzero"`
	RequestedBy event.Actor `json:"requested_by"`
	RequestedAt time.Time   `json:"requested_at"`
	Tally
	Destroyed int64     `json:"destroyed" doc:"How many of their keys are destroyed."`
	Searched  float64   `json:"searched,omitzero" doc:"While it is searching on this node: the share of the log that is done."`
	DoneAt    time.Time `json:"done_at,omitzero"`
}

// Tally is what a search found.
type Tally struct {
	Count int64              `json:"count" doc:"How many events it erases."`
	Left  map[Obstacle]int64 `json:"left,omitzero" doc:"How many it selects and has to leave, by cause: open, legal_hold, before_erasable or not_payload."`
}

// Evolve applies one event, of the erasure's own stream or of the ledger.
func (x Erasure) Evolve(e event.Event) Erasure {
	switch fact := e.Fact.(type) {
	case Requested:
		if x.Status == "" || x.Status == Searching {
			x = Erasure{ID: fact.ErasureID, Status: Searching, Scope: fact.Scope, Reason: fact.Reason, RequestedBy: e.Actor, RequestedAt: e.Recorded}
		}
	case Confirmed:
		x.Status, x.Tally = Erasing, fact.Tally
	case Advanced:
		x.Destroyed = fact.Destroyed
	case Destroyed:
		x.Status, x.Destroyed = Purging, x.Count
	case Stalled:
		x.Status = AwaitingScavenge
	case Completed:
		x.Status, x.DoneAt = Done, e.Recorded
	}
	return x
}
