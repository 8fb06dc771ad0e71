package erasable

import (
	"bytes"
	"context"
	"errors"

	"github.com/parley/parley/domain/erasure"
	"github.com/parley/parley/domain/event"
)

// Destroy writes each pool again without the keys in those slots, and has the log drop its earlier versions.
// It passes over a pool that the log lacks, as a restored one may. It is safe to run twice.
func (k *Keys) Destroy(ctx context.Context, slots map[string][]int) error {
	delete(slots, erasure.LookupPool)
	for pool, gone := range slots {
		if err := k.rewrite(ctx, pool, gone); err != nil && !errors.Is(err, erasure.ErrNoSuchKey) {
			return err
		}
	}
	return nil
}

// Reclaim reports whether the versions that were dropped are gone from the log's files.
func (k *Keys) Reclaim(ctx context.Context) (bool, error) { return k.store.Reclaim(ctx) }

// Rewrap moves every pool to the current master key. It is safe to run twice.
func (k *Keys) Rewrap(ctx context.Context) error {
	if k.Lookup.IsZero() {
		return nil
	}
	if err := k.eachPool(ctx, func(pool string) error { return k.rewrite(ctx, pool, nil) }); err != nil {
		return err
	}
	_, err := k.Reclaim(ctx)
	return err
}

// rewrite appends at the revision that it read, so it never brings back a key that another has just destroyed.
func (k *Keys) rewrite(ctx context.Context, pool string, without []int) error {
	for {
		wrapped, revision, err := k.read(ctx, pool)
		if err != nil {
			return err
		}
		keys, err := wrapped.Unwrap(k.master)
		if err != nil {
			return err
		}
		kept := keys.Without(without)
		if bytes.Equal(kept, keys) && wrapped.Keys.MasterKey == k.master.Fingerprint() {
			return k.store.Truncate(ctx, event.Ref{Stream: k.stream(pool), Revision: revision})
		}
		if err := k.write(ctx, pool, revision+1, wrapped.With(kept, k.master)); err != nil && !errors.Is(err, event.ErrConflict) {
			return err
		}
	}
}
