package reactor

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// ticksOver returns when a reactor is run in four seconds, in milliseconds. before is called ahead of each tick's turn.
func ticksOver(count func() int64, before func(since time.Duration), tick func(context.Context) error) (ran []int64) {
	r, began := rest{countEvents: count}, time.Now()
	for ; time.Since(began) < 4*time.Second; time.Sleep(DeadlineInterval) {
		if before(time.Since(began)); !r.lasts() {
			ran = append(ran, time.Since(began).Milliseconds())
			_ = r.after(tick)(context.Background())
		}
	}
	return ran
}

func TestARestMakesNothingLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events int64
		count := func() int64 { return events }
		nothing, idle := func(time.Duration) {}, func(context.Context) error { return nil }
		assert.Equal(t, []int64{0, 1000, 2000, 3000}, ticksOver(count, nothing, idle))
		assert.Len(t, ticksOver(count, nothing, func(context.Context) error { return errors.New("the log is away") }), 16)

		eventAt1500 := func(since time.Duration) { events = int64(min(1, since/(1500*time.Millisecond))) }
		assert.Equal(t, []int64{0, 1000, 1500, 1750, 2750, 3750}, ticksOver(count, eventAt1500, idle))

		deadline, late := time.Now().Add(2100*time.Millisecond), time.Duration(-1)
		ticksOver(count, nothing, func(ctx context.Context) error {
			due, err := Due(ctx, time.Now(), 1, func(_ context.Context, now time.Time, _ int) ([]string, error) {
				if late >= 0 || now.Before(deadline) {
					return nil, nil
				}
				return []string{"a sleep"}, nil
			})
			if len(due) > 0 {
				late = time.Since(deadline)
			}
			return err
		})
		assert.Equal(t, 150*time.Millisecond, late)
	})
}
