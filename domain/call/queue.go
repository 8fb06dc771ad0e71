package call

import (
	"strings"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/trust"
)

// QueuedFor is why a call that is queued is not on offer.
type QueuedFor string

// The reasons, apart from the pause after a failure.
const (
	QueuedForDelay QueuedFor = "delay"
	QueuedForSleep QueuedFor = "sleep"
	QueuedForLimit QueuedFor = "limit"
)

// Enqueued records that a call's next attempt waits for its turn under the limits of its function.
type Enqueued struct {
	About
	AgentID  string `json:"agent_id"`
	Function string `json:"function"`
	KeyPath  string `json:"key_path,omitzero" doc:"Where its input has the value that it is limited by."`
	Key      string `json:"key,omitzero" doc:"A digest of that value."`
	// A call is named by its origin here, since a successor waits for the children of the call that it retries.
	Origin    string   `json:"origin" doc:"The call that began its journal."`
	Above     []string `json:"above,omitzero" doc:"The origins of the limited calls that wait for it."`
	Recursive bool     `json:"recursive,omitzero" doc:"One of those is a call of the same function."`
}

func (f Enqueued) Header() event.Envelope { return f.header("parley.call.enqueued.v1", "") }

// Holder is an agent that can take a call's next attempt.
type Holder struct {
	Agent string
	// Ceiling is the best trust that the triggers of its function let the call have.
	Ceiling trust.Label
	Limits  function.Limits
}

// Offer starts a call's next attempt, or puts that in line if the holder's function has limits. first is the call's first request.
func (t Tree) Offer(id string, first Requested, to Holder, now time.Time) []event.Fact {
	c := t.Call(id)
	var next event.Fact = c.offer(first.lowered(to.Ceiling), to.Agent, c.Attempt+c.skipped+1)
	if len(to.Limits) > 0 {
		next = t.enqueue(c, first, to)
	}
	return t.withConsequences(now, append(c.lowering(to.Ceiling), next)...)
}

func (t Tree) enqueue(c Call, first Requested, to Holder) Enqueued {
	payload := first.Input
	if strings.HasPrefix(string(first.Caller), "trigger:") {
		payload = codec.ObjectOf(payload).Get("event")
	}
	enqueued := Enqueued{About: About{c.ID}, AgentID: to.Agent, Function: c.Function, Origin: c.Origin()}
	enqueued.KeyPath, enqueued.Key = to.Limits.KeyPath(), to.Limits.KeyOf(payload)
	for _, above := range t.awaiting(c) {
		if above.turn != 0 {
			enqueued.Above = append(enqueued.Above, above.Origin())
			enqueued.Recursive = enqueued.Recursive || above.AgentID == to.Agent && above.Function == c.Function
		}
	}
	return enqueued
}

// WaitsForTurn reports whether the call is still in line by the Enqueued that has that revision.
func (c Call) WaitsForTurn(revision int64) bool {
	return c.QueuedFor == QueuedForLimit && c.turn == revision
}

// Unadmitted reports whether the call is on offer without ever having waited for a turn.
func (c Call) Unadmitted() bool { return c.Offered() && c.turn == 0 }

// starting follows the facts that make a call with what its schedule and its limits call for.
func (t Tree) starting(facts []event.Fact, limits function.Limits, now time.Time) []event.Fact {
	var first Requested
	for _, fact := range facts {
		if requested, ok := fact.(Requested); ok {
			first = requested
		}
	}
	if first.StartsAt.IsZero() {
		return facts
	}
	t = t.after(now, facts)
	c := t.Call(first.CallID)
	if first.StartsAt.After(now) {
		return append(facts, t.postpone(c, first.StartsAt, now)...)
	}
	return append(facts, t.enqueue(c, first, Holder{Agent: c.AgentID, Limits: limits}))
}
