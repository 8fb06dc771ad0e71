package erasable

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/handlers/command"
)

// cachedPools take 4 MiB.
const cachedPools = 128

// Keys are the pools in a log.
type Keys struct {
	// Lookup is zero while the mesh is not erasable.
	Lookup command.Lookup

	store  command.Store
	mesh   string
	master access.MasterKey
	logger zerolog.Logger

	pools *lru.Cache[string, cachedPool]
	// generation counts the times that the cache was emptied. A pool that was being read just then is of the one before.
	generation atomic.Uint64
}

type cachedPool struct {
	erasure.Pool
	generation uint64
}

// OpenKeys reads whether a mesh is erasable.
func OpenKeys(ctx context.Context, store command.Store, mesh string, master access.MasterKey, logger zerolog.Logger) (*Keys, error) {
	k := &Keys{store: store, mesh: mesh, master: master, logger: logger}
	k.pools, _ = lru.New[string, cachedPool](cachedPools) // Only a size below 1 fails.
	wrapped, _, err := k.read(ctx, erasure.LookupPool)
	if errors.Is(err, erasure.ErrNoSuchKey) {
		return k, nil
	}
	if err != nil {
		return nil, err
	}
	pool, err := wrapped.Unwrap(master)
	if err != nil {
		return nil, fmt.Errorf("the log's payloads are encrypted under the master key whose fingerprint is %s, and the rest of it under %s; "+
			"if it is a copy from the time of a rotation, run 'parley log hold' with both", wrapped.Keys.MasterKey, master.Fingerprint())
	}
	key, err := pool.Key(0)
	k.Lookup = command.Lookup{Key: erasure.LookupKey(key), Since: wrapped.MadeAt, Late: wrapped.Late}
	return k, err
}

// Enable makes the mesh erasable for whoever opens its keys from now on. late says that it has been in use.
func (k *Keys) Enable(ctx context.Context, late bool) error {
	err := k.write(ctx, erasure.LookupPool, 0, erasure.Wrapped{MadeAt: time.Now().UTC(), Late: late}.With(randomKeys(1), k.master))
	if errors.Is(err, event.ErrConflict) {
		return nil // Another node was first.
	}
	return err
}

// Key returns the zero Key for one that was destroyed.
func (k *Keys) Key(ctx context.Context, id erasure.KeyID) (erasure.Key, error) {
	generation := k.generation.Load()
	if cached, ok := k.pools.Get(id.Pool); ok && cached.generation == generation {
		return cached.Key(id.Slot)
	}
	wrapped, _, err := k.read(ctx, id.Pool)
	if err != nil {
		return erasure.Key{}, err
	}
	pool, err := wrapped.Unwrap(k.master)
	if err != nil {
		return erasure.Key{}, err
	}
	k.pools.Add(id.Pool, cachedPool{pool, generation})
	return pool.Key(id.Slot)
}

// KeyOf returns that of a stored event, and false if the event is not encrypted.
func (k *Keys) KeyOf(ctx context.Context, stored []byte) (key erasure.Key, encrypted bool, err error) {
	e, encrypted := erasure.Parse(stored)
	if encrypted {
		key, err = k.Key(ctx, e.KeyID)
	}
	return key, encrypted, err
}

// CheckMaster fails unless the master keys open every pool.
func (k *Keys) CheckMaster(ctx context.Context) error {
	return k.eachPool(ctx, func(pool string) error {
		_, err := k.Key(ctx, erasure.KeyID{Pool: pool})
		return err
	})
}

func (k *Keys) eachPool(ctx context.Context, visit func(pool string) error) error {
	return command.ReadToHead(ctx, k.store, func(records []event.Record, _ event.Position) error {
		for _, record := range records {
			if !erasure.PoolStreams.Has(record.Stream) {
				continue
			}
			if err := visit(record.Stream.ID()); err != nil {
				return err
			}
		}
		return nil
	})
}

// Forget makes every later read go by the pools as the log has them now.
func (k *Keys) Forget() {
	k.generation.Add(1)
	k.pools.Purge()
}

// Generation changes with each Forget.
func (k *Keys) Generation() uint64 { return k.generation.Load() }

func (k *Keys) stream(pool string) event.Stream { return erasure.PoolStreams.Stream(k.mesh, pool) }

func (k *Keys) read(ctx context.Context, pool string) (_ erasure.Wrapped, revision int64, _ error) {
	record, found, err := k.store.Last(ctx, k.stream(pool))
	if err != nil {
		return erasure.Wrapped{}, 0, err
	}
	if !found {
		return erasure.Wrapped{}, 0, fmt.Errorf("pool %.40q: %w", pool, erasure.ErrNoSuchKey)
	}
	e, err := erasure.PoolStreams.Decode(record.Bytes)
	wrapped, _ := e.Fact.(erasure.Wrapped)
	return wrapped, record.Revision, err
}

func (k *Keys) write(ctx context.Context, pool string, revision int64, wrapped erasure.Wrapped) error {
	stamp := event.Stamp{Stream: k.stream(pool), Revision: revision, Recorded: time.Now().UTC(), Actor: event.System}
	e, err := event.Seal(wrapped, command.NewID(), event.Cause{}, stamp)
	if err != nil {
		return err
	}
	_, err = k.store.Append(ctx, []event.Event{e})
	return err
}
