package audit

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"slices"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/projections/engine"
)

// treeView is the audit tree, in tiles. A tile of level 0 holds the hashes of 64
// events, and one of each further level the hashes of 64 full tiles below it.
// news is the size of the tree at the last event that calls for a new checkpoint.
var treeView = engine.View{
	Name:    "tree",
	Version: 1,
	Schema: `
CREATE TABLE tiles (
	id     INTEGER PRIMARY KEY,
	hashes BLOB NOT NULL
) STRICT;

CREATE TABLE tree (size INTEGER NOT NULL, news INTEGER NOT NULL) STRICT;
INSERT INTO tree VALUES (0, 0);`,
	Fold:            growTree,
	WantsUnreadable: true,
}

const (
	tileHeight = 6
	tileWidth  = 1 << tileHeight
	// tileLevels is more than any log will reach.
	tileLevels = 16
)

func tileID(level int, number int64) int64 { return number*tileLevels + int64(level) }

func growTree(tx *engine.Tx, rows iter.Seq[*engine.Row]) (err error) {
	var (
		hashes     []byte
		size, news int64
	)
	for r := range rows {
		if !r.Leaf.Valid {
			continue
		}
		hash := tlog.RecordHash(r.Stored())
		hashes = append(hashes, hash[:]...)
		size = r.Leaf.V + 1
		if !audit.IsEcho(r.Stream) {
			news = size
		}
	}
	if len(hashes) == 0 {
		return nil
	}
	start := size - int64(len(hashes)/tlog.HashSize)
	for level := 0; len(hashes) > 0; level++ {
		if hashes, err = extendLevel(tx, level, start, hashes); err != nil {
			return err
		}
		start /= tileWidth
	}
	return tx.Exec(`UPDATE tree SET size = ?, news = max(news, ?)`, size, news)
}

// extendLevel appends to a level that has start hashes, and returns the hashes of the tiles that this filled.
func extendLevel(tx *engine.Tx, level int, start int64, hashes []byte) (filled []byte, err error) {
	tile := tlog.Tile{H: tileHeight, L: level, N: start / tileWidth, W: tileWidth}
	partial, err := readTile(tx.Context(), tx, tile)
	if err != nil {
		return nil, err
	}
	for data := range slices.Chunk(append(partial, hashes...), tileWidth*tlog.HashSize) {
		if err := tx.Exec(`REPLACE INTO tiles VALUES (?, ?)`, tileID(level, tile.N), data); err != nil {
			return nil, err
		}
		if len(data) == tileWidth*tlog.HashSize {
			// tlog gives the hashes inside a tile, which go up to those of its two halves.
			left, leftErr := tlog.HashFromTile(tile, data, tlog.StoredHashIndex((level+1)*tileHeight-1, 2*tile.N))
			right, rightErr := tlog.HashFromTile(tile, data, tlog.StoredHashIndex((level+1)*tileHeight-1, 2*tile.N+1))
			if err := errors.Join(leftErr, rightErr); err != nil {
				return nil, err
			}
			root := tlog.NodeHash(left, right)
			filled = append(filled, root[:]...)
		}
		tile.N++
	}
	return filled, nil
}

func readTile(ctx context.Context, from engine.Querier, tile tlog.Tile) (data []byte, err error) {
	_, err = engine.One(ctx, from, `SELECT hashes FROM tiles WHERE id = ?`, []any{tileID(tile.L, tile.N)}, &data)
	return data, err
}

// TreeSize returns the tree's size, and its size as of the last event that calls for a checkpoint.
func (v *Reader) TreeSize(ctx context.Context) (size, news int64, err error) {
	_, err = engine.One(ctx, v.Lookups, `SELECT size, news FROM tree`, nil, &size, &news)
	return size, news, err
}

// Hashes reads the tree for tlog's proofs. It is for one goroutine, and keeps the hashes that it has worked out lately.
func (v *Reader) Hashes(ctx context.Context) tlog.HashReader {
	known, _ := simplelru.NewLRU[int64, tlog.Hash](1024, nil) // Only a size below 1 fails.
	return tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		hashes := make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			var ok bool
			if hashes[i], ok = known.Get(index); ok {
				continue
			}
			tile := tlog.TileForIndex(tileHeight, index)
			data, err := readTile(ctx, v.Lookups, tile)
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
	Ref   event.Ref
	Index int64
	// Stored is what the tree covers.
	Stored []byte
}

// Leaves returns the events at those seqs, in order, for as long as a page has room.
func (v *Reader) Leaves(ctx context.Context, seqs []int64) ([]Leaf, error) {
	leaves, err := engine.ReadPart(ctx, v.Searches, len(seqs), `
		SELECT stream, revision, leaf, parley_stored(body) FROM event_rows WHERE seq IN (SELECT value FROM json_each(?)) AND leaf IS NOT NULL ORDER BY seq`,
		[]any{engine.JSON(seqs)}, func(rows *sql.Rows, l *Leaf) (int, error) {
			err := rows.Scan((*string)(&l.Ref.Stream), &l.Ref.Revision, &l.Index, &l.Stored)
			return len(l.Stored), err
		})
	return leaves.Items, err
}
