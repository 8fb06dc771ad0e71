package handlers

import (
	"context"
	"strconv"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
)

// pacingLag bounds the lag of the views: past it, no sender gets more than one
// append ahead of them.
const pacingLag = 250 * time.Millisecond

// Sent says that a message is on disk, and whose inboxes it is in.
type Sent struct {
	ID         string   `json:"id"`
	Recipients []string `json:"recipients"`
	Count      int      `json:"count"`
}

// posting is one or more messages from one sender to one address.
type posting struct {
	request   any
	envelopes []event.Envelope
	address   event.Address
	// addressField and causeField are what the caller called those things.
	addressField, causeField string
}

// within places a refusal at the message that caused it.
func (p posting) within(i int, err error) error {
	if len(p.envelopes) == 1 {
		return err
	}
	return fault.Within(strconv.Itoa(i), err)
}

// Send sends a bare payload.
func (a *App) Send(ctx context.Context, by Caller, letter mesh.Letter) Pending[Sent] {
	envelope, err := letter.Envelope(by.Principal, clock())
	if err != nil {
		return Refused[Sent](err)
	}
	letter.TraceParent = "" // As in Envelope.Content.
	return first(a.post(ctx, by, posting{named("send", letter), []event.Envelope{envelope}, envelope.Address, "to", "causation_id"}))
}

// PublishOne sends the caller's own CloudEvent.
func (a *App) PublishOne(ctx context.Context, by Caller, address string, envelope event.Envelope) Pending[Sent] {
	return first(a.Publish(ctx, by, address, []event.Envelope{envelope}))
}

// Publish sends the caller's own CloudEvents, all or none. One whose source and
// id the caller has sent before is not stored again.
func (a *App) Publish(ctx context.Context, by Caller, address string, envelopes []event.Envelope) Pending[[]Sent] {
	to, err := mesh.ParseAddress(address)
	if err != nil {
		return Refused[[]Sent](err)
	}
	contents := make([]event.Envelope, len(envelopes))
	p := posting{named("publish", address, contents), envelopes, to, "address", "causationid"}
	for i := range envelopes {
		envelopes[i].Address = to
		contents[i] = envelopes[i].Content()
		if err := mesh.CheckSource(by.Principal, envelopes[i].Source); err != nil {
			return Refused[[]Sent](p.within(i, err))
		}
	}
	return a.post(ctx, by, p)
}

func first(pending Pending[[]Sent]) Pending[Sent] {
	return then(pending, func(_ context.Context, sent []Sent) (Sent, error) { return sent[0], nil })
}

func (a *App) post(ctx context.Context, by Caller, p posting) Pending[[]Sent] {
	if _, isAgent := by.Actor.Agent(); !isAgent && !by.Can(access.SendAsKey) {
		return Refused[[]Sent](by.Need(access.SendAsKey))
	}
	// A refusal that depends on the state of the mesh is held back, so that a
	// repeat gets its first answer even after, say, the recipient has left.
	heldBack := a.checkRoute(ctx, by.Actor, p.addressField, p.address)
	if heldBack == nil {
		heldBack = a.resolveCauses(ctx, by, p)
	}
	stored := a.messages.submit(ctx, string(by.Actor), command[stateless]{by: by, request: p.request,
		decide: func(t *turn[stateless]) ([]event.Fact, error) {
			facts, err := unsent(t, by.Actor, p)
			if err == nil && len(facts) > 0 {
				err = heldBack
			}
			return facts, err
		}})
	return then(recordingDenial(a, by, stored), func(ctx context.Context, result outcome[stateless]) ([]Sent, error) {
		sent := make([]Sent, len(p.envelopes))
		if by.Unanswered {
			return sent, nil
		}
		for i, envelope := range p.envelopes {
			if envelope.ID == "" {
				envelope = result.events[0].Envelope
			}
			recipients, err := a.recipients(ctx, by.Actor, envelope)
			if err != nil {
				return nil, err
			}
			sent[i] = Sent{envelope.ID, recipients, len(recipients)}
		}
		return sent, nil
	})
}

// unsent returns the messages that the sender has not sent before.
func unsent(t *turn[stateless], sender event.Actor, p posting) ([]event.Fact, error) {
	if t.views.Lag() > pacingLag {
		if err := t.awaitViews(); err != nil {
			return nil, err
		}
	}
	var facts []event.Fact
	inBatch := map[identity]event.Envelope{}
	for i, envelope := range p.envelopes {
		if envelope.ID == "" {
			facts = append(facts, event.Message{Envelope: envelope})
			continue
		}
		name := identity{envelope.Source, envelope.ID}
		earlier, isRepeat := inBatch[name]
		var err error
		if !isRepeat {
			earlier, isRepeat, err = t.storedAs(sender, name)
		}
		if isRepeat && err == nil {
			err = mesh.CheckRepeat(earlier, envelope)
		}
		if err != nil {
			return nil, p.within(i, err)
		}
		if !isRepeat {
			facts, inBatch[name] = append(facts, event.Message{Envelope: envelope}), envelope
		}
	}
	return facts, nil
}

func (a *App) recipients(ctx context.Context, sender event.Actor, message event.Envelope) ([]string, error) {
	if agent, isUnicast := message.Address.Agent(); isUnicast {
		return []string{agent}, nil
	}
	if err := a.settle(ctx); err != nil {
		return nil, err
	}
	return a.views.Recipients(ctx, a.messages.name(string(sender)), sender, message.Source, message.ID)
}

// recordExpiries is the reactor that puts undelivered messages on the record.
func (a *App) recordExpiries(ctx context.Context) error {
	return sweep(ctx, a, a.views.ExpiredMessages, func(expired mesh.MessageExpired) error {
		return recordOnce(ctx, a.expiries, mesh.ExpiryID(expired.Message), expired)
	})
}

// recordOnce opens the stream of that id, unless it exists.
func recordOnce(ctx context.Context, in *streams[stateless], id string, fact event.Fact) error {
	_, err := in.execute(ctx, id, command[stateless]{by: system,
		decide: func(t *turn[stateless]) ([]event.Fact, error) {
			if t.next > 0 {
				return nil, nil
			}
			return []event.Fact{fact}, nil
		}})
	return err
}
