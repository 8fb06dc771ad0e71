package handlers

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/projections"
)

// Compiler makes an engine of policies, or says what is wrong with one.
type Compiler func(iter.Seq[guard.Policy]) (guard.Engine, error)

// judges keeps the latest version of the policies compiled.
type judges struct {
	compile Compiler
	mu      sync.Mutex
	latest  atomic.Pointer[guard.Judge]
}

// of returns a judge of that version or a later one.
func (j *judges) of(policies guard.Policies) guard.Judge {
	if latest := j.latest.Load(); latest != nil && latest.Version >= policies.Version {
		return *latest
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if latest := j.latest.Load(); latest == nil || latest.Version < policies.Version {
		engine, err := j.compile(policies.After(""))
		if err != nil {
			engine = brokenEngine{err}
		}
		j.latest.Store(&guard.Judge{Engine: engine, Version: policies.Version})
	}
	return *j.latest.Load()
}

// brokenEngine denies everything, should a later release have stored a policy that this one cannot read.
type brokenEngine struct{ err error }

func (brokenEngine) Governs(guard.Kind) bool { return true }

func (e brokenEngine) Match(guard.Query) ([]guard.Rule, error) {
	return nil, fmt.Errorf("this node cannot read a policy: %w", e.err)
}

// SetPolicy puts a policy in force, in place of any of that name.
func (a *App) SetPolicy(ctx context.Context, by Caller, name string, text guard.Text) (guard.Policy, error) {
	result, err := a.administer(ctx, by, named("policies.set", name, text), func(t *turn[control.State]) ([]event.Fact, error) {
		facts, err := t.state.Policies.Set(name, text)
		if err == nil {
			_, err = a.config.Compile(slices.Values([]guard.Policy{{PolicySet: guard.PolicySet{Name: name, Text: text}}}))
		}
		return facts, err
	})
	if err != nil {
		return guard.Policy{}, err
	}
	return result.state.Policies.Policy(name)
}

// RemovePolicy takes a policy out of force.
func (a *App) RemovePolicy(ctx context.Context, by Caller, name string) (guard.PolicyRemoved, error) {
	return remove[guard.PolicyRemoved](ctx, a, by, named("policies.remove", name), func(state control.State) ([]event.Fact, error) {
		return state.Policies.Remove(name)
	})
}

// Policy returns one that is in force.
func (a *App) Policy(ctx context.Context, by Caller, name string) (guard.Policy, error) {
	return inspect(ctx, a, by, func(state *control.State) (guard.Policy, error) { return state.Policies.Policy(name) })
}

// Policies lists those in force.
func (a *App) Policies(ctx context.Context, by Caller, paging Paging) (Page[guard.Policy], error) {
	return inspect(ctx, a, by, func(state *control.State) (Page[guard.Policy], error) {
		return paginate(state.Policies.After(paging.After), paging.Limit, func(p guard.Policy) string { return p.Name }), nil
	})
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
func (a *App) TryPolicy(ctx context.Context, by Caller, name string, draft guard.Text, paging Paging) (Trial, error) {
	judge, err := inspect(ctx, a, by, func(state *control.State) (guard.Judge, error) {
		policies := state.Policies
		facts, err := policies.Set(name, draft)
		if err != nil {
			return guard.Judge{}, err
		}
		for _, fact := range facts {
			policies = policies.Evolve(event.Event{Fact: fact})
		}
		engine, err := a.config.Compile(policies.After(""))
		return guard.Judge{Engine: engine, Version: policies.Version}, err
	})
	if err != nil {
		return Trial{}, err
	}
	past, err := a.Decisions(ctx, by, projections.DecisionFilter{}, paging)
	trial := Trial{Replayed: len(past.Items), Items: []Change{}, Next: past.Next}
	for _, was := range past.Items {
		if verdict := judge.Decide(was.Query); verdict.Differs(was.Verdict) {
			trial.Items = append(trial.Items, Change{was, verdict})
		}
	}
	return trial, err
}
