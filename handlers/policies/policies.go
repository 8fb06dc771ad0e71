package policies

import (
	"context"
	"slices"
	"time"

	"github.com/parley/parley/domain/budget"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

// SetPolicy puts a policy in force, in place of any of that name.
func (s *Service) SetPolicy(ctx context.Context, by command.Caller, name string, text guard.Text) (guard.Policy, error) {
	result, err := s.Directory.Administer(ctx, by, command.Named("policies.set", name, text), func(state control.State, _ time.Time) ([]event.Fact, error) {
		facts, err := state.Policies.Set(name, text)
		if err != nil {
			return nil, err
		}
		return facts, s.Check(guard.Policy{PolicySet: guard.PolicySet{Name: name, Text: text}})
	})
	if err != nil {
		return guard.Policy{}, err
	}
	return result.State.Policies.Policy(name)
}

// RemovePolicy takes a policy out of force.
func (s *Service) RemovePolicy(ctx context.Context, by command.Caller, name string) (guard.PolicyRemoved, error) {
	result, err := s.Directory.Administer(ctx, by, command.Named("policies.remove", name), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Policies.Remove(name)
	})
	removed, _ := command.FactOf[guard.PolicyRemoved](result.Events)
	return removed, err
}

// Policy returns one that is in force.
func (s *Service) Policy(ctx context.Context, by command.Caller, name string) (guard.Policy, error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return guard.Policy{}, err
	}
	return state.Policies.Policy(name)
}

// Policies lists those in force.
func (s *Service) Policies(ctx context.Context, by command.Caller, want paging.Request) (paging.Page[guard.Policy], error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return paging.Page[guard.Policy]{}, err
	}
	return paging.Take(state.Policies.After(want.After), want.Limit, func(p guard.Policy) string { return p.Name }), nil
}

// Trial is what a draft would have made of one page of past decisions.
type Trial struct {
	Replayed int      `json:"replayed"`
	Items    []Change `json:"items" doc:"Those that would change, newest first."`
	Next     string   `json:"next,omitzero" doc:"Pass it as after to replay older decisions."`
}

// Change is a past decision, and what the draft says.
type Change struct {
	Was     Decision      `json:"was"`
	WouldBe guard.Verdict `json:"would_be"`
}

// TryPolicy replays decisions as if a draft stood in place of the policy of that name. It stores nothing.
func (s *Service) TryPolicy(ctx context.Context, by command.Caller, name string, draft guard.Text, want paging.Request) (Trial, error) {
	state, err := s.Directory.Inspect(ctx, by)
	if err != nil {
		return Trial{}, err
	}
	judge, err := s.judgeWith(state.Policies, name, draft)
	if err != nil {
		return Trial{}, err
	}
	past, err := s.Decisions(ctx, by, DecisionFilter{}, want)
	trial := Trial{Replayed: len(past.Items), Items: []Change{}, Next: past.Next}
	for _, was := range past.Items {
		if verdict := judge.Decide(was.Query); changes(was.Verdict, verdict) {
			trial.Items = append(trial.Items, Change{was, verdict})
		}
	}
	return trial, err
}

// changes reports whether a draft's verdict would have had another effect. Where a budget had its say, only a new denial would.
func changes(was, draft guard.Verdict) bool {
	if slices.Contains(was.Rules, budget.Rule) {
		return draft.Decision == guard.Deny && was.Decision != guard.Deny
	}
	return draft.Differs(was)
}

func (s *Service) judgeWith(inForce guard.Policies, name string, draft guard.Text) (guard.Judge, error) {
	facts, err := inForce.Set(name, draft)
	if err != nil {
		return guard.Judge{}, err
	}
	if err := s.Check(guard.Policy{PolicySet: guard.PolicySet{Name: name, Text: draft}}); err != nil {
		return guard.Judge{}, err
	}
	for _, fact := range facts {
		inForce = inForce.Evolve(event.Event{Fact: fact})
	}
	compiled, err := s.Compile(inForce.After(""))
	return guard.Judge{Engine: compiled, Version: inForce.Version}, err
}
