package limits

import (
	"context"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/limit"
)

// maxBreaks bounds one search, so that the queues are not left waiting for it.
const maxBreaks = 100

// breakDeadlocks admits one call of each circle in which each waits for a place that the caller of the next has.
func (s *Service) breakDeadlocks(ctx context.Context) error {
	nested, err := s.View.Nested(ctx)
	if err != nil || len(nested) == 0 {
		return err
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return err
	}
	for range maxBreaks {
		suspect, found, err := s.findDeadlock(ctx, state)
		if !found {
			return err
		}
		limits, _ := limitsOf(state, suspect.Target)
		err = s.admit(ctx, suspect.Target, limits, func(ctx context.Context) ([]limit.Ticket, error) {
			// Another node may have broken it meanwhile.
			turn, found, err := s.findDeadlock(ctx, state)
			if !found || turn.Ticket != suspect.Ticket {
				return nil, err
			}
			return []limit.Ticket{turn.Ticket}, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) findDeadlock(ctx context.Context, state *control.State) (_ limit.Turn, found bool, _ error) {
	if err := s.Node.AwaitViewAtHead(ctx, s.View); err != nil {
		return limit.Turn{}, false, err
	}
	nested, err := s.View.Nested(ctx)
	if err != nil {
		return limit.Turn{}, false, err
	}
	var waiters []limit.Waiter
	now, queues := s.Node.Now(), map[string]limit.Queue{}
	for _, turn := range nested {
		limits, _ := limitsOf(state, turn.Target)
		queue, known := queues[turn.Target]
		if !known {
			if queue, err = s.View.Lanes(ctx, turn.Target, limits, now); err != nil {
				return limit.Turn{}, false, err
			}
			queues[turn.Target] = queue
		}
		if err := s.View.AddLane(ctx, queue, turn, limits, now); err != nil {
			return limit.Turn{}, false, err
		}
		waiters = append(waiters, limit.Waiter{Turn: turn, Lanes: queue.LanesOf(turn)})
	}
	turn, found := limit.Deadlocked(waiters)
	return turn, found, nil
}
