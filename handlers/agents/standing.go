package agents

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/guard"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
)

// Standing is what an admin has decided about an agent.
type Standing struct {
	ID      string      `json:"id"`
	Frozen  bool        `json:"frozen"`
	Revoked bool        `json:"revoked"`
	Role    access.Role `json:"role,omitzero" enum:"auditor,analyst"`
	Tier    guard.Tier  `json:"tier,omitzero" enum:"medium,high" doc:"Absent for low."`
}

func (s *Service) changeStanding(ctx context.Context, by command.Caller, id string, request any, decide func(control.State) ([]event.Fact, error)) (Standing, error) {
	result, err := s.Directory.Administer(ctx, by, request, func(state control.State, _ time.Time) ([]event.Fact, error) { return decide(state) })
	return standingIn(result.State, id), err
}

func standingIn(state control.State, id string) Standing {
	agent, _ := state.Agents.Agent(id)
	return Standing{ID: id, Frozen: agent.Frozen, Revoked: agent.Revoked, Role: agent.Role, Tier: agent.Tier}
}

// Freeze shuts an agent out until Unfreeze.
func (s *Service) Freeze(ctx context.Context, by command.Caller, id string, sanction mesh.Sanction) (Standing, error) {
	return s.changeStanding(ctx, by, id, command.Named("agents.freeze", id, sanction), func(state control.State) ([]event.Fact, error) {
		return state.Agents.Freeze(id, sanction)
	})
}

// Unfreeze lets a frozen agent back in.
func (s *Service) Unfreeze(ctx context.Context, by command.Caller, id string, sanction mesh.Sanction) (Standing, error) {
	return s.changeStanding(ctx, by, id, command.Named("agents.unfreeze", id, sanction), func(state control.State) ([]event.Fact, error) {
		return state.Agents.Unfreeze(id, sanction)
	})
}

// Revoke shuts an agent out for good.
func (s *Service) Revoke(ctx context.Context, by command.Caller, id string, sanction mesh.Sanction) (Standing, error) {
	return s.changeStanding(ctx, by, id, command.Named("agents.revoke", id, sanction), func(state control.State) ([]event.Fact, error) {
		return state.Revoke(id, sanction)
	})
}

// AssignRole gives an agent a reading role, or takes it away.
func (s *Service) AssignRole(ctx context.Context, by command.Caller, id string, grant mesh.Grant) (Standing, error) {
	return s.changeStanding(ctx, by, id, command.Named("agents.role", id, grant), func(state control.State) ([]event.Fact, error) {
		return state.Agents.AssignRole(id, grant)
	})
}

// SetTier gives an agent the tier that policy sees.
func (s *Service) SetTier(ctx context.Context, by command.Caller, id string, rating mesh.Rating) (Standing, error) {
	result, err := s.Directory.Change(ctx, by, command.Named("agents.tier", id, rating), func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Agents.SetTier(by.Principal, id, rating)
	})
	return standingIn(result.State, id), err
}

// SetSigningKey has an agent sign each request to act from now on.
func (s *Service) SetSigningKey(ctx context.Context, by command.Caller, id, signingKey string) error {
	_, err := s.Directory.Change(ctx, command.As(by.Principal), nil, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.Agents.SetSigningKey(by.Principal, id, signingKey, s.MasterKey)
	})
	return err
}
