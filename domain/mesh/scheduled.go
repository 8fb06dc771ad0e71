package mesh

import (
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
)

// ScheduleStreams has one stream for each delayed message, named by the id that the message will have.
var ScheduleStreams = event.Category{Name: "schedule", Facts: []event.Fact{
	MessageScheduled{}, MessageDue{}, MessageDispatched{}, MessageCancelled{}, backup.Held{}, backup.Released{},
}}

// DelayStatus is where a delayed message stands.
type DelayStatus string

// The statuses. A message that is due can no longer be cancelled.
const (
	DelayScheduled DelayStatus = "scheduled"
	DelayDue       DelayStatus = "due"
	DelaySent      DelayStatus = "sent"
	DelayFailed    DelayStatus = "failed"
	DelayCancelled DelayStatus = "cancelled"
)

// MessageScheduled keeps a message until its time. The event has the message's trust and its cause.
type MessageScheduled struct {
	MessageID string        `json:"message_id"`
	Address   event.Address `json:"address"`
	At        time.Time     `json:"at"`
	Letter    Letter        `json:"message"`
}

// MessageDue comes before the message is sent, so that of a send and a cancel only one can win.
type MessageDue struct {
	MessageID string `json:"message_id"`
}

// MessageDispatched records that the message was sent, or why it could not be.
type MessageDispatched struct {
	MessageID string `json:"message_id"`
	Refusal   string `json:"refusal,omitzero"`
}

// MessageCancelled records that the message will not be sent.
type MessageCancelled struct {
	MessageID string `json:"message_id"`
}

func (f MessageScheduled) Header() event.Envelope {
	return event.Envelope{Type: "parley.message.scheduled.v1", Subject: f.MessageID}
}

func (f MessageDue) Header() event.Envelope {
	return event.Envelope{Type: "parley.message.due.v1", Subject: f.MessageID}
}

func (f MessageDispatched) Header() event.Envelope {
	return event.Envelope{Type: "parley.message.dispatched.v1", Subject: f.MessageID}
}

func (f MessageCancelled) Header() event.Envelope {
	return event.Envelope{Type: "parley.message.cancelled.v1", Subject: f.MessageID}
}

// DelayedMessage is one without its payload.
type DelayedMessage struct {
	ID      string        `json:"id"`
	Status  DelayStatus   `json:"status" enum:"scheduled,held,due,sent,failed,cancelled"`
	Sender  event.Actor   `json:"sender"`
	Address event.Address `json:"address"`
	At      time.Time     `json:"at"`
	Refusal string        `json:"refusal,omitzero" doc:"Why it failed."`

	erased bool
}

// Evolve applies one event.
func (m DelayedMessage) Evolve(e event.Event) DelayedMessage {
	switch fact := e.Fact.(type) {
	case MessageScheduled:
		m = DelayedMessage{ID: fact.MessageID, Status: DelayScheduled, Sender: e.Actor, Address: fact.Address, At: fact.At, erased: e.Erased}
	case MessageDue:
		m.Status = DelayDue
	case backup.Held:
		m.Status = DelayHeld
	case backup.Released:
		m.Status = DelayScheduled
	case MessageCancelled:
		m.Status = DelayCancelled
	case MessageDispatched:
		m.Status, m.Refusal = DelaySent, fact.Refusal
		if fact.Refusal != "" {
			m.Status = DelayFailed
		}
	}
	return m
}

// Scheduled keeps a letter that names a time. Its ttl runs from that time.
func (l Letter) Scheduled(id string, to event.Address, now time.Time) (MessageScheduled, error) {
	at, err := l.Time(now)
	if err != nil {
		return MessageScheduled{}, err
	}
	if l.ExpiresAt != nil && !l.ExpiresAt.After(at) {
		return MessageScheduled{}, fault.InvalidField.At("expires_at", "the message would expire before it is sent, at %s", event.FormatTime(at))
	}
	l.Schedule = event.Schedule{}
	return MessageScheduled{id, to, at, l}, nil
}

// ErrNotDelayed is the refusal for an id that names no delayed message which the caller may know of.
var ErrNotDelayed error = fault.NotFound.At("id", "there is no such delayed message")

// Cancel decides on a cancel. A repeat changes nothing.
func (m DelayedMessage) Cancel(by access.Principal) ([]event.Fact, error) {
	switch {
	case m.ID == "" || by.Actor != m.Sender && !by.Can(access.ReadAll):
		return nil, ErrNotDelayed
	case by.Actor != m.Sender && !by.Can(access.Administer):
		return nil, fault.Forbidden.New("only its sender or an admin can cancel a message")
	case m.Status == DelayScheduled || m.Status == DelayHeld:
		return []event.Fact{MessageCancelled{m.ID}}, nil
	case m.Status == DelayDue || m.Status == DelaySent:
		return nil, fault.AlreadySent.New("the message was sent at %s", event.FormatTime(m.At))
	default:
		return nil, nil
	}
}

// FallDue decides what the passing of time does.
func (m DelayedMessage) FallDue(now time.Time) []event.Fact {
	if m.Status != DelayScheduled || now.Before(m.At) {
		return nil
	}
	return []event.Fact{MessageDue{m.ID}}
}

// Dispatch records how the send went. refusal is "" if it succeeded.
func (m DelayedMessage) Dispatch(refusal string) []event.Fact {
	if m.Status != DelayDue {
		return nil
	}
	return []event.Fact{MessageDispatched{m.ID, refusal}}
}
