// Package messages holds inboxes, expiries and chains of causes.
package messages

import (
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections/engine"
)

// Views are this feature's.
var Views = []engine.View{inboxesView, chainsView, delayedView}

// Reader answers queries from them.
type Reader struct {
	*engine.Reader
	// WithOffers is what to wait for before an inbox is read with its offers of calls.
	WithOffers *engine.Reader

	// Events is what to wait for to keep pace with the views, of which any other may be rebuilding.
	Events *engine.Reader

	// Delayed is what to wait for before delayed messages are read.
	Delayed *engine.Reader

	recent recentMail
	gaps   gaps
}

// Open returns a reader, which keeps recent mail in memory from now on.
func Open(db *engine.DB) *Reader {
	v := &Reader{Reader: db.Reader(inboxesView.Name, chainsView.Name), WithOffers: db.Reader(inboxesView.Name, "calls"), Events: db.Reader(), gaps: newGaps()}
	v.Delayed = db.Reader(delayedView.Name, "agents")
	v.recent.floor = v.Events.Committed()
	v.recent.head = v.recent.floor
	db.OnPurge(v.recent.forget)
	db.Preview(func(rows []engine.Row) {
		for _, address := range v.recent.add(rows) {
			if agent, isUnicast := address.Agent(); isUnicast {
				db.News.Wake(InboxOf(agent))
			}
		}
	})
	return v
}

// InboxOf has news when an agent's inbox may have.
func InboxOf(agent string) signal.Topic { return signal.Topic("inbox/" + agent) }
