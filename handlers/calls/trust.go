package calls

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/handlers/command"
)

// Lower records that a call has been handed data.
func (t *Trees) Lower(ctx context.Context, by access.Principal, callID string, label trust.Label) error {
	return t.apply(ctx, by, callID, func(tree call.Tree, _ time.Time) ([]event.Fact, error) { return tree.Lower(by, callID, label), nil })
}

// RunningAbove returns the ids of the calls that an agent is working on, and that are trusted more than the level.
func (t *Trees) RunningAbove(ctx context.Context, agent string, level trust.Level) ([]string, error) {
	if err := t.node.AwaitViewAtHead(ctx, t.view); err != nil {
		return nil, err
	}
	return t.view.RunningAbove(ctx, agent, level)
}

// LowestOpen returns the lowest trust among an agent's open calls.
func (t *Trees) LowestOpen(ctx context.Context, agent string) (trust.Level, error) {
	if err := t.node.AwaitViewAtHead(ctx, t.view); err != nil {
		return "", err
	}
	return t.view.LowestOpen(ctx, agent)
}

// show records that a caller is about to see a call's payloads.
func (s *Service) show(ctx context.Context, by command.Caller, state CallState) error {
	if !state.Trust.Tainted() || state.size() == 0 && len(state.Notes) == 0 {
		return nil
	}
	return s.Trust.ReadFromCall(ctx, by, state.Call, state.Product())
}

// showJournal records that a caller is about to see a call's working, unless it reads that for the call itself.
func (s *Service) showJournal(ctx context.Context, by command.Caller, c call.Call) error {
	if by.Is(c.AgentID) && (by.Work == (trust.Work{}) || by.Work.CallID == c.ID) {
		return nil
	}
	return s.Trust.Read(ctx, by, c.Product())
}

// showOutcome returns a call with its result or its error.
func (s *Service) showOutcome(ctx context.Context, by command.Caller, c call.Call) (CallState, error) {
	state, err := s.withOutcome(ctx, c)
	if err != nil {
		return CallState{}, err
	}
	return state, s.show(ctx, by, state)
}

// holdOffer exposes an agent to a call that has just been queued for it, since it may learn of the call in any way.
func (s *Service) holdOffer(ctx context.Context, events []event.Event) error {
	offer, ok := command.FactOf[call.Requested](events)
	if !ok {
		return nil
	}
	return s.Trust.Hold(ctx, offer.AgentID, offer.Trust.From(trust.Call(offer.CallID)))
}

// stampUnclaimed gives what an agent says of a call that it has not claimed the trust of all that it was lately handed,
// and returns that. Without a claim, nothing says which of those things went into it.
func (s *Service) stampUnclaimed(ctx context.Context, by command.Caller, tx *treeTransaction, c call.Call) (trust.Label, error) {
	if !by.Is(c.AgentID) || !c.Offered() {
		return trust.Label{}, nil
	}
	handed, err := s.Trust.TrustOf(ctx, by.Principal, trust.Work{})
	if handed.Trust.Tainted() {
		tx.Trust = handed.Trust
	}
	return handed, err
}
