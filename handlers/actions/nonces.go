package actions

import (
	"context"
	"time"

	"github.com/parley/parley/domain/action"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
)

// Screen refuses a request to act that its agent's signing key has not signed, or whose nonce was used before.
func (s *Service) Screen(ctx context.Context, by command.Caller, signature mesh.Signature, nonce string, madeAt time.Time) error {
	id, isAgent := by.Actor.Agent()
	if !isAgent {
		return nil // Authorize refuses it.
	}
	state, err := s.Directory.ConfirmFresh(ctx, by.Principal)
	if err != nil {
		return err
	}
	agent, _ := state.Agents.Agent(id)
	if err := agent.CheckSignature(signature, s.MasterKey); err != nil {
		return err
	}
	stream, err := action.NonceID(id, nonce, madeAt, s.Node.Now())
	if err != nil {
		return err
	}
	if stream, err = s.Nonces.Named(ctx, stream); err != nil {
		return err
	}
	used, err := s.Nonces.Execute(ctx, stream, command.Command[command.Stateless]{
		By: command.As(by.Principal), Opens: true, Decide: command.RecordOnce(action.NonceUsed{AgentID: id}),
	})
	if err == nil && len(used.Events) == 0 {
		return fault.Replayed.At("nonce", "was used before")
	}
	return err
}
