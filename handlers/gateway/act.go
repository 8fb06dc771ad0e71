package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/gateway"
)

// act takes a call through its action, as far as it gets while the request waits.
func (s *Service) act(ctx context.Context, j *job) (Answer, error) {
	giveUp := time.Now().Add(j.Wait)
	r, state, err := s.attach(ctx, j.by, j.proposal)
	if err == nil && !state.Exists() {
		state, err = s.open(ctx, j, r)
	}
	if err != nil {
		return Answer{}, err
	}
	// Only a request that comes after a try has ended asks for another.
	triesAgain := state.Status == action.StatusFailed || state.Status == action.StatusInDoubt && state.Repeatable(s.Node.Now())
	for {
		if state, err = r.await(ctx, state, giveUp); err != nil {
			return Answer{}, err
		}
		if state.Status != action.StatusAllowed && !triesAgain {
			return s.recount(ctx, j, r, state)
		}
		end, err := s.run(ctx, j, state, giveUp)
		if err == nil {
			return s.conclude(ctx, j, r, end)
		}
		if !errors.Is(err, errOvertaken) {
			return Answer{}, err
		}
		triesAgain = false
		if state, err = s.Actions.Current(ctx, state.ID); err != nil {
			return Answer{}, err
		}
	}
}

// open asks no person about a call that could not run now.
func (s *Service) open(ctx context.Context, j *job, r round) (action.Action, error) {
	v, err := s.visit(ctx, j.by, j.server, false)
	if err != nil {
		return action.Action{}, err
	}
	v.end()
	return s.Actions.Open(ctx, r.by, j.proposal)
}

// recount answers a request that has not run the action itself.
func (s *Service) recount(ctx context.Context, j *job, r round, state action.Action) (Answer, error) {
	if state.Status != action.StatusSucceeded {
		return r.explain(state, j.modelMask(state)), nil
	}
	answer, err := s.passRecorded(ctx, j, state)
	if err != nil {
		return Answer{}, err
	}
	return Answer{Result: j.noted(answer.Result, j.explain(state)), Delivered: r.close}, nil
}

// conclude answers the request that has run the action.
func (s *Service) conclude(ctx context.Context, j *job, r round, end ending) (Answer, error) {
	if end.running {
		return Answer{Words: j.explain(end.state)}, nil
	}
	answer, err := s.pass(ctx, j, end.state, end.reply)
	_, answered := errors.AsType[*ServerError](err)
	switch inDoubt := end.state.Status == action.StatusInDoubt; {
	case inDoubt && (answered || errors.Is(err, fault.ServerFailed)):
		return Answer{Words: j.explain(end.state) + " The error: " + err.Error()}, nil
	case err != nil || gateway.WantsInput(answer.Result):
		return answer, err
	case inDoubt:
		answer.Result = j.noted(answer.Result, j.explain(end.state))
	case end.state.Status == action.StatusSucceeded:
		answer.Delivered = r.close
	}
	return answer, nil
}
