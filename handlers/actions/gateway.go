package actions

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/reactor"
)

var errNeedsPerson = errors.New("policy wants an approval")

// Open is Authorize for the gateway. It returns the action that the caller's key names.
func (s *Service) Open(ctx context.Context, by command.Caller, proposal guard.Proposal) (action.Action, error) {
	return s.openIf(ctx, by, Proposal{Proposal: proposal}, func(guard.Decided) error { return nil })
}

// OpenAtOnce is Open for what needs no person. Otherwise it stores nothing, and returns the zero Action.
func (s *Service) OpenAtOnce(ctx context.Context, by command.Caller, proposal guard.Proposal, place call.Place) (action.Action, error) {
	state, err := s.openIf(ctx, by, Proposal{Proposal: proposal, Place: place}, func(d guard.Decided) error {
		if d.Decision == guard.RequireApproval {
			return errNeedsPerson
		}
		return nil
	})
	if errors.Is(err, errNeedsPerson) {
		return action.Action{}, nil
	}
	return state, err
}

func (s *Service) openIf(ctx context.Context, by command.Caller, proposal Proposal, accept func(guard.Decided) error) (action.Action, error) {
	r, err := s.newRequest(ctx, by, proposal)
	if err != nil {
		return action.Action{}, err
	}
	if err := r.checkCall(); err != nil {
		return action.Action{}, err
	}
	opened, err := s.open(ctx, r, r.id, false, func(ctx context.Context) (guard.Decided, error) {
		decided, err := s.judge(ctx, r)
		return decided, fault.First(err, accept(decided))
	})(ctx)
	return opened.Latest, err
}

// Enter is AwaitAuthorization for the gateway. raised is the try whose error the call's journal has as the answer, or 0.
func (s *Service) Enter(
	ctx context.Context, by command.Caller, proposal guard.Proposal, place call.Place, wait time.Duration,
) (state action.Action, raised int, err error) {
	answer, err := s.AwaitAuthorization(ctx, by, Proposal{Proposal: proposal, Place: place}, wait)
	if err != nil {
		return state, 0, err
	}
	state, err = s.State(ctx, answer.ActionID)
	if err != nil || proposal.CallID == "" || state.Try == 0 {
		return state, 0, err
	}
	tree, err := s.Calls.Tree(ctx, proposal.CallID)
	return state, min(tree.Call(proposal.CallID).RaisedFor(by.Key), state.Try), err
}

// Escalate puts an action in doubt before people, and has the call wait for them, if there is one.
func (s *Service) Escalate(ctx context.Context, by command.Caller, id, callID string, attempt int) error {
	return s.awaitDoubt(ctx, by.Principal, callID, attempt, id)
}

// Current returns an action with all that time and its circumstances have done to it, whoever asks.
func (s *Service) Current(ctx context.Context, id string) (action.Action, error) {
	return s.alignAction(ctx, id)
}

// AwaitChange returns an action once its status is no longer that one, or that long has passed.
func (s *Service) AwaitChange(ctx context.Context, by command.Caller, id string, from action.Status, wait time.Duration) (action.Action, error) {
	return s.awaitAction(ctx, by, id, wait, func(status action.Status) bool { return status != from })
}

// Permit is Begin for the gateway.
func (s *Service) Permit(ctx context.Context, by command.Caller, state action.Action, start action.Start) (action.Action, error) {
	agent, _ := by.Actor.Agent()
	start.ActionHash, start.Gateway, start.Tries = state.RunsAs(), true, state.Try
	return s.begin(ctx, by, agent, state.ID, start)
}

// withPins has a reactor's tick look after the pins too, which spares them a ticker.
func (s *Service) withPins(tick func(context.Context) error) func(context.Context) error {
	pins := pinWatcher{service: s}
	return func(ctx context.Context) error { return errors.Join(tick(ctx), pins.tick(ctx)) }
}

// pinWatcher withdraws what waits for a tool which is withheld. Its first tick also finds what a crash has left begun.
type pinWatcher struct {
	service *Service
	aligned gateway.Servers
}

func (w *pinWatcher) tick(ctx context.Context) error {
	s := w.service
	// The gateway keeps this state current whenever there is a server.
	state := s.Directory.Last()
	if state.Servers == w.aligned {
		return nil
	}
	if err := s.Node.AwaitViewAtHead(ctx, s.View); err != nil {
		return err
	}
	ids, err := s.View.LiveAtServers(ctx)
	if err != nil {
		return err
	}
	err = reactor.ForEach(ids, func(id string) error {
		_, err := s.alignAction(ctx, id)
		return err
	})
	if err == nil {
		w.aligned = state.Servers
	}
	return err
}
