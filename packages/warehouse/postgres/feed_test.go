package postgres

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/parley/parley/internal/postgrestest"
	"github.com/parley/parley/packages/warehouse/database"
)

func TestWhereAPassStarts(t *testing.T) {
	at := func(lowest, next uint64, running ...uint64) snapshot {
		return snapshot{Table: 1, Min: lowest, Max: next, Running: running}
	}
	for name, c := range map[string]struct {
		before, now snapshot
		want        uint64
	}{
		"the first reads all":             {snapshot{}, at(20, 20), 0},
		"nothing was running":             {at(20, 20), at(25, 25), 20},
		"a slow one is still running":     {at(10, 20, 10), at(10, 25, 10), 20},
		"one of two has ended":            {at(10, 20, 10, 12), at(10, 25, 10), 12},
		"the slow one has ended":          {at(10, 20, 10), at(25, 25), 10},
		"a standby lists none":            {at(10, 20), at(10, 25), 10},
		"the server has gone back":        {at(20, 20), at(15, 15), 0},
		"the table is another":            {at(20, 20), snapshot{Table: 2, Min: 25, Max: 25}, 0},
		"another server has taken over":   {at(20, 20), snapshot{Table: 1, Timeline: 2, Min: 25, Max: 25}, 0},
		"the ids may have wrapped around": {at(20, 20), at(1<<31, 1<<31), 0},
	} {
		assert.Equal(t, c.want, oldestNew(c.before, c.now), name)
	}

	midway := watermark{Snapshot: at(20, 20), From: 15, After: []string{"7"}}
	same, _ := midway.at(at(25, 25))
	assert.Equal(t, midway, same)
	lagging, _ := midway.at(at(18, 18))
	assert.Zero(t, oldestNew(lagging.Snapshot, at(25, 25)), "a page from a lagging server leads to a pass over all rows")
	_, isNeeded := watermark{Snapshot: at(10, 20, 10)}.at(at(10, 20, 10))
	assert.False(t, isNeeded)
}

type follower struct {
	t         *testing.T
	feed      database.Feed
	watermark json.RawMessage
}

func (f *follower) page() database.Page {
	page, err := f.feed.Next(f.t.Context(), f.watermark)
	require.NoError(f.t, err)
	f.watermark = page.Watermark
	return page
}

func (f *follower) keys() (keys []string) {
	for more := true; more; {
		page := f.page()
		for _, row := range page.Rows {
			keys = append(keys, strings.Join(row.Key, "/"))
		}
		more = page.More
	}
	return keys
}

func TestFeeds(t *testing.T) {
	t.Parallel()
	server := postgrestest.Start(t)
	db := open(t, server, "reader")
	follow := func(t *testing.T, table, condition string) *follower {
		feed, err := db.Feed(t.Context(), table, condition)
		require.NoError(t, err)
		return &follower{t: t, feed: feed}
	}

	t.Run("a late commit", func(t *testing.T) {
		server.Exec("CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)")
		f, slow := follow(t, "late", ""), server.Connect(t)
		slow.Exec("BEGIN; INSERT INTO late VALUES (2); SAVEPOINT s; INSERT INTO late VALUES (3); RELEASE s")
		server.Exec("INSERT INTO late VALUES (4)")
		assert.Equal(t, []string{"1", "4"}, f.keys())
		server.Exec("INSERT INTO late VALUES (5)")
		assert.Equal(t, []string{"5"}, f.keys(), "an open transaction neither holds rows up nor has them read again")
		slow.Exec("COMMIT")
		server.Exec("VACUUM FREEZE late")
		assert.Subset(t, f.keys(), []string{"2", "3"})
		assert.Empty(t, f.keys())
	})

	t.Run("random transactions", func(t *testing.T) {
		server.Exec("CREATE TABLE mixed (id serial PRIMARY KEY)")
		f, random, seen := follow(t, "mixed", ""), rand.New(rand.NewPCG(1, 2)), map[string]bool{}
		writers := []postgrestest.Session{server.Connect(t), server.Connect(t), server.Connect(t), server.Connect(t)}
		for _, writer := range writers {
			writer.Exec("BEGIN")
		}
		const insert = "INSERT INTO mixed DEFAULT VALUES"
		steps := []string{insert, insert, "SAVEPOINT s;" + insert, "SAVEPOINT s;" + insert, "COMMIT AND CHAIN", "ROLLBACK AND CHAIN"}
		for range 40 {
			for range 5 {
				writers[random.IntN(len(writers))].Exec(steps[random.IntN(len(steps))])
			}
			for _, key := range f.keys() {
				seen[key] = true
			}
			require.Equal(t, server.Exec("SELECT count(*) FROM mixed"), fmt.Sprint(len(seen)))
		}
		assert.NotEmpty(t, seen)
	})

	t.Run("a commit behind the page that was read last", func(t *testing.T) {
		server.Exec(`CREATE TABLE "Paged" (shop text, id int, PRIMARY KEY (shop, id)); INSERT INTO "Paged" SELECT 'b', generate_series(1, 1100)`)
		f := follow(t, `"Paged"`, "")
		assert.Equal(t, `public."Paged"`, f.feed.Table())
		assert.Len(t, f.page().Rows, database.PageRows)
		server.Exec(`INSERT INTO "Paged" VALUES ('a', 1)`)
		assert.Len(t, f.keys(), 600)
		assert.Equal(t, []string{"a/1"}, f.keys())
	})

	t.Run("a condition, and a row that is too large", func(t *testing.T) {
		server.Exec(`CREATE TABLE t (id int PRIMARY KEY, t text, amount numeric);
			INSERT INTO t VALUES (1, 'open', 1), (2, repeat('x', 10000000), 1), (3, 'paid', 12345678901234567890.10)`)
		f := follow(t, "t", "t <> 'open' -- only those")
		assert.Equal(t, []database.Row{
			{Key: []string{"2"}, Data: database.Null()},
			{Key: []string{"3"}, Data: json.RawMessage(`{"id":3,"t":"paid","amount":12345678901234567890.10}`)},
		}, f.page().Rows)
		server.Exec("UPDATE t SET t = 'paid' WHERE id = 1")
		assert.Equal(t, []string{"1"}, f.keys())
	})

	t.Run("a partition that is attached with its rows", func(t *testing.T) {
		server.Exec("CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE part (id int NOT NULL); INSERT INTO part VALUES (1)")
		f := follow(t, "whole", "")
		assert.Empty(t, f.keys())
		server.Exec("ALTER TABLE whole ATTACH PARTITION part FOR VALUES FROM (0) TO (10)")
		assert.Equal(t, []string{"1"}, f.keys())
	})

	t.Run("a server that withholds its timeline", func(t *testing.T) {
		server.Exec("CREATE TABLE hosted (id int PRIMARY KEY); INSERT INTO hosted VALUES (1); REVOKE ALL ON FUNCTION pg_control_checkpoint FROM PUBLIC")
		defer server.Exec("GRANT EXECUTE ON FUNCTION pg_control_checkpoint TO PUBLIC")
		assert.Equal(t, []string{"1"}, follow(t, "hosted", "").keys())
	})

	t.Run("a failover that loses a transaction", func(t *testing.T) {
		server.Exec("CREATE TABLE moved (id int PRIMARY KEY)")
		standby := server.Copy(t)
		server.Exec("INSERT INTO moved VALUES (1)")
		before := follow(t, "moved", "")
		assert.Equal(t, []string{"1"}, before.keys())

		// The new primary gives the lost transaction's id to another.
		standby.Exec("SELECT pg_promote()")
		standby.Exec("INSERT INTO moved VALUES (2)")
		standby.Exec("INSERT INTO moved VALUES (3)")
		standby.Exec("CHECKPOINT")
		feed, err := open(t, standby, "reader").Feed(t.Context(), "moved", "")
		require.NoError(t, err)
		after := follower{t: t, feed: feed, watermark: before.watermark}
		assert.Equal(t, []string{"2", "3"}, after.keys())
	})

	t.Run("what cannot be followed", func(t *testing.T) {
		server.Exec("CREATE TABLE keyless (id int); CREATE TABLE keyed (id int PRIMARY KEY)")
		_, err := db.Feed(t.Context(), "keyless", "")
		require.EqualError(t, err, "keyless is not a table with a primary key")
		_, err = db.Feed(t.Context(), "keyed", "state = 1")
		require.ErrorContains(t, err, `column "state" does not exist`)
	})
}
