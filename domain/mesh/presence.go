package mesh

import (
	"time"

	"github.com/parley/parley/domain/event"
)

var (
	// HeartbeatStreams has one stream for each agent.
	HeartbeatStreams = event.Category{Name: "heartbeats", Loading: event.LastEvent, Lifespan: event.Aging, Facts: []event.Fact{Heartbeat{}}}
	// PresenceStreams has one stream for each agent that ever went offline.
	PresenceStreams = event.Category{Name: "presence", Loading: event.LastEvent, Facts: []event.Fact{WentOffline{}, CameOnline{}}}
)

// Status says whether an agent has been heard from lately.
type Status string

// The statuses of a registered agent.
const (
	Online  Status = "online"
	Offline Status = "offline"
)

// Heartbeat records that an agent is alive.
type Heartbeat struct {
	AgentID string `json:"agent_id"`
	TokenID string `json:"token_id,omitzero" doc:"Of the replica that beat."`
	Version string `json:"version,omitzero" doc:"As that replica named it."`
}

// WentOffline is the signal that an agent has been silent for too long.
type WentOffline struct {
	AgentID      string    `json:"agent_id"`
	Capabilities []string  `json:"capabilities"`
	LastSeen     time.Time `json:"last_seen"`
}

// CameOnline is the signal that an offline agent was heard from again.
type CameOnline struct {
	AgentID      string    `json:"agent_id"`
	Capabilities []string  `json:"capabilities"`
	LastSeen     time.Time `json:"last_seen"`
}

func (f Heartbeat) Header() event.Envelope {
	return event.Envelope{Type: "parley.heartbeat.received.v1", Subject: f.AgentID}
}

func (f WentOffline) Header() event.Envelope {
	return event.Envelope{Type: "parley.agent.went_offline.v1", Subject: f.AgentID, Address: SignalOffline.Address()}
}

func (f CameOnline) Header() event.Envelope {
	return event.Envelope{Type: "parley.agent.came_online.v1", Subject: f.AgentID, Address: SignalOnline.Address()}
}

// Presence is what the mesh was last told about one agent.
type Presence struct {
	Offline bool
	// lastSeen is the sign of life after which the agent fell silent.
	lastSeen time.Time
}

// Evolve applies one event. The last event alone fixes the state.
func (Presence) Evolve(e event.Event) Presence {
	silence, offline := e.Fact.(WentOffline)
	return Presence{Offline: offline, lastSeen: silence.LastSeen}
}

// Watch is the watchdog's point of view.
type Watch struct {
	// Since is when the server last began to listen without a break. Silence
	// before then is not held against anyone.
	Since   time.Time
	Silence time.Duration
}

// Cutoff returns the time before which a last sign of life means offline, or
// false while the server has not listened for long enough to say.
func (w Watch) Cutoff(now time.Time) (time.Time, bool) {
	cutoff := now.Add(-w.Silence)
	return cutoff, w.Since.Before(cutoff)
}

// MarkSilent decides whether an agent has gone offline.
func (p Presence) MarkSilent(agent Agent, lastBeat time.Time, watch Watch, now time.Time) []event.Fact {
	seen := lastSeen(agent, lastBeat)
	cutoff, ok := watch.Cutoff(now)
	// An agent that came back and fell silent again before its return was
	// signalled is marked anew, so that the mark covers its last sign of life.
	alreadyMarked := p.Offline && !seen.After(p.lastSeen)
	serverless := agent.PushTo != "" && !lastBeat.After(agent.RegisteredAt)
	if !ok || !agent.Registered || serverless || alreadyMarked || !seen.Before(cutoff) {
		return nil
	}
	facts := p.MarkReturned(agent, lastBeat)
	return append(facts, WentOffline{AgentID: agent.ID, Capabilities: agent.Capabilities, LastSeen: seen})
}

// MarkReturned decides whether an offline agent is back.
func (p Presence) MarkReturned(agent Agent, lastBeat time.Time) []event.Fact {
	seen := lastSeen(agent, lastBeat)
	if !p.Offline || !agent.Registered || !seen.After(p.lastSeen) {
		return nil
	}
	return []event.Fact{CameOnline{AgentID: agent.ID, Capabilities: agent.Capabilities, LastSeen: seen}}
}

// lastSeen counts a registration as a sign of life.
func lastSeen(agent Agent, lastBeat time.Time) time.Time {
	return event.Later(agent.RegisteredAt, lastBeat)
}
