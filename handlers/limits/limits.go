// Package limits admits calls under their functions' limits on concurrency and rate.
package limits

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/parley/parley/domain/control"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/function"
	"github.com/parley/parley/domain/limit"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/directory"
	"github.com/parley/parley/handlers/reactor"
	view "github.com/parley/parley/projections/limits"
)

const (
	// idleInterval finds changed limits, and the queues that a former leader left. News does the rest.
	idleInterval = 2 * time.Second
	// deadlockInterval is the least time between two searches for deadlocks.
	deadlockInterval = time.Second
)

// Calls are told what became of their wait, which the revision of its event names.
type Calls interface {
	OfferAdmitted(ctx context.Context, id string, revision int64) error
	Requeue(ctx context.Context, id string, revision int64, limits function.Limits) error
}

// Service is the feature.
type Service struct {
	Node      *command.Node
	Directory *directory.Directory
	View      *view.Reader
	Streams   *command.Streams[command.Stateless]
	Calls     Calls

	// resting has an alarmedRest for each function whose queue has been looked at.
	resting sync.Map
}

// rest spares a queue another look until it changes, its limits do, or its rate has room.
type rest struct {
	changed        int64
	overall, byKey function.Bound
	keyPath        string
}

// alarmedRest is a rest with its end, which is zero if it has none.
type alarmedRest struct {
	rest
	until time.Time
	alarm *time.Timer
}

// Reactors are this feature's.
func (s *Service) Reactors() []*reactor.Reactor {
	var searched time.Time
	return []*reactor.Reactor{reactor.EveryOrOnNews("limits", idleInterval, view.Changes, func(ctx context.Context) error {
		err := s.serveQueues(ctx)
		if time.Since(searched) > deadlockInterval {
			searched = time.Now()
			err = errors.Join(err, s.breakDeadlocks(ctx))
		}
		return errors.Join(err, s.offerAdmitted(ctx))
	})}
}

func (s *Service) serveQueues(ctx context.Context) error {
	if err := s.Node.AwaitView(ctx, s.View); err != nil {
		return err
	}
	targets, err := s.View.Targets(ctx)
	if err != nil || len(targets) == 0 {
		return err
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return err
	}
	return reactor.ForEach(targets, func(target view.Target) error {
		limits, isDeclared := limitsOf(state, target.Name)
		if !isDeclared {
			return nil
		}
		return s.serveUnlessResting(ctx, target, limits)
	})
}

func (s *Service) serveUnlessResting(ctx context.Context, target view.Target, limits function.Limits) error {
	now := s.Node.Now()
	next := alarmedRest{rest: rest{changed: target.Changed, keyPath: limits.KeyPath()}}
	next.overall, next.byKey = limits.Bounds()
	stored, _ := s.resting.Load(target.Name)
	last, _ := stored.(alarmedRest)
	if last.rest == next.rest && (last.until.IsZero() || now.Before(last.until)) {
		return nil
	}
	if err := s.serve(ctx, target.Name, limits); err != nil {
		return err
	}
	var err error
	if next.until, err = s.View.NextRoom(ctx, target.Name, limits, now); err != nil {
		return err
	}
	if last.alarm != nil {
		last.alarm.Stop()
	}
	if !next.until.IsZero() {
		// No event says that a period has passed.
		next.alarm = time.AfterFunc(next.until.Sub(now)+time.Millisecond, func() { s.Node.News.Wake(view.Changes) })
	}
	s.resting.Store(target.Name, next)
	return nil
}

func (s *Service) serve(ctx context.Context, target string, limits function.Limits) error {
	// If the function is now limited by another key, those that wait get theirs first. Each keeps its order.
	outdated, err := s.View.KeyedOtherwise(ctx, target, limits.KeyPath())
	if err != nil {
		return err
	}
	if len(outdated) > 0 && len(limits) > 0 {
		return s.requeue(ctx, outdated, limits)
	}
	return s.admit(ctx, target, limits, func(ctx context.Context) ([]limit.Ticket, error) {
		queue, err := s.View.Queue(ctx, target, limits, s.Node.Now())
		if err != nil {
			return nil, err
		}
		return queue.Admit(), nil
	})
}

func (s *Service) requeue(ctx context.Context, turns []limit.Turn, limits function.Limits) error {
	for _, turn := range turns {
		if err := s.Calls.Requeue(ctx, turn.CallID, turn.Revision, limits); err != nil {
			return err
		}
	}
	return nil
}

// limitsOf reports false for a function that is not declared now. Its calls wait until it is again.
func limitsOf(state *control.State, target string) (_ function.Limits, isDeclared bool) {
	id, name, _ := function.ParseTarget(target) // It was a call's target.
	agent, _ := state.Agents.Agent(id)
	declared, err := agent.Function(name)
	return declared.Limits, err == nil
}

// admit stores a choice that is made from the view. That is safe, because the view is first made to hold every admission up
// to the revision that is appended at. It may lag in all else, but that only makes a place look taken for longer.
func (s *Service) admit(ctx context.Context, target string, limits function.Limits, choose func(context.Context) ([]limit.Ticket, error)) error {
	var chosen []limit.Ticket
	_, err := s.Streams.Execute(ctx, target, command.Command[command.Stateless]{
		By: command.System,
		Gather: func(ctx context.Context, tx *command.Transaction[command.Stateless]) (err error) {
			chosen = nil
			if len(tx.Staged()) > 0 {
				return nil // No view has that admission yet.
			}
			if err := tx.AwaitView(ctx, s.View); err != nil {
				return err
			}
			chosen, err = choose(ctx)
			return err
		},
		Decide: func(_ command.Stateless, now time.Time) ([]event.Fact, error) {
			if len(chosen) == 0 {
				return nil, nil
			}
			overall, byKey := limits.Bounds()
			return []event.Fact{limit.Admitted{Target: target, Calls: chosen, Since: now.Add(-max(overall.Per, byKey.Per))}}, nil
		},
	})
	return err
}

// offerAdmitted is apart from admit, so that it also finishes what a crash between the two appends has left.
func (s *Service) offerAdmitted(ctx context.Context) error {
	return reactor.Sweep(ctx, s.Node, s.View, s.View.Unoffered, func(turn limit.Turn) error {
		return s.Calls.OfferAdmitted(ctx, turn.CallID, turn.Revision)
	})
}
