package reactor

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/internal/signal"
)

const (
	// DeadlineInterval is how often to look for things whose time has come.
	DeadlineInterval = 250 * time.Millisecond
	// SweepPage is how many of those to take at once.
	SweepPage = 500
	// sweepWidth is how many commands a sweep runs at once, so that they share fsyncs.
	sweepWidth = 64
)

// Every makes a reactor that is run at an interval. A tick that fails is left to the next, which does the same work.
func Every(name string, interval time.Duration, tick func(context.Context) error) *Reactor {
	return EveryOrOnNews(name, interval, "", tick)
}

// EveryOrOnNews is Every, where news of the topic brings a tick forward.
func EveryOrOnNews(name string, interval time.Duration, topic signal.Topic, tick func(context.Context) error) *Reactor {
	return &Reactor{name: name, produce: func(ctx context.Context, t *term) error {
		return t.keepTicking(ctx, interval, topic, &rest{}, tick)
	}}
}

// Often makes a reactor that is run at each DeadlineInterval, and less often while nothing happens and nothing is soon Due.
func Often(name string, tick func(context.Context) error) *Reactor {
	return OftenOrOnNews(name, "", tick)
}

// OftenOrOnNews is Often, where news of the topic brings a tick forward.
func OftenOrOnNews(name string, topic signal.Topic, tick func(context.Context) error) *Reactor {
	return &Reactor{name: name, produce: func(ctx context.Context, t *term) error {
		return t.keepTicking(ctx, DeadlineInterval, topic, &rest{countEvents: t.runtime.CountEvents}, tick)
	}}
}

func (t *term) keepTicking(ctx context.Context, interval time.Duration, topic signal.Topic, rest *rest, tick func(context.Context) error) error {
	news, stop := t.runtime.Node.News.Listen(topic)
	defer stop()
	for ticks := time.Tick(interval); ; {
		select {
		case <-news:
		case due := <-ticks:
			if rest.lasts() {
				continue
			}
			t.reactor.lag.Behind(due)
		case <-ctx.Done():
			return nil
		}
		t.tick(ctx, rest.after(tick))
	}
}

func (t *term) tick(ctx context.Context, do func(context.Context) error) {
	if err := t.send(ctx, "tick", nil, do); err == nil {
		t.reactor.lag.CaughtUp()
	} else if ctx.Err() == nil {
		t.reportStall(err)
	}
}

// Sweep handles everything that a view says is due.
func Sweep[T any](
	ctx context.Context, node *command.Node, view command.View,
	due func(ctx context.Context, now time.Time, limit int) ([]T, error), handle func(T) error,
) error {
	for {
		now := node.Now()
		if err := node.AwaitView(ctx, view); err != nil {
			return err
		}
		items, err := Due(ctx, now, SweepPage, due)
		if err != nil {
			return err
		}
		if err := ForEach(items, handle); err != nil || len(items) < SweepPage {
			return err
		}
	}
}

// ForEach handles the items side by side, all of them even if some fail, and returns the first error.
func ForEach[T any](items []T, handle func(T) error) error {
	var group errgroup.Group
	group.SetLimit(sweepWidth)
	for _, item := range items {
		group.Go(func() error { return recovering(func() error { return handle(item) }) })
	}
	return group.Wait()
}
