// Package actions takes each guarded use of a tool from the request to its outcome, by way of
// a person's approval if policy wants one. It also holds the questions that calls put to people.
package actions

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	"github.com/parley/parley/internal/signal"
	view "github.com/parley/parley/projections/actions"
)

// Calls is what this feature reads of calls, and may write in their journals.
type Calls interface {
	Tree(ctx context.Context, callID string) (call.Tree, error)
	Changes(callID string) signal.Topic

	Place(ctx context.Context, by command.Caller, callID string, request any, decide func(call.Tree, time.Time) (call.Placement, error)) (call.Placement, error)
	BeginAction(ctx context.Context, by access.Principal, callID, actionID string, attempt, try int) error
	Correct(ctx context.Context, by access.Principal, callID, actionID string, attempt int) error
	AwaitDoubt(ctx context.Context, by access.Principal, callID, actionID string, attempt int) error
	Follow(ctx context.Context, callID, actionID string, read func(context.Context, string) (action.Action, error)) error
	Adopt(ctx context.Context, callID string, use call.Use) error
	Resume(ctx context.Context, callID string, asked approval.Approval) error
}

// Policy applies the policies of a state, and does no I/O.
type Policy interface {
	Decide(state *control.State, id string, q guard.Query) guard.Decided
}

// Trust says how far the work that a request cites is trusted, and is told what that work reads.
type Trust interface {
	TrustOf(ctx context.Context, by access.Principal, work trust.Work) (trust.Label, error)
	Read(ctx context.Context, by command.Caller, label trust.Label) error
	ReadAnything(ctx context.Context, by command.Caller) error
}

// ActionFilter is the view's type, under a name that an edge may import.
type ActionFilter = view.ActionFilter

// ApprovalFilter is the view's type, under a name that an edge may import.
type ApprovalFilter = view.ApprovalFilter

type (
	actionCommand     = command.Command[action.Action]
	actionTransaction = command.Transaction[action.Action]
)

// Service is the feature.
type Service struct {
	Node         *command.Node
	Directory    *directory.Directory
	View         *view.Reader
	ApprovalView *view.ApprovalReader
	Calls        Calls
	Policy       Policy
	Trust        Trust
	Budgets      Budgets
	Restores     Restores
	MasterKey    access.MasterKey
	// StartedAt is when this node did.
	StartedAt time.Time
	// ApprovalTTL is the life of an action's approval, unless policy gives another.
	ApprovalTTL time.Duration

	// Decisions has a stream for each action or question, which its approval shares.
	Decisions *command.Streams[action.Action]
	Onces     *command.Streams[action.Holder]
	Nonces    *command.Streams[command.Stateless]
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	return []*reactor.Reactor{
		reactor.OftenOrOnNews("approvals", view.Pauses, s.alignApprovals),
		reactor.Often("actions", s.withPins(s.alignActions)),
	}
}

// Finished reports whether nothing will follow in an action's stream.
func Finished(state action.Action) bool { return state.Approval.Status == "" && !state.Reports }

// State returns an action as of the log's head, whoever asks. It is for other features.
func (s *Service) State(ctx context.Context, id string) (action.Action, error) {
	return s.Decisions.State(ctx, id)
}

// topicOf has news when what stands in a request's way may have gone.
func (s *Service) topicOf(callID, actionID string) signal.Topic {
	if callID == "" {
		return view.AnswerTo(actionID)
	}
	return s.Calls.Changes(callID)
}
