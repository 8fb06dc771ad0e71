package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/parley/parley/sdk/go/client"
)

const (
	// longSleep is the least that is worth giving the call back for, and running its function again.
	longSleep = time.Minute
	// settleTime is how long the rest of a function must have been still before that.
	settleTime = time.Second
)

var (
	errAsleep         = fmt.Errorf("%w: it sleeps, and runs again when it wakes", ErrWithdrawn)
	errSleepInHandler = errors.New("a handler of messages cannot sleep; send a message or start a call with a Delay")
)

// Sleep waits for that long, through crashes and deploys. The first run to reach it fixes when it ends, and later
// runs know it by its name. Over a long sleep the worker gives the call back: Sleep then returns an error, which
// the function should return, and the function runs again when the sleep ends. That costs the call no attempt.
func Sleep(ctx context.Context, name string, d time.Duration) error {
	// A duration of zero would be left out of the request.
	return sleepAs(ctx, name, client.Sleep{Delay: client.Duration(max(d, time.Nanosecond))})
}

// SleepUntil is Sleep for a point in time.
func SleepUntil(ctx context.Context, name string, t time.Time) error {
	return sleepAs(ctx, name, client.Sleep{At: t})
}

func sleepAs(ctx context.Context, name string, request client.Sleep) (err error) {
	r, ok := runOf(ctx)
	if !ok {
		return errOutside
	}
	if r.CallID == "" {
		return errSleepInHandler
	}
	if request.Name, err = r.key(ctx, name, "sleep"); err != nil {
		return err
	}
	r.journal.markErrorsHandled()
	if _, entry, _ := r.journal.recall(request.Name); entry.Status == "over" {
		return nil
	}
	request.Attempt, request.Branch = r.Attempt, branchOf(ctx)
	left, err := retryThroughOutage(ctx, r, func(ctx context.Context) (time.Duration, error) { return r.api.Sleep(ctx, r.CallID, request) })
	if err != nil {
		return err
	}
	return r.sleepUntil(ctx, request.Name, time.Now().Add(left))
}

func (r *run) sleepUntil(ctx context.Context, name string, end time.Time) error {
	defer r.waiting(ctx)()
	// A sleep on another goroutine may be a timeout for work that Parley cannot see. A push cannot last, so it has no choice.
	mayLeave := r.pushed || goroutine() == r.goroutine
	for mayLeave && time.Until(end) > longSleep && sleep(ctx, settleTime) {
		if r.onlySleeps() && r.api.Suspend(ctx, r.CallID, r.Attempt, name) == nil {
			r.stop(errAsleep)
		}
	}
	if ctx.Err() != nil || !sleep(ctx, time.Until(end)) {
		return context.Cause(ctx)
	}
	return nil
}

// onlySleeps reports whether giving the call back would hold up nothing else that the function does.
func (r *run) onlySleeps() bool {
	r.mu.Lock()
	isStill := len(r.waits) == 1 && len(r.children) == 0 && time.Since(r.lastActive) >= settleTime
	r.mu.Unlock()
	return isStill && r.idle()
}

// notNegative takes a delay until a time that has passed for the shortest, which is still a delay.
func notNegative(delay client.Duration) client.Duration {
	if delay < 0 {
		return client.Duration(time.Nanosecond)
	}
	return delay
}
