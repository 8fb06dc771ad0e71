package projections

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain"
	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/event"
)

// treeView is the audit tree, in tiles. A tile of level 0 holds the hashes of 64
// events, and one of each further level the hashes of 64 full tiles below it.
// The runner adds the leaves, since an event that no view can fold is one too.
var treeView = view{
	name:    "tree",
	version: 1,
	schema: `
CREATE TABLE tiles (
	id     INTEGER PRIMARY KEY,
	hashes BLOB NOT NULL
) STRICT;

CREATE TABLE tree (size INTEGER NOT NULL, news INTEGER NOT NULL) STRICT;
INSERT INTO tree VALUES (0, 0);`,
	fold:   func(*transaction, *row) error { return nil },
	finish: growTree,
}

const (
	tileHeight = 6
	tileWidth  = 1 << tileHeight
	// tileLevels is more than any log will reach.
	tileLevels = 16
)

func tileID(level int, number int64) int64 { return number*tileLevels + int64(level) }

// growth is what one batch adds to the tree.
type growth struct {
	leaves []byte
	// size is the tree's after the batch, and news what it was at the last event that calls for a checkpoint.
	size, news int64
}

// add returns the leaf's index, or nil for an event that is not lasting.
func (g *growth) add(record event.Record) any {
	if !domain.Lasts(record.Stream) {
		return nil
	}
	hash := tlog.RecordHash(record.Bytes)
	if g.leaves, g.size = append(g.leaves, hash[:]...), g.size+1; !audit.IsEcho(record.Stream) {
		g.news = g.size
	}
	return g.size - 1
}

func growTree(tx *transaction) (err error) {
	if len(tx.growth.leaves) == 0 {
		return nil
	}
	hashes := tx.growth.leaves
	for level, start := 0, tx.growth.size-int64(len(hashes)/tlog.HashSize); len(hashes) > 0; level, start = level+1, start/tileWidth {
		if hashes, err = extendLevel(tx, level, start, hashes); err != nil {
			return err
		}
	}
	return tx.exec(`UPDATE tree SET size = ?, news = max(news, ?)`, tx.growth.size, tx.growth.news)
}

// extendLevel appends to a level that has start hashes, and returns the hashes of the tiles that this filled.
func extendLevel(tx *transaction, level int, start int64, hashes []byte) (filled []byte, err error) {
	tile := tlog.Tile{H: tileHeight, L: level, N: start / tileWidth, W: tileWidth}
	partial, err := readTile(tx.ctx, tx, tile)
	if err != nil {
		return nil, err
	}
	for data := range slices.Chunk(append(partial, hashes...), tileWidth*tlog.HashSize) {
		if err := tx.exec(`REPLACE INTO tiles VALUES (?, ?)`, tileID(level, tile.N), data); err != nil {
			return nil, err
		}
		if len(data) == tileWidth*tlog.HashSize {
			// tlog gives the hashes inside a tile, which go up to those of its two halves.
			left, badLeft := tlog.HashFromTile(tile, data, tlog.StoredHashIndex((level+1)*tileHeight-1, 2*tile.N))
			right, badRight := tlog.HashFromTile(tile, data, tlog.StoredHashIndex((level+1)*tileHeight-1, 2*tile.N+1))
			if err := errors.Join(badLeft, badRight); err != nil {
				return nil, err
			}
			root := tlog.NodeHash(left, right)
			filled = append(filled, root[:]...)
		}
		tile.N++
	}
	return filled, nil
}

func readTile(ctx context.Context, from preparer, tile tlog.Tile) (data []byte, err error) {
	_, err = one(ctx, from, `SELECT hashes FROM tiles WHERE id = ?`, []any{tileID(tile.L, tile.N)}, &data)
	return data, err
}

// TreeSize returns the tree's size, and its size as of the last event that calls for a checkpoint.
func (v *Views) TreeSize(ctx context.Context) (size, news int64, err error) {
	_, err = one(ctx, v.lookups, `SELECT size, news FROM tree`, nil, &size, &news)
	return size, news, err
}

// Hashes reads the tree for tlog's proofs. It is for one goroutine, and keeps the hashes that it has worked out lately.
func (v *Views) Hashes(ctx context.Context) tlog.HashReader {
	known, _ := simplelru.NewLRU[int64, tlog.Hash](1024, nil) // Only a size below 1 fails.
	return tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		hashes := make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			var ok bool
			if hashes[i], ok = known.Get(index); ok {
				continue
			}
			tile := tlog.TileForIndex(tileHeight, index)
			data, err := readTile(ctx, v.lookups, tile)
			if err == nil {
				hashes[i], err = tlog.HashFromTile(tile, data, index)
			}
			if err != nil {
				return nil, err
			}
			known.Add(index, hashes[i])
		}
		return hashes, nil
	})
}

// Leaf is a lasting event and its place in the tree.
type Leaf struct {
	Entry
	Index int64
}

// Leaves returns the events at those seqs, in order, for as long as a page has room.
func (v *Views) Leaves(ctx context.Context, seqs []int64) ([]Leaf, error) {
	leaves, err := part(ctx, v.searches, len(seqs), `
		SELECT seq, stream, revision, leaf, body FROM event_rows WHERE seq IN (SELECT value FROM json_each(?)) AND leaf IS NOT NULL ORDER BY seq`,
		[]any{asJSON{seqs}}, func(rows *sql.Rows, l *Leaf) (int, error) {
			err := rows.Scan(&l.Seq, (*string)(&l.Ref.Stream), &l.Ref.Revision, &l.Index, (*[]byte)(&l.Body))
			return len(l.Body), err
		})
	return leaves.Items, err
}
