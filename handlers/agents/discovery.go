package agents

import (
	"context"

	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
	view "github.com/parley/parley/projections/agents"
)

// Agent is the view's type, under a name that an edge may import.
type Agent = view.Agent

// AgentFilter is the view's type, under a name that an edge may import.
type AgentFilter = view.AgentFilter

// Capability is the view's type, under a name that an edge may import.
type Capability = view.Capability

// MeshStatus is the view's type, under a name that an edge may import.
type MeshStatus = view.MeshStatus

// Agents lists the registered agents.
func (s *Service) Agents(ctx context.Context, filter AgentFilter, want paging.Request) (paging.Page[Agent], error) {
	if filter.Status != "" && filter.Status != mesh.Online && filter.Status != mesh.Offline {
		return paging.Page[Agent]{}, fault.InvalidField.At("status", "must be online or offline")
	}
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return paging.Page[Agent]{}, err
	}
	found, err := s.View.Agents(ctx, filter, want.After, want.Limit)
	return paging.Of(found, func(agent Agent) string { return agent.ID }), err
}

// Agent returns one registered agent. Only the agent, its owner and admins see more of its endpoint than the origin.
func (s *Service) Agent(ctx context.Context, by command.Caller, id string) (Agent, error) {
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return Agent{}, err
	}
	agent, found, err := s.View.Agent(ctx, id)
	if err != nil {
		return Agent{}, err
	}
	if !found {
		return Agent{}, mesh.Unknown("id", id)
	}
	if agent.Endpoint == "" {
		return agent, nil
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return Agent{}, err
	}
	if managed, refusal := state.Agents.Managed(by.Principal, id); refusal == nil {
		agent.Endpoint, err = notice.Reveal(s.MasterKey, managed.Endpoint, managed.WholeEndpoint)
	}
	return agent, err
}

// Capabilities lists those that registered agents hold.
func (s *Service) Capabilities(ctx context.Context, want paging.Request) (paging.Page[Capability], error) {
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return paging.Page[Capability]{}, err
	}
	found, err := s.View.Capabilities(ctx, want.After, want.Limit)
	return paging.Of(found, func(c Capability) string { return c.Name }), err
}

// MeshStatus counts agents and messages.
func (s *Service) MeshStatus(ctx context.Context) (MeshStatus, error) {
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return MeshStatus{}, err
	}
	return s.View.MeshStatus(ctx)
}
