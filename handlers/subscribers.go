package handlers

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/reactor"
)

const (
	redeliveryPause = time.Second
	// checkpointInterval bounds the work that a reactor repeats after a crash.
	checkpointInterval = 30 * time.Second
	farewellTimeout    = 2 * time.Second
)

// deliverFunc hands one message to the router, and reports whether it was acked.
type deliverFunc func(id string, payload []byte) bool

// subscriber is a Watermill Subscriber that has one message out at a time,
// which is what keeps the router in order.
type subscriber struct {
	produce func(context.Context, deliverFunc)
	running sync.WaitGroup
}

func (s *subscriber) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	out := make(chan *message.Message)
	s.running.Go(func() {
		defer close(out)
		s.produce(ctx, func(id string, payload []byte) bool {
			m := message.NewMessage(id, payload)
			m.SetContext(ctx)
			for send := out; ; send = nil {
				select {
				case send <- m:
				case <-m.Acked():
					return true
				case <-m.Nacked():
					return false
				case <-ctx.Done():
					return false
				}
			}
		})
	})
	return out, nil
}

// Close has nothing to do: the router ends the context of Subscribe.
func (*subscriber) Close() error { return nil }

func (r *reaction) produceTicks(ctx context.Context, deliver deliverFunc) {
	for ticks := time.Tick(r.every); ; {
		select {
		case due := <-ticks:
			r.lag.Behind(due)
			if deliver(due.String(), nil) {
				r.lag.CaughtUp()
			}
		case <-ctx.Done():
			return
		}
	}
}

// follower feeds a reactor from the log, and keeps its checkpoint there.
type follower struct {
	app      *App
	reaction *reaction

	handled, saved event.Ref
	savedAt        time.Time
}

func (f *follower) produce(ctx context.Context, deliver deliverFunc) {
	f.savedAt = time.Now()
	for {
		err := f.follow(ctx, deliver)
		if ctx.Err() != nil {
			break
		}
		f.reaction.lag.Behind(time.Now())
		f.app.config.Logger.Error().Err(err).Str("reactor", f.reaction.name).Msg("a reactor has stopped and will try again")
		pause(ctx, redeliveryPause)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	if err := f.save(ctx); err != nil {
		f.app.config.Logger.Warn().Err(err).Str("reactor", f.reaction.name).Msg("a reactor could not save its checkpoint")
	}
}

func (f *follower) follow(ctx context.Context, deliver deliverFunc) error {
	after, err := f.resume(ctx)
	if err != nil {
		return err
	}
	return f.app.log.Follow(ctx, after, func(records []event.Record) error {
		for _, record := range records {
			// Counting checkpoints as progress would make each cause the next.
			if reactor.IsBookkeeping(record.Stream) {
				continue
			}
			if slices.ContainsFunc(f.reaction.follows, func(c event.Category) bool { return c.Has(record.Stream) }) {
				for !deliver(record.String(), record.Bytes) {
					if !pause(ctx, redeliveryPause) {
						return ctx.Err()
					}
				}
			}
			f.handled = record.Ref
		}
		f.reaction.lag.CaughtUp()
		if time.Since(f.savedAt) < checkpointInterval {
			return nil
		}
		return f.save(ctx)
	})
}

// resume finds the position of the last event handled, in this log.
func (f *follower) resume(ctx context.Context) (event.Position, error) {
	if f.handled.IsZero() {
		snap, err := f.app.checkpoints.current(ctx, f.app.checkpoints.name(f.reaction.name))
		if err != nil || snap.state.After.IsZero() {
			return event.Position{}, err
		}
		f.handled, f.saved = snap.state.After, snap.state.After
	}
	records, err := f.app.log.Read(ctx, f.handled.Stream, f.handled.Revision, 1)
	if err != nil || len(records) == 0 || records[0].Ref != f.handled {
		return event.Position{}, err
	}
	return records[0].Position, nil
}

func (f *follower) save(ctx context.Context) error {
	if f.handled == f.saved {
		return nil
	}
	checkpoint := reactor.Checkpointed{Reactor: f.reaction.name, After: f.handled}
	_, err := f.app.checkpoints.execute(ctx, f.reaction.name, command[reactor.Progress]{by: system,
		decide: func(*turn[reactor.Progress]) ([]event.Fact, error) { return []event.Fact{checkpoint}, nil }})
	if err == nil {
		f.saved, f.savedAt = f.handled, time.Now()
	}
	return err
}

// pause sleeps, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
