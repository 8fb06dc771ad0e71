// Package deliveries counts the failures of agents' handlers, keeps the dead letters, and says how far each event has got.
package deliveries

import (
	"context"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/deliveries"
)

// Inboxes says where an event stands in an agent's inbox.
type Inboxes interface {
	PlaceInInbox(ctx context.Context, id, field string, cursor event.Ref) (int64, error)
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Inboxes   Inboxes
	// Relayed returns the last event that is known to have been carried to the broker.
	Relayed func(context.Context) (event.Ref, error)
	// Patience is how long an event is tried again before it is parked.
	Patience time.Duration

	Streams *command.Streams[command.Stateless]
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{reactor.Often("resends", func(ctx context.Context) error {
		return reactor.Sweep(ctx, s.Node, s.View, s.View.DueResends, func(due view.Resend) error { return s.resend(ctx, due) })
	})}
}
