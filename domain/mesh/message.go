package mesh

import (
	"bytes"
	"cmp"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/trust"
)

// MessageStreams has one stream for each sender, named by its actor.
var MessageStreams = event.Category{Name: "messages", Loading: event.LastEvent}

// LoopStreams has one stream for each sender that a limit on forwarding has stopped.
var LoopStreams = event.Category{Name: "loops", Loading: event.LastEvent, Facts: []event.Fact{LoopStopped{}}}

// LoopStopped records that a limit refused a message. It goes to no inbox, where it could start the loop again.
type LoopStopped struct {
	Sender event.Actor `json:"sender"`
	Origin event.Ref   `json:"origin" doc:"The event that the chain of causes began with."`
	Reason string      `json:"reason"`
}

func (f LoopStopped) Header() event.Envelope {
	return event.Envelope{Type: "parley.message.stopped.v1", Subject: string(f.Sender)}
}

// BareMessageType is the type of a message that was sent as a bare payload.
const BareMessageType = "parley.message.sent.v1"

// Pattern is how the recipients of a message are chosen.
type Pattern string

// The patterns of delivery.
const (
	PatternUnicast   Pattern = "unicast"
	PatternMulticast Pattern = "multicast"
	PatternBroadcast Pattern = "broadcast"
)

// Letter is a bare payload and where it should go.
type Letter struct {
	Pattern       Pattern     `json:"pattern,omitzero" enum:"unicast,multicast,broadcast" doc:"May be left out when to or capability is given."`
	To            string      `json:"to,omitzero" doc:"The recipient of a unicast."`
	Capability    string      `json:"capability,omitzero" doc:"The capability of a multicast."`
	From          string      `json:"from,omitzero" doc:"If given, it must be the caller's own id."`
	Payload       codec.Raw   `json:"payload,omitzero" doc:"Any JSON value; {} if left out."`
	CorrelationID string      `json:"correlation_id,omitzero"`
	CausationID   string      `json:"causation_id,omitzero" doc:"The id of an event that the caller sent or received."`
	TraceParent   string      `json:"traceparent,omitzero"`
	Trust         trust.Level `json:"trust,omitzero" doc:"Lowers the trust that the message would have."`
	event.Lifetime
	// Schedule delays it.
	event.Schedule
}

// Envelope checks the letter and wraps its payload. Seal gives it an id.
func (l Letter) Envelope(by access.Principal, now time.Time) (event.Envelope, error) {
	e := event.Envelope{
		Type: BareMessageType, Source: sourceOf(by.Actor), ContentType: event.JSON, Data: l.Payload,
		CorrelationID: l.CorrelationID, CausationID: l.CausationID, TraceParent: l.TraceParent,
	}
	if l.From != "" && !by.Is(l.From) {
		return e, by.Impersonates("from", l.From)
	}
	if e.Data == nil {
		e.Data = codec.Raw("{}")
	}
	address, err := l.address()
	if err != nil {
		return e, err
	}
	e.Address = address
	end, err := l.End(now)
	if err != nil {
		return e, err
	}
	if !end.IsZero() {
		e.ExpiryTime = event.FormatTime(end)
	}
	return e, fault.First(
		event.CheckOptional("correlation_id", l.CorrelationID),
		event.CheckOptional("causation_id", l.CausationID),
		event.CheckOptional("traceparent", l.TraceParent),
		l.Trust.Check(),
		codec.CheckDepth("payload", e.Data),
	)
}

func (l Letter) address() (event.Address, error) {
	pattern := cmp.Or(l.Pattern, PatternUnicast)
	if l.Pattern == "" && l.To == "" && l.Capability != "" {
		pattern = PatternMulticast
	}
	switch {
	case pattern != PatternUnicast && pattern != PatternMulticast && pattern != PatternBroadcast:
		return "", fault.InvalidField.At("pattern", "%.40q is not unicast, multicast or broadcast", l.Pattern)
	case l.To != "" && pattern != PatternUnicast:
		return "", fault.InvalidField.At("to", "a %s has no single recipient", pattern)
	case l.Capability != "" && pattern != PatternMulticast:
		return "", fault.InvalidField.At("capability", "a %s has no capability", pattern)
	case pattern == PatternUnicast:
		return event.Unicast(l.To), access.CheckName("to", l.To)
	case pattern == PatternMulticast:
		return event.Multicast(l.Capability), access.CheckName("capability", l.Capability)
	default:
		return event.Broadcast, nil
	}
}

// ParseAddress reads an address that a sender may use.
func ParseAddress(text string) (event.Address, error) {
	pattern, name, _ := strings.Cut(text, ".")
	switch {
	case Pattern(pattern) == PatternUnicast, Pattern(pattern) == PatternMulticast:
		return event.Address(text), access.CheckName("address", name)
	case Pattern(text) == PatternBroadcast:
		return event.Broadcast, nil
	default:
		return "", fault.InvalidField.At("address", "%.120q is not unicast.<id>, multicast.<capability> or broadcast", text)
	}
}

// sourceOf is the source of an actor's bare messages: /agents/<id>, /keys/<id> or /triggers/<id>.
func sourceOf(actor event.Actor) string {
	kind, id, _ := strings.Cut(string(actor), ":")
	return "/" + kind + "s/" + id
}

// CheckSource refuses a source that Parley gives to someone else's events.
func CheckSource(by access.Principal, source string) error {
	parsed, err := url.Parse(source)
	if err != nil || parsed.IsAbs() || parsed.Host != "" {
		return nil //nolint:nilerr // Not a path, so not one of ours.
	}
	claimed := path.Clean(parsed.Path) + "/"
	if strings.HasPrefix(claimed, sourceOf(by.Actor)+"/") {
		return nil
	}
	for _, reserved := range []string{"/agents/", "/keys/", "/triggers/", "/meshes/"} {
		if len(claimed) > len(reserved) && strings.HasPrefix(claimed, reserved) {
			return by.Impersonates("source", source)
		}
	}
	return nil
}

// CheckRoute refuses a sender that is not registered and a unicast to nobody.
func (r Registry) CheckRoute(sender event.Actor, field string, address event.Address) error {
	if id, isAgent := sender.Agent(); isAgent {
		if err := r.Present(id); err != nil {
			return err
		}
	}
	if id, isUnicast := address.Agent(); isUnicast {
		return r.Reachable(field, id)
	}
	return nil
}

// CheckRepeat refuses an event that reuses the source and id of a different one.
func CheckRepeat(first, repeat event.Envelope) error {
	a, err := codec.Encode(first.Content())
	if err != nil {
		return err
	}
	b, err := codec.Encode(repeat.Content())
	if err != nil {
		return err
	}
	if !bytes.Equal(a, b) {
		return fault.IdempotencyConflict.At("id", "%q from source %.120q was already sent with other content or to another address",
			repeat.ID, repeat.Source)
	}
	return nil
}
