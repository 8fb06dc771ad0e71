package actions

import (
	"cmp"
	"context"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
)

// meetOnce makes the action with that id the holder of the request's once, or else has the use join the one that is.
func (s *Service) meetOnce(ctx context.Context, r *request, use call.Use, id string, standsIn bool) (call.Use, error) {
	const maxRounds = 10
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return use, err
	}
	agent, _ := state.Agents.Agent(r.agent)
	name, err := s.Onces.Named(ctx, action.OnceID(r.agent, r.query.Action, r.Once))
	if err != nil {
		return use, err
	}
	asker := action.Holder{ActionID: id, ActionHash: r.query.ActionHash, AgentID: r.agent, Capabilities: agent.Capabilities}
	for range maxRounds {
		holder, held, err := s.holderOf(ctx, name)
		if err != nil {
			return use, err
		}
		move, err := holder.Meet(asker, held, standsIn)
		switch {
		case err != nil:
			return use, err
		case move == action.Share && (held.Status.MayHaveActed() && held.AskedBy(r.agent) || holder.ActionID == id || !use.Status.Barred()):
			use.Joins = holder.ActionID
			use.Starts = use.Starts && !held.Status.MayHaveActed() && !held.Status.Barred()
			use.Status = cmp.Or(held.Standing(), use.Status)
			return use, nil
		case use.Status.Barred():
			// A request that policy denies neither takes the name, nor disturbs or reads its holder.
			return use, nil
		case move == action.Displace:
			err = s.vacate(ctx, holder)
		default:
			_, err = s.Onces.Execute(ctx, name, command.Command[action.Holder]{
				By: command.As(r.by.Principal),
				Decide: func(current action.Holder, _ time.Time) ([]event.Fact, error) {
					return current.Pass(holder.ActionID, asker), nil
				},
			})
		}
		if err != nil {
			return use, err
		}
	}
	return use, fault.Overloaded.New("other requests keep taking the name %.200q", r.Once)
}

func (s *Service) holderOf(ctx context.Context, name string) (holder action.Holder, held action.Action, err error) {
	holder, err = s.Onces.State(ctx, name)
	if err != nil || holder.ActionID == "" {
		return holder, held, err
	}
	held, err = s.alignAction(ctx, holder.ActionID)
	return holder, held, err
}
