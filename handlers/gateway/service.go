// Package gateway stands between agents and MCP servers. It holds the servers' credentials, and runs what policy and people allow.
package gateway

import (
	"context"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/outbound"
)

// Actions takes a request through policy and approval, and records how it ended.
type Actions interface {
	Open(ctx context.Context, by command.Caller, proposal guard.Proposal) (action.Action, error)
	OpenAtOnce(ctx context.Context, by command.Caller, proposal guard.Proposal, place call.Place) (action.Action, error)
	Enter(ctx context.Context, by command.Caller, proposal guard.Proposal, place call.Place, wait time.Duration) (_ action.Action, raised int, _ error)
	Escalate(ctx context.Context, by command.Caller, id, callID string, attempt int) error
	IDFor(ctx context.Context, by command.Caller) (string, error)
	Current(ctx context.Context, id string) (action.Action, error)
	AwaitChange(ctx context.Context, by command.Caller, id string, from action.Status, wait time.Duration) (action.Action, error)
	Permit(ctx context.Context, by command.Caller, state action.Action, start action.Start) (action.Action, error)
	Consume(ctx context.Context, by command.Caller, id string, intent approval.Intent) (approval.Approval, error)
	ReportOutcome(ctx context.Context, by command.Caller, id string, reported action.Outcome) (action.Action, error)
}

// Policy knows whether a result may lose fields.
type Policy interface {
	RedactsResults(state *control.State) bool
}

// Trust is told before an agent is shown anything that a server has said.
type Trust interface {
	Read(ctx context.Context, by command.Caller, label trust.Label) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	MasterKey access.MasterKey
	Actions   Actions
	Policy    Policy
	Trust     Trust
	Dialer    Dialer
	OAuth     OAuth
	// Poster has the rule for where the server may connect.
	Poster outbound.Poster
	// AllowExec lets this node start commands.
	AllowExec bool
	// Observe is told of each request that a server is sent for a caller.
	Observe func(server string, took time.Duration, err error)

	Errands     *command.Streams[gateway.Errand]
	Grants      *command.Streams[gateway.Grant]
	Inspections *command.Streams[command.Stateless]

	links links
	// schemas holds compiled ones by the digest of their tool.
	schemas     *lru.Cache[string, function.Declared]
	schemasOnce sync.Once
}
