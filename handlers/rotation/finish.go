package rotation

import (
	"context"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

// settleTime is how long another node may go on sealing under the old key: it lets a request in
// on a state that is up to a second old, and the request then takes a moment.
const settleTime = 2 * time.Second

// finish is the reactor. It does what a rotation or a retirement has left to do, here or before a kill.
func (s *Service) finish(ctx context.Context) error {
	// Nodes that share a log hear of such a rotation by following it.
	if s.unsure.Load() && s.Node.IsAlone() {
		if err := s.catchUp(ctx); err != nil {
			return err
		}
	}
	if err := s.revokeRetired(ctx); err != nil {
		return err
	}
	if s.Directory.Last().MasterKeys.IsFinished() {
		return nil
	}
	err := s.reseal(ctx)
	if err != nil {
		s.failure.Store(new(command.Reason(err)))
	} else {
		s.failure.Store(nil)
	}
	return err
}

func (s *Service) reseal(ctx context.Context) error {
	state, err := s.Directory.Fresh(ctx)
	if err != nil || state.MasterKeys.IsFinished() {
		return err
	}
	if !s.Node.IsAlone() && !signal.Pause(ctx, settleTime) {
		return ctx.Err()
	}
	if err := s.Reseal(ctx); err != nil {
		return err
	}
	// A rotation that has come meanwhile stays unfinished, and gets a pass of its own.
	generation := state.MasterKeys.Generation()
	_, err = s.Directory.Change(ctx, command.System, nil, func(state control.State, _ time.Time) ([]event.Fact, error) {
		return state.FinishRotation(generation), nil
	})
	return err
}

func (s *Service) revokeRetired(ctx context.Context) error {
	for int64(s.Directory.Last().MasterKeys.Retired) > s.swept.Load() {
		result, err := s.Directory.Change(ctx, command.System, nil, func(state control.State, _ time.Time) ([]event.Fact, error) {
			return state.RevokeRetired(), nil
		})
		if err != nil {
			return err
		}
		if len(result.Events) < control.RevocationBatch {
			s.swept.Store(int64(result.State.MasterKeys.Retired))
		}
	}
	return nil
}
