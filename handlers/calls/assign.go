package calls

import (
	"context"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/handlers/command"
	view "github.com/parley/parley/projections/calls"
)

// assign finds the agent that will take an order, how it declares the function, and how far the function's triggers
// let it be trusted. Among the holders of a capability it prefers the one that has the call now.
func (s *Service) assign(ctx context.Context, caller event.Actor, order *call.Order, current string) error {
	field, candidates := "target", []view.Holder{{ID: order.Agent}}
	if order.Capability != "" {
		var err error
		if candidates, err = s.holders(ctx, order.Capability, order.Function, current); err != nil {
			return err
		}
		field = "capability"
	}
	return s.Directory.Check(ctx, func(state *control.State) (firstRefusal error) {
		for _, candidate := range candidates {
			declared, err := s.vet(state, caller, field, candidate.ID, order)
			if err == nil {
				order.Agent, order.Declared = candidate.ID, declared.Function
				order.Origin = state.Triggers.Ceiling(caller, candidate.ID, declared.Function)
				return nil
			}
			if firstRefusal == nil {
				firstRefusal = err
			}
		}
		return firstRefusal
	})
}

// vet returns the agent's function, if the caller may give it that order.
func (s *Service) vet(state *control.State, caller event.Actor, field, agent string, order *call.Order) (function.Declared, error) {
	declared, err := declaredBy(state, field, agent, order.Function)
	if err != nil {
		return declared, err
	}
	if err := s.Policy.CheckContact(state, caller, agent, order.Function); err != nil {
		return declared, err
	}
	return declared, declared.Accept(order.Input)
}

func declaredBy(state *control.State, field, id, name string) (function.Declared, error) {
	if err := state.Agents.Reachable(field, id); err != nil {
		return function.Declared{}, err
	}
	agent, _ := state.Agents.Agent(id)
	return agent.Function(name)
}

// limitsOf returns those of a call's function as its agent declares it now.
func (s *Service) limitsOf(ctx context.Context, c call.Call) (function.Limits, error) {
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return nil, err
	}
	return limitsIn(state, c), nil
}

func limitsIn(state *control.State, c call.Call) function.Limits {
	agent, _ := state.Agents.Agent(c.AgentID)
	declared, _ := agent.Function(c.Function) // One that it no longer declares has none.
	return declared.Limits
}

// holders refuses only once the view has what other nodes have registered.
func (s *Service) holders(ctx context.Context, capability, name, current string) ([]view.Holder, error) {
	for _, await := range []func(context.Context, command.View) error{s.Node.AwaitView, s.Node.AwaitViewAtHead} {
		if err := await(ctx, s.View.WithAgents); err != nil {
			return nil, err
		}
		if holders, err := s.View.Holders(ctx, capability, name, current); err != nil || len(holders) > 0 {
			return holders, err
		}
	}
	return nil, fault.UnknownFunction.At("capability", "no registered agent has the capability %s and the function %s", capability, name)
}
