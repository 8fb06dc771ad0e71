// Package calls carries calls of agents' functions from the request to the outcome.
package calls

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/outbound"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/calls"
	"github.com/parley/parley/projections/engine"
)

// Policy decides who may call whom.
type Policy interface {
	CheckContact(state *control.State, by event.Actor, other, function string) error
	RecordDenial(ctx context.Context, by access.Principal, refusal error) error
}

// Actions are what a call's function has done through protected tools.
type Actions interface {
	State(ctx context.Context, id string) (action.Action, error)
	// CatchUpOnEffects tells a call what became of the actions that it is unsure of.
	CatchUpOnEffects(ctx context.Context, c call.Call) error
	// Adopt completes the journals of calls that were stored before calls had one.
	Adopt(ctx context.Context, calls ...call.Call) error
}

// Sessions are the memory that related calls share.
type Sessions interface {
	CheckInvite(ctx context.Context, host access.Principal, field, id string, guest event.Actor, tree call.Tree) error
	Invite(ctx context.Context, host access.Principal, field, id string, guest event.Actor) error
}

// Presence knows which replicas are alive, and for how long this node could have heard from them.
type Presence interface {
	Serves(ctx context.Context, by access.Principal, claim call.Claim, function string) (bool, error)
	Uptime(now time.Time) time.Duration
}

// Mailboxes are where offers wait for an agent.
type Mailboxes interface {
	PlaceInInbox(ctx context.Context, agent, field string, cursor event.Ref) (seq int64, err error)
}

// Queues are where offers wait for an AMQP agent.
type Queues interface {
	// Drained returns those of the agents that have taken all that was meant for their queues.
	Drained(ctx context.Context, agents []string) []string
}

// Trust follows a call's input to its agent, and its outcome to its caller.
type Trust interface {
	TrustOf(ctx context.Context, by access.Principal, work trust.Work) (trust.Label, error)
	Read(ctx context.Context, by command.Caller, label trust.Label) error
	ReadFromCall(ctx context.Context, by command.Caller, c call.Call, label trust.Label) error
	Deliver(ctx context.Context, by command.Caller, agent string, entries []engine.Entry) error
	Hold(ctx context.Context, agent string, label trust.Label) error
}

// CallSummary is the view's type, under a name that an edge may import.
type CallSummary = view.CallSummary

// CallFilter is the view's type, under a name that an edge may import.
type CallFilter = view.CallFilter

// Offer is the view's type, under a name that an edge may import.
type Offer = view.Offer

// Erasures may be about to take the payloads of work that has ended.
type Erasures interface {
	CheckReopening(ctx context.Context) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Trees     *Trees
	Renewals  *command.Streams[call.Renewal]
	// RenewalRetention is how long the log keeps a renewal, or zero if for good.
	RenewalRetention time.Duration
	// Limits bound a tree of calls.
	Limits    call.Limits
	MasterKey access.MasterKey
	Poster    outbound.Poster

	Policy    Policy
	Actions   Actions
	Sessions  Sessions
	Presence  Presence
	Mailboxes Mailboxes
	Queues    Queues
	Trust     Trust
	Restores  Restores
	Erasures  Erasures
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{
		reactor.Often("calls", s.supervise),
		reactor.Often("reassignment", s.reassign),
		reactor.Every("reminders", time.Second, s.remindAgents),
		reactor.WithPool("push", s.View.WithAgents, view.AnyOffer, s.startPushes),
	}
}
