package messages

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
)

// pacingLag bounds the lag of the views: past it, no sender gets more than one
// append ahead of them.
const pacingLag = 250 * time.Millisecond

// Sent says that a message is on disk, and whose inboxes it is in.
type Sent struct {
	ID         string    `json:"id"`
	Recipients []string  `json:"recipients"`
	Count      int       `json:"count"`
	At         time.Time `json:"at,omitzero" doc:"When a delayed message will be sent. It has no recipients until then."`
}

// posting is one or more messages from one sender to one address.
type posting struct {
	request   any
	envelopes []event.Envelope
	address   event.Address
	// addressField and causeField are what the caller called those things.
	addressField, causeField string
	// trust is what the sender itself said of it, if anything.
	trust trust.Level
}

// within places a refusal at the message that caused it.
func (p posting) within(i int, err error) error {
	if len(p.envelopes) == 1 {
		return err
	}
	return fault.Within(strconv.Itoa(i), err)
}

// Send sends a bare payload.
func (s *Service) Send(ctx context.Context, by command.Caller, letter mesh.Letter) command.Pending[Sent] {
	envelope, err := letter.Envelope(by.Principal, s.Node.Now())
	if err != nil {
		return command.Refused[Sent](err)
	}
	if letter.Given() {
		return s.schedule(ctx, by, letter, envelope)
	}
	return s.send(ctx, by, letter, envelope)
}

// SendExpired is Send for a letter whose ttl has run out on its way here. It goes on the record as expired, and reaches nobody.
func (s *Service) SendExpired(ctx context.Context, by command.Caller, letter mesh.Letter) command.Pending[Sent] {
	now := s.Node.Now()
	envelope, err := letter.Envelope(by.Principal, now)
	if err != nil {
		return command.Refused[Sent](err)
	}
	envelope.ExpiryTime = event.FormatTime(now)
	return s.send(ctx, by, letter, envelope)
}

func (s *Service) send(ctx context.Context, by command.Caller, letter mesh.Letter, envelope event.Envelope) command.Pending[Sent] {
	letter.TraceParent = "" // A repeat may come with another trace, so the digest leaves it out.
	return first(s.post(ctx, by, posting{command.Named("send", letter), []event.Envelope{envelope}, envelope.Address, "to", "causation_id", letter.Trust}))
}

// PublishOne sends the caller's own CloudEvent.
func (s *Service) PublishOne(ctx context.Context, by command.Caller, address string, envelope event.Envelope) command.Pending[Sent] {
	return first(s.Publish(ctx, by, address, []event.Envelope{envelope}))
}

// Publish sends the caller's own CloudEvents, all or none. One whose source and
// id the caller has sent before is not stored again.
func (s *Service) Publish(ctx context.Context, by command.Caller, address string, envelopes []event.Envelope) command.Pending[[]Sent] {
	to, err := mesh.ParseAddress(address)
	if err != nil {
		return command.Refused[[]Sent](err)
	}
	contents := make([]event.Envelope, len(envelopes))
	p := posting{command.Named("publish", address, contents), envelopes, to, "address", "causationid", ""}
	for i := range envelopes {
		envelopes[i].Address = to
		contents[i] = envelopes[i].Content()
		if err := mesh.CheckSource(by.Principal, envelopes[i].Source); err != nil {
			return command.Refused[[]Sent](p.within(i, err))
		}
	}
	return s.post(ctx, by, p)
}

func first(pending command.Pending[[]Sent]) command.Pending[Sent] {
	return command.Then(pending, func(_ context.Context, sent []Sent) (Sent, error) { return sent[0], nil })
}

func (s *Service) post(ctx context.Context, by command.Caller, p posting) command.Pending[[]Sent] {
	if err := by.NeedAgentOr(access.SendAsKey); err != nil {
		return command.Refused[[]Sent](err)
	}
	// A refusal that depends on the state of the mesh applies only to what is new, so
	// that a repeat gets its first answer even after, say, the recipient has left.
	refusal := s.vet(ctx, by, p)
	if refusal != nil {
		// A denial is recorded from the command, which must then run even if the sender has hung up.
		ctx = context.WithoutCancel(ctx)
	}
	var unsent []event.Fact
	stored := s.Messages.Submit(ctx, string(by.Actor), command.Command[command.Stateless]{
		By: by, Request: p.request,
		Gather: func(ctx context.Context, tx *command.Transaction[command.Stateless]) (err error) {
			if err := s.checkKeyNotScheduled(ctx, by); err != nil {
				return err
			}
			unsent, err = s.unsent(ctx, tx, p)
			if err != nil {
				return err
			}
			tx.Trust, err = trustOf(ctx, s.Trust, tx, by, p)
			return err
		},
		Decide: func(command.Stateless, time.Time) ([]event.Fact, error) {
			if len(unsent) == 0 {
				return nil, nil
			}
			return unsent, refusal
		},
		OnRefusal: func(ctx context.Context, err error) error { return s.Policy.RecordDenial(ctx, by.Principal, err) },
	})
	return command.Then(stored, func(ctx context.Context, result command.Outcome[command.Stateless]) ([]Sent, error) {
		sent := make([]Sent, len(p.envelopes))
		if by.Unanswered {
			return sent, nil
		}
		for i, envelope := range p.envelopes {
			if envelope.ID == "" {
				envelope = result.Events[0].Envelope
			}
			recipients, err := s.recipients(ctx, by.Actor, envelope)
			if err != nil {
				return nil, err
			}
			sent[i] = Sent{ID: envelope.ID, Recipients: recipients, Count: len(recipients)}
		}
		return sent, nil
	})
}

// vet holds a posting against the mesh as it stands, and finds its causes.
func (s *Service) vet(ctx context.Context, by command.Caller, p posting) error {
	if err := s.Policy.CheckRoute(ctx, by.Actor, p.addressField, p.address); err != nil {
		return err
	}
	return s.resolveCauses(ctx, by, p)
}

// trustOf returns the lowest trust of the work that a posting is made for, and of the causes that it names.
func trustOf[S any](ctx context.Context, labels Trust, tx *command.Transaction[S], by command.Caller, p posting) (trust.Level, error) {
	lowest := trust.Lowest(trust.Internal, p.trust)
	for _, envelope := range p.envelopes {
		for _, message := range slices.Compact([]string{cmp.Or(by.Work.MessageID, envelope.CausationID), cmp.Or(envelope.CausationID, by.Work.MessageID)}) {
			work := trust.Work{CallID: by.Work.CallID, MessageID: message}
			label, err := command.GatherOnce(tx, work, func() (trust.Label, error) { return labels.TrustOf(ctx, by.Principal, work) })
			if err != nil {
				return "", err
			}
			lowest = trust.Lowest(lowest, label.Trust)
		}
	}
	return lowest, nil
}

// unsent returns the messages that the sender has not sent before.
func (s *Service) unsent(ctx context.Context, tx *command.Transaction[command.Stateless], p posting) ([]event.Fact, error) {
	if s.View.Lag() > pacingLag {
		if err := tx.AwaitView(ctx, s.View.Events); err != nil {
			return nil, err
		}
	}
	type identity struct{ source, id string }
	var facts []event.Fact
	inBatch := map[identity]event.Envelope{}
	for i, envelope := range p.envelopes {
		if envelope.ID == "" {
			facts = append(facts, event.Message{Envelope: envelope})
			continue
		}
		name := identity{envelope.Source, envelope.ID}
		earlier, isRepeat := inBatch[name]
		if !isRepeat {
			stored, found, err := tx.StoredAs(ctx, name.source, name.id)
			if err != nil {
				return nil, p.within(i, err)
			}
			earlier, isRepeat = stored.Envelope, found
		}
		if !isRepeat {
			facts = append(facts, event.Message{Envelope: envelope})
			inBatch[name] = envelope
		} else if err := mesh.CheckRepeat(earlier, envelope); err != nil {
			return nil, p.within(i, err)
		}
	}
	return facts, nil
}

func (s *Service) recipients(ctx context.Context, sender event.Actor, sent event.Envelope) ([]string, error) {
	if agent, isUnicast := sent.Address.Agent(); isUnicast {
		return []string{agent}, nil
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return nil, err
	}
	return s.View.Recipients(ctx, s.Messages.Name(string(sender)), sent.Source, sent.ID)
}

// SendOnce sends a message that the server has made, once for the caller's key. refusal applies only if it has not been sent yet.
func (s *Service) SendOnce(
	ctx context.Context, by command.Caller, envelope event.Envelope, level trust.Level, refusal error,
) (id string, recipients []string, err error) {
	return s.sendOnce(ctx, by, envelope, command.Stamp[command.Stateless](level), refusal)
}

func (s *Service) sendOnce(
	ctx context.Context, by command.Caller, envelope event.Envelope, gather func(context.Context, *messageTransaction) error, refusal error,
) (id string, recipients []string, err error) {
	result, err := s.Messages.Execute(ctx, string(by.Actor), command.Command[command.Stateless]{
		By: by, Gather: gather,
		Decide: func(command.Stateless, time.Time) ([]event.Fact, error) {
			return []event.Fact{event.Message{Envelope: envelope}}, refusal
		},
	})
	if err != nil {
		return "", nil, err
	}
	sent := result.Events[0].Envelope
	recipients, err = s.recipients(ctx, by.Actor, sent)
	return sent.ID, recipients, err
}
