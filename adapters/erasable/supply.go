package erasable

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/parley/parley/domain/erasure"
)

// supply is the keys of this process's pool that no event has yet. A pool is never resumed,
// so no two processes give out one key, and nothing has to record which keys are taken.
type supply struct {
	// turn is a lock that a caller can stop waiting for.
	turn   chan struct{}
	next   erasure.KeyID
	unused erasure.Pool
	// wrappedBy is the fingerprint of the master key. Whoever had an earlier one may know the pool's keys.
	wrappedBy string
}

func (l *Log) takeKey(ctx context.Context) (id erasure.KeyID, key erasure.Key, err error) {
	s := &l.supply
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return id, key, ctx.Err()
	}
	if len(s.unused) == 0 || s.wrappedBy != l.master.Fingerprint() {
		if err := l.makePool(ctx); err != nil {
			return id, key, err
		}
	}
	id, key = s.next, erasure.Key(s.unused)
	clear(s.unused[:erasure.KeyBytes])
	s.unused = s.unused[erasure.KeyBytes:]
	s.next.Slot++
	return id, key, nil
}

// makePool returns once the pool is durable, so that no event outlives its key by accident.
func (l *Log) makePool(ctx context.Context) error {
	const nameLength = 16
	name := strings.ToLower(rand.Text()[:nameLength])
	keys := randomKeys(erasure.PoolSize)
	wrapped := erasure.Wrapped{MadeAt: time.Now().UTC()}.With(keys, l.master)
	if err := l.write(ctx, name, 0, wrapped); err != nil {
		return err
	}
	l.supply.next, l.supply.unused, l.supply.wrappedBy = erasure.KeyID{Pool: name}, keys, wrapped.Keys.MasterKey
	return nil
}

func randomKeys(count int) erasure.Pool {
	keys := make(erasure.Pool, count*erasure.KeyBytes)
	rand.Read(keys)
	return keys
}
