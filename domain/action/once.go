package action

import (
	"slices"
	"strings"

	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/guard"
)

// OnceStreams has one stream for each deed that an author has named. It says which action holds the name.
var OnceStreams = event.Category{Name: "once", Loading: event.LastEvent, Facts: []event.Fact{Holder{}}}

// OnceID names the stream of a deed. A tool's and an action's name hold no control character, so no two deeds share one.
// The names that an SDK makes up for a handler can be foreseen, so each agent has its own of those.
func OnceID(agent string, a guard.Action, once string) string {
	if strings.HasPrefix(once, "parley:") {
		once = "parley:" + agent + "\x00" + once
	}
	return canon.ShortSum(guard.Normal(a.Tool) + "\x00" + guard.Normal(a.Action) + "\x00" + once)
}

// Holder gives a deed's name to an action. It is the state of its stream too.
type Holder struct {
	ActionID     string   `json:"action_id"`
	ActionHash   string   `json:"action_hash" doc:"As it was asked for, before any edit."`
	AgentID      string   `json:"agent_id"`
	Capabilities []string `json:"capabilities,omitzero" doc:"The agent's. Another holder of one may ask for the deed too."`
}

func (h Holder) Header() event.Envelope {
	return event.Envelope{Type: "parley.once.held.v1", Subject: h.ActionID}
}

// Evolve applies one event. The last event alone fixes the state.
func (h Holder) Evolve(e event.Event) Holder {
	if next, ok := e.Fact.(Holder); ok {
		return next
	}
	return h
}

// Move is what a request for a named deed leads to.
type Move int

// The moves.
const (
	// Take gives the name to the new action.
	Take Move = iota
	// Share answers with the action that holds it.
	Share
	// Displace withdraws the holder first.
	Displace
)

// Meet decides on a request for the name, where held is the holder's action. standsIn says
// that the asker's is an older action, whose result a person has chosen for this deed.
func (h Holder) Meet(asker Holder, held Action, standsIn bool) (Move, error) {
	related := asker.AgentID == h.AgentID || held.AskedBy(asker.AgentID) ||
		slices.ContainsFunc(asker.Capabilities, func(capability string) bool { return slices.Contains(h.Capabilities, capability) })
	equal := asker.ActionHash == h.ActionHash || asker.ActionHash == held.ActionHash
	switch {
	case h.ActionID == "":
		return Take, nil
	case asker.ActionID == h.ActionID, related && (equal || held.Erased) && held.Status == StatusRejected:
		return Share, nil
	case held.Held && (held.Status.Barred() || related && (!equal || standsIn) && !held.Standing().MayHaveActed()):
		return 0, fault.OnceTaken.At("once",
			"the action %s has this name, and may have run before the mesh was restored; an admin must release it first", h.ActionID)
	case held.Status.Barred():
		return Take, nil
	case !related:
		return 0, fault.OnceTaken.At("once",
			"an agent that shares no capability with %s has asked for a deed of this name, and may have done it", asker.AgentID)
	case equal && !standsIn || held.Standing().MayHaveActed():
		return Share, nil
	default:
		return Displace, nil
	}
}

// Pass gives the name to the next holder, unless it has changed hands since it was that of from.
func (h Holder) Pass(from string, next Holder) []event.Fact {
	if h.ActionID != from {
		return nil
	}
	return []event.Fact{next}
}
