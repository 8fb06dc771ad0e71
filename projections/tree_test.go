package projections

import (
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/event"
)

func TestTheTreeIsTheSameHoweverItIsBatched(t *testing.T) {
	path := newPath(t)
	v, err := Open(t.Context(), path, nil, 0, zerolog.Nop())
	require.NoError(t, err)
	defer func() { assert.NoError(t, v.Close()) }()
	var frontier audit.Frontier
	var trees []tlog.Tree
	// These fill tiles of three levels, on and off their edges. No view folds checkpoints, and they are not in the tree.
	for _, size := range []int{1, 62, 1, 64, 3, 130, 3835, 1, 200} {
		batch := []event.Record{{Ref: event.Ref{Stream: "m.checkpoint-x"}}}
		for range size {
			stamp := event.Stamp{Stream: "m.queries-a", Revision: frontier.Size()}
			e, err := event.Seal(audit.Queried{}, "id", event.Cause{}, stamp)
			require.NoError(t, err)
			if frontier.Size() == 100 {
				e.Bytes = []byte("an event that cannot be folded is a leaf too")
			}
			frontier.Add(e.Bytes)
			batch = append(batch, event.Record{Ref: e.Ref(), Bytes: e.Bytes})
		}
		require.NoError(t, v.take(t.Context(), batch))
		trees = append(trees, frontier.Tree())
	}
	for _, tree := range trees {
		hash, err := tlog.TreeHash(tree.N, v.Hashes(t.Context()))
		require.NoError(t, err)
		assert.Equal(t, tree.Hash, hash, tree.N)
	}
}
