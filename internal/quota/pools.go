package quota

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/domain/fault"
)

const timeout = 10 * time.Second

// pools are drawn on together: all of them, or none.
type pools []*semaphore.Weighted

func (p pools) tryAcquire(n int64) bool {
	for i, pool := range p {
		if !pool.TryAcquire(n) {
			p[:i].release(n)
			return false
		}
	}
	return true
}

func (p pools) acquire(ctx context.Context, n int64, patient bool) error {
	if p.tryAcquire(n) {
		return nil
	}
	if !patient {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	for i, pool := range p {
		if err := pool.Acquire(ctx, n); err != nil {
			p[:i].release(n)
			return fault.Overloaded.New("too many large answers are in progress or unread").Because(err)
		}
	}
	return nil
}

func (p pools) release(n int64) {
	for _, pool := range p {
		pool.Release(n)
	}
}
