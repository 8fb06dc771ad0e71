package ai

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/parley/parley/sdk/go/agent"
)

const (
	// maxWait is how long one exchange may wait in all, where its provider asks it to.
	maxWait       = 10 * time.Minute
	shortestPause = 500 * time.Millisecond
	// unaskedRetries is how often a request is repeated where the provider names no time.
	unaskedRetries = 2
)

// complete repeats a request only after a refusal, which costs nothing. One that broke off may have been paid for, so it
// has no usage, and is left to the call's next attempt, which asks the budgets again.
func complete(ctx context.Context, model Model, request Request) (Reply, *agent.Usage, error) {
	free := new(agent.Usage)
	var waited time.Duration
	for retries := 0; ; {
		reply, err := model.Complete(ctx, request)
		refusal, refused := errors.AsType[*StatusError](err)
		switch {
		case err == nil && reply.InputTokens+reply.OutputTokens == 0:
			return reply, nil, nil
		case err == nil:
			return reply, &reply.Usage, nil
		case errors.Is(err, ErrSchema), refused && !refusal.passes():
			return reply, free, err
		case !refused:
			return reply, nil, agent.Retryable(fmt.Errorf("the model's answer did not come: %w", err))
		}
		pause, asked := retryAfter(refusal.Header)
		if !asked && retries == unaskedRetries {
			return reply, free, agent.Retryable(err)
		}
		if !asked {
			pause = shortestPause << retries
			retries++
		}
		pause = max(pause, shortestPause)
		if waited += pause; waited > maxWait {
			return reply, free, fmt.Errorf("%w: %s in all, and the limit is %s: %w", ErrBusy, waited.Round(time.Second), maxWait, err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return reply, free, context.Cause(ctx)
		}
	}
}

func (e *StatusError) passes() bool {
	return e.Status == http.StatusRequestTimeout || e.Status == http.StatusConflict || e.Status == http.StatusTooManyRequests || e.Status >= 500
}

func retryAfter(header http.Header) (pause time.Duration, asked bool) {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		const year = 365 * 24 * 3600
		return time.Duration(min(seconds, year) * float64(time.Second)), true
	}
	at, err := http.ParseTime(value)
	return min(time.Until(at), 365*24*time.Hour), err == nil
}
