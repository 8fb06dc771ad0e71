// Package messages sends messages, and keeps each agent's inbox.
package messages

import (
	"context"
	"sync"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/messages"
)

// Policy decides who may write to whom.
type Policy interface {
	CheckRoute(ctx context.Context, sender event.Actor, field string, to event.Address) error
	RecordDenial(ctx context.Context, by access.Principal, refusal error) error
}

// Trust follows a message from its sender to its readers.
type Trust interface {
	TrustOf(ctx context.Context, by access.Principal, work trust.Work) (trust.Label, error)
	Deliver(ctx context.Context, by command.Caller, agent string, entries []Entry) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Keys      *KeyIndex
	Policy    Policy
	Trust     Trust
	// Limits bound a chain of forwarded messages.
	Limits call.Limits

	Messages, Expiries, Loops *command.Streams[command.Stateless]
	Inboxes                   *command.Streams[mesh.Inbox]
	Delayed                   *command.Streams[mesh.DelayedMessage]
	Leases                    *command.Streams[mesh.Lease]

	readers inboxLocks
	// unleased has the agents whose inboxes a connection is reading without the lease.
	unleased sync.Map
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{
		reactor.Often("message_expiry", s.recordExpiries),
		reactor.WithPool("delayed_messages", s.View.Delayed, "", s.startDueLines),
	}
}

// recordExpiries puts undelivered messages on the record.
func (s *Service) recordExpiries(ctx context.Context) error {
	return reactor.Sweep(ctx, s.Node, s.View, s.View.ExpiredMessages, func(expired mesh.MessageExpired) error {
		return s.Expiries.Apply(ctx, mesh.ExpiryID(expired.Message), command.RecordOnce(expired))
	})
}

// ExpiredInQueue records that a message for an AMQP agent expired before it was taken.
func (s *Service) ExpiredInQueue(ctx context.Context, agent string, e *event.Event) error {
	end, expires := e.Expiry()
	if !expires || !mesh.MessageStreams.Has(e.Stream) {
		return nil
	}
	expired := mesh.MessageExpired{Message: e.Ref(), MessageID: e.ID, ExpiredAt: end.UTC(), Recipients: []string{agent}}
	return s.Expiries.Apply(ctx, mesh.ExpiryID(e.Ref())+"."+agent, command.RecordOnce(expired))
}
