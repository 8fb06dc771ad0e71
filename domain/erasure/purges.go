package erasure

import (
	"time"

	"github.com/parley/parley/domain/event"
)

// PurgeStreams has one stream, in which the nodes that share a log say how many erasures they have purged their copies of.
var PurgeStreams = event.Category{Name: "purges", Loading: event.LastEvent, Lifespan: event.Aging, Bookkeeping: true, Facts: []event.Fact{Purges{}}}

const (
	// ReportInterval is how often a node says so.
	ReportInterval = 5 * time.Second
	// reportLife is how long a silent node is waited for. One that comes back purges before it serves.
	reportLife = 3 * ReportInterval
)

// Purges has the last report of each node. It is the state of its stream too.
type Purges struct {
	Nodes map[string]Report `json:"nodes"`
}

// Report is one node's.
type Report struct {
	Purged int64     `json:"purged"`
	At     time.Time `json:"at"`
}

func (Purges) Header() event.Envelope { return event.Envelope{Type: "parley.erasure.purged.v1"} }

// Evolve applies one event. The last event alone fixes the state.
func (Purges) Evolve(e event.Event) Purges {
	next, _ := e.Fact.(Purges)
	return next
}

// Report decides on a node's, and forgets the nodes that have gone.
func (p Purges) Report(node string, purged int64, now time.Time) []event.Fact {
	next := Purges{map[string]Report{node: {purged, now}}}
	for other, report := range p.Nodes {
		if other != node && now.Sub(report.At) < reportLife {
			next.Nodes[other] = report
		}
	}
	return []event.Fact{next}
}

// Least is the fewest erasures that a live node has purged, and at most own.
func (p Purges) Least(own int64, now time.Time) int64 {
	for _, report := range p.Nodes {
		if now.Sub(report.At) < reportLife {
			own = min(own, report.Purged)
		}
	}
	return own
}
