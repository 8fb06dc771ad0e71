package trigger

import (
	"cmp"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/canon"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/credential"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// Streams has one stream for each delivery. Its name follows from the
// provider's id, so a second copy finds the first.
var Streams = event.Category{Name: "hook", Facts: []event.Fact{Received{}, Dispatched{}, DispatchFailed{}, Replayed{}, backup.Held{}, backup.Released{}, backup.Cancelled{}}}

// DeliveryStatus is what has become of a delivery.
type DeliveryStatus string

// The statuses of a delivery.
const (
	Pending DeliveryStatus = "pending"
	Ignored DeliveryStatus = "ignored"
	Sent    DeliveryStatus = "dispatched"
	Unsent  DeliveryStatus = "failed"
)

// DeliveryID names the delivery that has the provider's key.
func DeliveryID(triggerID, key string) string { return canon.ShortSum(triggerID + "\x00" + key) }

// IsDeliveryID reports whether the text has the form of a delivery's id.
func IsDeliveryID(text string) bool {
	raw, err := hex.DecodeString(text)
	return err == nil && len(raw) == 16
}

// Of names the delivery that a fact is about.
type Of struct {
	DeliveryID string `json:"delivery_id"`
	TriggerID  string `json:"trigger_id"`
}

// Received records a verified webhook or a tick.
type Received struct {
	Of
	Source    Source      `json:"source"`
	EventType string      `json:"event_type"`
	Key       string      `json:"idempotency_key" doc:"The provider's id for the delivery."`
	Ignored   bool        `json:"ignored,omitzero" doc:"The trigger's filter does not take it."`
	TestedBy  event.Actor `json:"tested_by,omitzero" doc:"Set if it is a sample, and not the provider's."`
	Shop      string      `json:"shop,omitzero" doc:"For shopify: the shop's domain."`
	Payload   codec.Raw   `json:"payload"`
	Signed    *Signed     `json:"signed,omitzero"`
}

// Dispatched records the call or the message that a delivery became.
type Dispatched struct {
	Of
	CallID    string `json:"call_id,omitzero"`
	MessageID string `json:"message_id,omitzero"`
}

// DispatchFailed records that a delivery found no target.
type DispatchFailed struct {
	Of
	Reason string `json:"reason"`
}

// Replayed asks for a delivery to be dispatched again.
type Replayed struct{ Of }

func (f Received) Header() event.Envelope {
	return event.Envelope{Type: "parley.trigger.received.v1", Subject: f.DeliveryID}
}

func (f Dispatched) Header() event.Envelope {
	return event.Envelope{Type: "parley.trigger.dispatched.v1", Subject: f.DeliveryID}
}

func (f DispatchFailed) Header() event.Envelope {
	return event.Envelope{Type: "parley.trigger.dispatch_failed.v1", Subject: f.DeliveryID}
}

func (f Replayed) Header() event.Envelope {
	return event.Envelope{Type: "parley.trigger.replayed.v1", Subject: f.DeliveryID}
}

// CredentialID names the credential that vouches for the delivery.
func (o Of) CredentialID() string { return credential.DeliveryPrefix + o.DeliveryID }

// Envelope is what the agent gets.
func (f Received) Envelope(receivedAt time.Time) (codec.Raw, error) {
	type meta struct {
		TriggerID  string    `json:"trigger_id"`
		Source     Source    `json:"source"`
		EventType  string    `json:"event_type"`
		EventID    string    `json:"event_id"`
		Key        string    `json:"idempotency_key"`
		ReceivedAt time.Time `json:"received_at"`
		Credential string    `json:"vc_id"`
		Shop       string    `json:"shop,omitzero"`
		Test       bool      `json:"test,omitzero"`
	}
	return codec.Encode(struct {
		Event codec.Raw `json:"event"`
		Meta  meta      `json:"_meta"`
	}{f.Payload, meta{f.TriggerID, f.Source, f.EventType, f.DeliveryID, f.Key, receivedAt, f.CredentialID(), f.Shop, f.TestedBy != ""}})
}

// Delivery is how far one delivery has got.
type Delivery struct {
	Of
	Status  DeliveryStatus
	Replays int
	// CallID is the call that it last became.
	CallID string
	erased bool
}

// Evolve applies one event.
func (d Delivery) Evolve(e event.Event) Delivery {
	switch fact := e.Fact.(type) {
	case Received:
		d = Delivery{Of: fact.Of, Status: Pending, erased: e.Erased}
		if fact.Ignored {
			d.Status = Ignored
		}
	case Dispatched:
		d.Status = Sent
		d.CallID = cmp.Or(fact.CallID, d.CallID)
	case DispatchFailed:
		d.Status = Unsent
	case Replayed:
		d.Status = Pending
		d.Replays++
	case backup.Held:
		d.Status = Held
	case backup.Released:
		d.Status = Pending
	case backup.Cancelled:
		d.Status = Ignored
	}
	return d
}

// Receive records an arrival, unless a copy came before it.
func (d Delivery) Receive(id string, t Trigger, arrival Arrival, testedBy event.Actor) []event.Fact {
	if d.Status != "" {
		return nil
	}
	return []event.Fact{Received{
		Of: Of{id, t.ID}, Source: t.Source, EventType: arrival.EventType, Key: arrival.Key,
		Ignored: !t.takes(arrival.EventType), TestedBy: testedBy, Shop: arrival.Shop, Payload: arrival.Payload, Signed: arrival.Signed,
	}}
}

// DispatchKey names this round's call or message, so that a second dispatcher can only repeat the first.
func (d Delivery) DispatchKey() string {
	return canon.ShortSum(d.DeliveryID + "/" + strconv.Itoa(d.Replays))
}

// Settle records what became of the round that began at earlier, unless that is done.
func (d Delivery) Settle(earlier Delivery, outcome event.Fact) []event.Fact {
	if d != earlier {
		return nil
	}
	return []event.Fact{outcome}
}

// Replay decides on dispatching a delivery again. One that is still to be dispatched needs nothing.
func (d Delivery) Replay(triggerID string) ([]event.Fact, error) {
	switch {
	case d.TriggerID != triggerID:
		return nil, UnknownDelivery()
	case d.erased:
		return nil, fault.Erased.New("the payload of the delivery %s was erased", d.DeliveryID)
	case d.Status == Held:
		return nil, fault.Held.New("the delivery may have been dispatched before the mesh was restored; release it or cancel it")
	case d.Status == Pending:
		return nil, nil
	default:
		return []event.Fact{Replayed{d.Of}}, nil
	}
}

// UnknownDelivery is the refusal for an id that names no delivery of the trigger.
func UnknownDelivery() error {
	return fault.NotFound.At("delivery_id", "the trigger has no such delivery")
}
