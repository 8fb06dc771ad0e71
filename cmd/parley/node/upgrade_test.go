package node

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/projections/engine"
)

// novelty is a fact of a later release.
type novelty struct{}

func (novelty) Header() event.Envelope { return event.Envelope{Type: "parley.novelty.seen.v1"} }

func TestViewsAndFollowersStopBeforeAnEventOfANewerRelease(t *testing.T) {
	for _, stream := range []event.Stream{"m.novelties-1", "m.queries-a", "m.control-main"} {
		t.Run(stream.Category(), func(t *testing.T) {
			log, path := newLog(t), tempViews(t)
			n := wireNode(t, log, path)
			n.sendNumbers(n.register("alice"), 0)
			stamp := event.Stamp{Stream: stream, Actor: event.System, Recorded: time.Now()}
			if last, found, _ := log.Last(t.Context(), stream); found {
				stamp.Revision = last.Revision + 1
			}
			novel := must(log.Append(t.Context(), []event.Event{must(event.Seal(novelty{}, "id", event.Cause{}, stamp))}))

			// A node that passed over the event would run for ever.
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			err := n.db.Run(ctx)
			require.ErrorIs(t, err, event.ErrUnknownType)
			require.ErrorContains(t, err, string(stream))
			require.ErrorContains(t, err, "parley.novelty.seen.v1")
			assert.False(t, n.allViews.Holds(novel))

			require.ErrorIs(t, n.reactors.Run(ctx), event.ErrUnknownType)
			for _, follower := range []string{"sealer", "detector"} {
				saved := must(n.node.PositionOf(t.Context(), must(n.reactors.Saved(t.Context(), follower))))
				assert.True(t, saved.Before(novel), follower)
			}
			if stream == n.directory.Stream() {
				_, err := n.directory.Fresh(ctx)
				require.ErrorIs(t, err, fault.Unavailable, "a caller must be told to try another node")
			}
			n.stop()

			// The release that knows the event finds no hole.
			newer := Views(path, zerolog.Nop())
			categories := map[string]event.Category{}
			for category := range newer.Catalog.All() {
				categories[category.Name] = category
			}
			categories[stream.Category()] = event.Category{Name: stream.Category(), Facts: append(slices.Clone(categories[stream.Category()].Facts), novelty{})}
			newer.Catalog = event.NewCatalog(slices.Collect(maps.Values(categories))...)
			db := must(engine.Open(t.Context(), otherProcess{log}, newer))
			t.Cleanup(func() { assert.NoError(t, db.Close()) })
			reader := db.ReaderOfAll()
			inBackground(t, func(ctx context.Context) { assert.NoError(t, db.Run(ctx)) })
			eventually(t, func() bool { return reader.Holds(novel) })
			assert.Equal(t, []string{"parley.message.sent.v1", "parley.novelty.seen.v1"},
				must(engine.Column[string](t.Context(), reader.Lookups, `SELECT type FROM event_rows WHERE type IN ('parley.message.sent.v1', 'parley.novelty.seen.v1') ORDER BY seq`)))
		})
	}
}

// otherProcess is a log without the decodings that followers in one process share.
type otherProcess struct{ command.Store }

func (p otherProcess) At(commit uint64) ([]byte, error) { return p.Store.(engine.LocalLog).At(commit) }

func (p otherProcess) Follow(ctx context.Context, after event.Position, handle func([]event.Record) error) error {
	return p.Store.Follow(ctx, after, func(records []event.Record) error {
		records = slices.Clone(records)
		for i := range records {
			records[i].Shared = nil
		}
		return handle(records)
	})
}
