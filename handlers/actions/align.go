package actions

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/actions"
)

// alignActions is the reactor that keeps actions and their calls, which are in different streams, in agreement.
func (s *Service) alignActions(ctx context.Context) error {
	// One action that fails must not keep the calls of the others waiting.
	sweepErr := reactor.Sweep(ctx, s.Node, s.View, s.View.DueActions, func(id string) error {
		_, err := s.alignAction(ctx, id)
		return err
	})
	return errors.Join(sweepErr, s.updateLaggingCalls(ctx))
}

func (s *Service) updateLaggingCalls(ctx context.Context) error {
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return err
	}
	lags, err := s.View.LaggingCalls(ctx, reactor.SweepPage)
	if err != nil {
		return err
	}
	return reactor.ForEach(lags, func(lag view.Lag) error { return s.follow(ctx, lag.CallID, lag.ActionID) })
}

// alignAction records what time, and the end of its attempt, its call or its agent, have done to an action.
func (s *Service) alignAction(ctx context.Context, id string) (action.Action, error) {
	state, err := s.State(ctx, id)
	if err != nil || !state.Status.Ahead() && state.Status != action.StatusBegun && state.Status != action.StatusInDoubt {
		return state, err
	}
	circumstances, err := s.circumstancesOf(ctx, state)
	if err != nil || len(state.Advance(circumstances, s.Node.Now())) == 0 {
		return state, err
	}
	result, err := s.Decisions.Execute(ctx, id, actionCommand{
		By: command.System,
		Decide: func(state action.Action, now time.Time) ([]event.Fact, error) {
			return state.Advance(circumstances, now), nil
		},
	})
	return result.State, err
}

func (s *Service) circumstancesOf(ctx context.Context, state action.Action) (action.Circumstances, error) {
	current, err := s.Directory.Fresh(ctx)
	if err != nil {
		return action.Circumstances{}, err
	}
	agent, _ := current.Agents.Agent(state.AgentID)
	c := action.Circumstances{Try: state.Try, AgentRevoked: agent.Revoked, ToolWithheld: current.Servers.Bars(state.Query()) != ""}
	// A server that is alone knows that whatever its gateway began before it started has ended.
	c.AttemptOver = state.Gateway && s.Node.IsAlone() && state.LastTry().BegunAt.Before(s.StartedAt)
	callID := state.CallID
	if state.Status == action.StatusBegun {
		callID = state.LastTry().CallID
	}
	if callID == "" {
		return c, nil
	}
	tree, err := s.Calls.Tree(ctx, callID)
	// What the gateway runs goes on without the worker that asked for it.
	c.AttemptOver = c.AttemptOver || !state.Gateway && !tree.Call(callID).Holds(state.LastTry().Attempt)
	if tree.Ended(callID) {
		c.EndedCall = callID
	}
	return c, err
}

// follow brings the copy of an action in its call, if it has one, up to date.
func (s *Service) follow(ctx context.Context, callID, id string) error {
	if callID == "" {
		return nil
	}
	return s.Calls.Follow(ctx, callID, id, s.State)
}

// catchUp is alignAction and then follow.
func (s *Service) catchUp(ctx context.Context, callID, id string) (action.Action, error) {
	state, err := s.alignAction(ctx, id)
	if err != nil {
		return state, err
	}
	return state, s.follow(ctx, callID, id)
}

func (s *Service) catchUpOn(ctx context.Context, callID string, ids []string) error {
	return reactor.ForEach(ids, func(id string) error {
		_, err := s.catchUp(ctx, callID, id)
		return err
	})
}

// CatchUpOnEffects tells a call of some of the actions that it has not accounted for, since one may turn out not to have happened.
func (s *Service) CatchUpOnEffects(ctx context.Context, c call.Call) error {
	return s.catchUpOn(ctx, c.ID, c.Uncertain())
}

// awaitDoubt puts an action in doubt before people, and has the call wait for them, if there is one.
func (s *Service) awaitDoubt(ctx context.Context, by access.Principal, callID string, attempt int, id string) error {
	if callID == "" {
		return s.escalate(ctx, id)
	}
	if err := s.Calls.AwaitDoubt(ctx, by, callID, id, attempt); err != nil {
		return err
	}
	return s.escalate(ctx, id)
}

func (s *Service) escalate(ctx context.Context, id string) error {
	return s.Decisions.Apply(ctx, id, func(state action.Action, _ time.Time) ([]event.Fact, error) { return state.Escalate(), nil })
}
