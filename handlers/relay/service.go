// Package relay carries the log to the queues of AMQP agents, and keeps their logins.
package relay

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
)

// Mail is what the relay needs of inboxes.
type Mail interface {
	Backlog(ctx context.Context, agent string, span delivery.Span, handle func([]codec.Raw) error) error
	HasMail(ctx context.Context, agent string, span delivery.Span) (bool, error)
	ExpiredInQueue(ctx context.Context, agent string, e *event.Event) error
}

// Deliveries keeps what a queue would not take, or has given back.
type Deliveries interface {
	Park(ctx context.Context, parked delivery.Parked) error
	Returned(ctx context.Context, agent string, ref event.Ref, reason delivery.Reason) error
}

// Calls says whether an offer is still worth handing over.
type Calls interface {
	OfferIsOver(ctx context.Context, e *event.Event) (bool, error)
}

// Trust follows an event into the queues that it is put in.
type Trust interface {
	Hold(ctx context.Context, agent string, label trust.Label) error
}

// Runtime is what the relay needs to know of the running of reactors.
type Runtime interface {
	Leading() bool
	CheckLease() error
	Saved(ctx context.Context, name string) (event.Ref, error)
	Lags() map[string]time.Duration
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	MasterKey access.MasterKey
	// Broker is nil where there are no AMQP agents.
	Broker     Broker
	Runtime    Runtime
	Mail       Mail
	Deliveries Deliveries
	Calls      Calls
	Trust      Trust

	Replies *command.Streams[command.Stateless]
	Queues  *command.Streams[delivery.Queue]
	Ingress *command.Streams[delivery.Ingress]
}

// Name is that of the reactor, and of its checkpoint.
const Name = "relay"

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	if s.Broker == nil {
		return nil
	}
	return []*reactor.Reactor{
		reactor.Follow(Name, nil, s.startRelay),
		reactor.Often("logins", (&loginKeeper{service: s}).reconcile),
		reactor.WithPool("queues", nil, "", (&queueKeeper{service: s}).look),
	}
}

// Reply puts an answer or a refusal in an agent's inbox. With a key, it does so once.
func (s *Service) Reply(ctx context.Context, key string, request delivery.Request, reply event.Fact) command.Pending[struct{}] {
	by := command.System
	by.Key = key
	stored := s.Replies.Submit(ctx, cmp.Or(request.AgentID, delivery.Nobody), command.Command[command.Stateless]{
		By: by, Decide: command.Record[command.Stateless](reply),
	})
	return command.Then(stored, func(context.Context, command.Outcome[command.Stateless]) (struct{}, error) { return struct{}{}, nil })
}

// Drained returns those of the agents whose queues are empty, provided that the relay has nothing more to put in them.
func (s *Service) Drained(ctx context.Context, candidates []string) (drained []string) {
	if s.Broker == nil || len(candidates) == 0 || s.Runtime.Lags()[Name] > 0 {
		return nil
	}
	for _, agent := range candidates {
		if empty, err := s.Broker.Drained(ctx, agent); err == nil && empty {
			drained = append(drained, agent)
		}
	}
	return drained
}
