package reactor

import (
	"context"
	"sync/atomic"
	"time"
)

// restTime is how seldom a reactor that looks for deadlines may be run while nothing happens.
const restTime = time.Second

// rest spares an idle mesh most ticks. It ends as soon as the log has news other than heartbeats and the like.
type rest struct {
	// countEvents is nil for a reactor that never rests.
	countEvents func() int64
	// events is the count of lasting events that the last tick began with.
	events int64
	until  time.Time
}

// dueSoonKey has an *atomic.Bool in the context of a tick that a rest would follow.
type dueSoonKey struct{}

// lasts reports whether the next tick can be left out.
func (r *rest) lasts() bool { return r.isQuiet() && time.Now().Before(r.until) }

func (r *rest) isQuiet() bool { return r.countEvents != nil && r.countEvents() == r.events }

// after wraps a tick. A rest follows one that has succeeded in a quiet mesh, and has found nothing that is due soon.
func (r *rest) after(tick func(context.Context) error) func(context.Context) error {
	if r.countEvents == nil {
		return tick
	}
	return func(ctx context.Context) error {
		began, wasQuiet := time.Now(), r.isQuiet()
		r.events, r.until = r.countEvents(), time.Time{}
		if !wasQuiet {
			return tick(ctx)
		}
		var isDueSoon atomic.Bool
		err := tick(context.WithValue(ctx, dueSoonKey{}, &isDueSoon))
		if err == nil && !isDueSoon.Load() {
			r.until = began.Add(restTime - DeadlineInterval/2)
		}
		return err
	}
}

// Due asks a view for what is due. Before a rest it looks that far ahead, so that the rest makes nothing late.
func Due[T any](ctx context.Context, now time.Time, limit int, due func(context.Context, time.Time, int) ([]T, error)) ([]T, error) {
	if isDueSoon, mayRest := ctx.Value(dueSoonKey{}).(*atomic.Bool); mayRest {
		if soon, err := due(ctx, now.Add(restTime), 1); err != nil || len(soon) == 0 {
			return nil, err
		}
		isDueSoon.Store(true)
	}
	return due(ctx, now, limit)
}
