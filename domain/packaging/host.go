package packaging

import (
	"time"

	"github.com/parley/parley/domain/event"
)

const (
	// HostInterval is how often a node that runs packages tells the others that it is there.
	HostInterval = time.Minute
	// hostSilence is how long it may fail to, before it counts as gone.
	hostSilence = 5 * HostInterval
)

// HostStreams has one stream for each such node. A program need not send heartbeats, so those cannot tell whether its node is there.
var HostStreams = event.Category{
	Name: "host", Loading: event.LastEvent, Lifespan: event.Aging, MaxAge: time.Hour, Bookkeeping: true, Facts: []event.Fact{HostSeen{}},
}

// HostSeen is a node's sign of life.
type HostSeen struct {
	Node string `json:"node"`
}

func (f HostSeen) Header() event.Envelope {
	return event.Envelope{Type: "parley.host.seen.v1", Subject: f.Node}
}

// IsHostGone judges another node by when it was last seen. After an outage of the log all look
// silent, so the one that judges must itself have been seen without a break since watchingSince.
func IsHostGone(lastSeen, watchingSince, now time.Time) bool {
	return now.Sub(lastSeen) > hostSilence && now.Sub(watchingSince) > 2*HostInterval
}
