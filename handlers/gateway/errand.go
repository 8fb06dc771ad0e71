package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/redact"
	"github.com/parley/parley/handlers/command"
)

// answerGrace is how long the request before may take to record that its answer was delivered. Its client may have asked again by then.
const answerGrace = time.Second

// round is one action of an errand.
type round struct {
	service *Service
	errand  string
	number  int64
	agent   string
	// by has the key that names the action.
	by       command.Caller
	actionID string
}

// attach returns the action that a request joins, which does not exist yet if the request is the first.
func (s *Service) attach(ctx context.Context, by command.Caller, proposal guard.Proposal) (round, action.Action, error) {
	r := round{service: s, by: by.Within("")}
	r.agent, _ = by.Actor.Agent()
	asked, err := gateway.ErrandOf(r.agent, proposal.AsAction())
	if err != nil {
		return r, action.Action{}, err
	}
	// The names are keyed, so that they give no arguments away and no agent can open the action by itself.
	// A rotation must not change them, or a request that comes again would run again.
	r.errand = s.MasterKey.StableName("errand " + asked)[:32]
	for graceEnds := time.Now().Add(answerGrace); ; {
		errand, err := s.Errands.State(ctx, r.errand)
		if err != nil {
			return r, action.Action{}, err
		}
		r.number, r.by.Key = errand.Round, s.MasterKey.StableName(fmt.Sprint("round ", r.errand, " ", errand.Round))
		if r.actionID, err = s.Actions.IDFor(ctx, r.by); err != nil {
			return r, action.Action{}, err
		}
		state, err := s.Actions.Current(ctx, r.actionID)
		switch ended := state.Status == action.StatusSucceeded || state.Status == action.StatusRejected; {
		case err != nil || !state.Exists():
			return r, state, err
		case gateway.Stale(state, s.Node.Now()):
			if err := r.close(ctx); err != nil {
				return r, state, err
			}
		case ended && time.Now().Before(graceEnds):
			time.Sleep(answerGrace / 100)
		default:
			return r, state, nil
		}
	}
}

// close makes the next equal request a new action.
func (r round) close(ctx context.Context) error {
	return r.service.Errands.Apply(ctx, r.errand, func(errand gateway.Errand, _ time.Time) ([]event.Fact, error) {
		return errand.Close(r.number, gateway.Answered{ActionID: r.actionID, AgentID: r.agent}), nil
	})
}

// await returns the action once neither a person nor another request is holding it up, or the time is over.
func (r round) await(ctx context.Context, state action.Action, giveUp time.Time) (action.Action, error) {
	for state.Status == action.StatusWaiting || state.Status == action.StatusBegun {
		next, err := r.service.Actions.AwaitChange(ctx, r.by, state.ID, state.Status, time.Until(giveUp))
		if err != nil || next.Status == state.Status {
			return next, err
		}
		state = next
	}
	return state, nil
}

// explain is the answer for an action that has not run.
func (r round) explain(state action.Action, mask redact.Mask) Answer {
	answer := Answer{Words: gateway.Explain(state, mask)}
	if state.Status == action.StatusRejected {
		answer.Delivered = r.close
	}
	return answer
}
