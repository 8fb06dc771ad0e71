package rotation

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

const (
	// rollCallTime is how long a node has to say that it is there. One that misses the call and lacks the new key stops.
	rollCallTime = 3 * time.Second
	retryPause   = 500 * time.Millisecond
)

// callRoll asks the live nodes which keys they could move to.
func (s *Service) callRoll(ctx context.Context) (access.Roll, error) {
	if s.Node.IsAlone() {
		return access.Roll{s.presence()}, nil
	}
	id := command.NewID()
	if err := s.answer(ctx, id); err != nil {
		return nil, err
	}
	if !signal.Pause(ctx, rollCallTime) {
		return nil, ctx.Err()
	}
	return s.RollCalls.State(ctx, id)
}

func (s *Service) presence() access.Present {
	return access.Present{Node: s.Node.Name, Spares: s.MasterKey.Spares()}
}

func (s *Service) answer(ctx context.Context, id string) error {
	return s.RollCalls.Apply(ctx, id, func(roll access.Roll, _ time.Time) ([]event.Fact, error) {
		return roll.Answer(s.presence()), nil
	})
}

// Run answers roll calls and follows other nodes' rotations, until ctx ends. It fails, which
// stops the node, if the mesh has moved to a key that the node lacks.
func (s *Service) Run(ctx context.Context) error {
	if s.Node.IsAlone() {
		return nil
	}
	for {
		if err := s.watch(ctx); errors.Is(err, access.ErrMissingKey) {
			return err
		}
		// Anything else is an outage of the log, which others report.
		if !signal.Pause(ctx, retryPause) {
			return nil
		}
	}
}

func (s *Service) watch(ctx context.Context) error {
	head, err := s.Node.Log.Head(ctx)
	if err != nil {
		return err
	}
	if err := s.follow(ctx); err != nil {
		return err
	}
	return s.Node.Log.Follow(ctx, head, func(records []event.Record) error {
		for _, record := range records {
			if err := s.notice(ctx, record); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Service) notice(ctx context.Context, record event.Record) error {
	switch {
	case access.RollCallStreams.Has(record.Stream) && record.Revision == 0:
		s.lookForKeys()
		return s.answer(ctx, record.Stream.ID())
	case access.RotationStreams.Has(record.Stream), s.isRetirement(record):
		return s.follow(ctx)
	default:
		return nil
	}
}

func (s *Service) isRetirement(record event.Record) bool {
	if !control.Streams.Has(record.Stream) {
		return false
	}
	e, _ := s.Node.Catalog.Decode(record) // The directory reports an event that cannot be read.
	_, retires := e.Fact.(control.MasterKeyRetired)
	return retires
}

func (s *Service) follow(ctx context.Context) error {
	s.lookForKeys()
	return s.catchUp(ctx)
}

func (s *Service) lookForKeys() {
	if err := s.readKeyFile(); err != nil {
		s.Node.Logger.Warn().Err(err).Msg("master.key cannot be read, so the node goes on with the keys that it has")
	}
}

// catchUp moves this node, and its admin.token, to the key that the log calls for.
func (s *Service) catchUp(ctx context.Context) error {
	if err := s.Directory.Adopt(ctx); err != nil {
		return err
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	generation := s.MasterKey.Generation()
	if generation == max(s.saved, 1) {
		return nil
	}
	// A caller who has just retired their own token must get the answer with the new one, so this fails nothing.
	if err := s.SaveAdminToken(ctx); err != nil {
		s.Node.Logger.Warn().Err(err).Msg("admin.token was not renewed under the new master key; the next start does that")
		return nil
	}
	s.saved = generation
	return nil
}
