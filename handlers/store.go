package handlers

import (
	"context"
	"errors"
	"time"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/internal/goroutines"
	"github.com/parley/parley/internal/signal"
	"github.com/parley/parley/projections"
)

// viewPatience is how long a request waits for the views before it is refused.
const viewPatience = 5 * time.Second

// store is what all streams of a node share.
type store struct {
	config Config
	log    Log
	views  *projections.Views
	// seen is the furthest position that this node has written or decided on.
	// Reads wait for it, so a caller reads its own writes.
	seen    signal.Mark
	writers *goroutines.Pool
}

func (s *store) noteHead(ctx context.Context) error {
	head, err := s.log.Head(ctx)
	s.seen.Advance(head)
	return logTrouble(err)
}

// settle waits until the views hold everything that this node has seen.
func (s *store) settle(ctx context.Context) error { return s.awaitViews(ctx, s.seen.Load()) }

// settleAtHead waits until the views hold what any node has written.
func (s *store) settleAtHead(ctx context.Context) error {
	if err := s.noteHead(ctx); err != nil {
		return err
	}
	return s.settle(ctx)
}

func (a *App) settleFor(ctx context.Context, by Caller, permission access.Permission) error {
	if err := by.Need(permission); err != nil {
		return err
	}
	return a.settle(ctx)
}

func (s *store) awaitViews(ctx context.Context, position event.Position) error {
	if s.views.Holds(position) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, viewPatience)
	defer cancel()
	if err := s.views.Await(ctx, position); err != nil {
		return fault.Unavailable.New("the views have not caught up with the log yet").Because(err)
	}
	return nil
}

// logTrouble turns any failure of the log into a refusal that is worth a retry.
func logTrouble(err error) error {
	if _, isRefusal := errors.AsType[*fault.Error](err); err == nil || isRefusal {
		return err
	}
	return fault.Unavailable.New("the log is not available").Because(err)
}

// viewTrouble is logTrouble for the views.
func viewTrouble(err error) error {
	if err == nil {
		return nil
	}
	return fault.Unavailable.New("the views are not available").Because(err)
}
