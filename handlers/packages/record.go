package packages

import (
	"context"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

// recordTimeout bounds one try at storing something. A try outlasts its context, so that a node which stops still says what it did.
const recordTimeout = 5 * time.Second

func (s *Service) record(ctx context.Context, fact event.Fact) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	return s.Processes.Apply(ctx, fact.Header().Subject, command.Record[command.Stateless](fact))
}

// recordUntilDone waits out an outage of the log. What is not recorded by the time that ctx ends is left to the sweep.
func (s *Service) recordUntilDone(ctx context.Context, fact event.Fact) {
	if err := throughOutage(ctx, func() error { return s.record(ctx, fact) }); err != nil {
		s.Node.Logger.Warn().Err(err).Str("package", fact.Header().Subject).Msgf("%s was not recorded", fact.Header().Type)
	}
}

func (s *Service) change(ctx context.Context, decide command.Decision[control.State]) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	_, err := s.Directory.Change(ctx, command.System, nil, decide)
	return err
}

// changeUntilDone takes a decision that is safe to make twice.
func (s *Service) changeUntilDone(ctx context.Context, decide command.Decision[control.State]) error {
	return throughOutage(ctx, func() error { return s.change(ctx, decide) })
}

func throughOutage(ctx context.Context, try func() error) error {
	for {
		if err := try(); !fault.Temporary(err) || !signal.Pause(ctx, retryPause) {
			return err
		}
	}
}

func (s *Service) issueToken(ctx context.Context, agent string, credential access.Credential) error {
	return s.changeUntilDone(ctx, func(state control.State, _ time.Time) ([]event.Fact, error) {
		if _, isIssued := state.Agents.Token(credential.ID); isIssued {
			return nil, nil
		}
		_, err := state.Packages.Installed(agent)
		return []event.Fact{mesh.TokenIssued{AgentID: agent, TokenID: credential.ID, MasterKey: credential.MasterKey}}, err
	})
}

func (s *Service) revokeToken(ctx context.Context, id string) error {
	return s.change(ctx, func(state control.State, _ time.Time) ([]event.Fact, error) {
		token, isKnown := state.Agents.Token(id)
		if !isKnown || !token.RevokedAt.IsZero() {
			return nil, nil
		}
		return []event.Fact{mesh.TokenRevoked{AgentID: token.AgentID, TokenID: id}}, nil
	})
}
