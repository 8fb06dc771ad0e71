// Package triggers receives webhooks and cron ticks, and turns each into a call or a message.
package triggers

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/triggers"
)

// Calls makes the call that a delivery becomes.
type Calls interface {
	Deliver(ctx context.Context, by access.Principal, id string, order call.Order) error
	Redeliver(ctx context.Context, by access.Principal, former, round string, order call.Order) (id string, err error)
}

// Messages sends the message that a delivery becomes.
type Messages interface {
	SendOnce(ctx context.Context, by command.Caller, envelope event.Envelope, level trust.Level, refusal error) (id string, recipients []string, err error)
}

// Trust follows a delivery's payload to whoever reads it.
type Trust interface {
	Read(ctx context.Context, by command.Caller, label trust.Label) error
}

// Erasures may be about to take the payloads of work that has ended.
type Erasures interface {
	CheckReopening(ctx context.Context) error
}

// Service is the feature.
type Service struct {
	Trust      Trust
	Node       *command.Node
	Directory  *directory.Directory
	View       *view.Reader
	MasterKey  access.MasterKey
	Deliveries *command.Streams[trigger.Delivery]
	Calls      Calls
	Messages   Messages
	Erasures   Erasures
	// Gap is the time that the last restore has lost.
	Gap backup.Gap
	// CountRefusal is told of each webhook that a trigger turns away.
	CountRefusal func(source, reason string)

	refusals refusals
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{
		reactor.WithPool("dispatch", s.View, view.Hooks, s.startDispatches),
		reactor.Every("cron", reactor.DeadlineInterval, (&scheduler{service: s}).tick),
	}
}
