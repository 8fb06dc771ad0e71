package erasure

import (
	"bytes"
	"slices"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/output"
	"github.com/parley/parley/domain/preference"
	"github.com/parley/parley/domain/trigger"
)

// Case is what an event is a part of.
type Case struct {
	// Root is that of its tree of calls, if it has one.
	Root   string
	Agents []string
	// ToAll says that it was sent to more agents than Agents names.
	ToAll bool
	// Open says that work which is not finished needs the payload.
	Open bool
	// Answer is the event, if it is the answer to a command. That may be about any call.
	Answer []byte
}

// InTree reports whether the event belongs to the tree of a call.
func (c Case) InTree(callID string) bool {
	root := call.RootOf(callID)
	return c.Root == root || bytes.Contains(c.Answer, []byte(root))
}

// MayReopen reports whether a stream is of work that can run again once it has ended.
func MayReopen(stream event.Stream) bool {
	return call.Streams.Has(stream) || trigger.Streams.Has(stream)
}

// Reopens reports whether a fact makes it run again.
func Reopens(fact event.Fact) bool {
	requested, _ := fact.(call.Requested)
	_, replayed := fact.(trigger.Replayed)
	return replayed || requested.RetryOf != "" || requested.ReplayOf != ""
}

// Work names something that is open for a while, and needs its payloads until then.
type Work struct {
	Kind WorkKind
	ID   string
}

// WorkKind says what the id of a Work is of.
type WorkKind int

// The kinds of work.
const (
	OfCall WorkKind = iota + 1
	OfAction
	// OfDelivery has the name of its stream for an id.
	OfDelivery
	OfDelayedMessage
	OfPreference
)

// names are those that the data of a fact may have, whatever its type.
type names struct {
	CallID  string        `json:"call_id"`
	AgentID string        `json:"agent_id"`
	Address event.Address `json:"address"`
}

// CaseOf works out an event's from what it says itself, and from that of each piece of work that it belongs to.
func CaseOf(e *event.Event, ofWork func(Work) (Case, error)) (Case, error) {
	var named names
	if e.Fact != nil {
		_ = codec.DecodeStored(e.Data, &named) // It has been decoded once already.
	}
	c := ownCase(e, named)
	for _, work := range worksOf(e, named) {
		more, err := ofWork(work)
		if err != nil {
			return c, err
		}
		c.Agents, c.Open = slices.Concat(c.Agents, more.Agents), c.Open || more.Open
		if more.Root != "" {
			c.Root = more.Root
		}
	}
	return c, nil
}

func ownCase(e *event.Event, named names) Case {
	actor, _ := e.Actor.Agent()
	c := Case{Agents: []string{actor, named.AgentID}}
	for _, address := range []event.Address{e.Address, named.Address} {
		recipient, isUnicast := address.Agent()
		c.Agents, c.ToAll = append(c.Agents, recipient), c.ToAll || address != "" && !isUnicast
	}
	if delivery.ReplyStreams.Has(e.Stream) {
		c.Answer = e.Bytes
	}
	if call.Streams.Has(e.Cause.Stream) {
		c.Root = e.Cause.Stream.ID()
	}
	switch kind, id := memory.SlotOf(e.Fact).Scope.Parts(); kind {
	case memory.KindAgent:
		c.Agents = append(c.Agents, id)
	case memory.KindTree:
		c.Root = id
	}
	return c
}

func worksOf(e *event.Event, named names) (works []Work) {
	id := e.Stream.ID()
	switch e.Stream.Category() {
	case call.Streams.Name, output.Streams.Name:
		return []Work{{OfCall, call.RootOf(id)}}
	case action.Streams.Name:
		works = []Work{{OfAction, id}}
	case action.OnceStreams.Name:
		works = []Work{{OfAction, e.Subject}}
	case trigger.Streams.Name:
		works = []Work{{OfDelivery, string(e.Stream)}}
	case mesh.ScheduleStreams.Name:
		works = []Work{{OfDelayedMessage, id}}
	case preference.Streams.Name:
		works = []Work{{OfPreference, id}}
	}
	if named.CallID != "" {
		works = append(works, Work{OfCall, call.RootOf(named.CallID)})
	}
	return works
}
