package memory

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"math"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/memory"
	"github.com/parley/parley/domain/trust"
	"github.com/parley/parley/internal/quota"
	"github.com/parley/parley/projections/engine"
)

// memoryView holds the keys that exist, and the changes of each scope. Values stay in their events.
// A trust is the rank of a level.
var memoryView = engine.View{
	Name:    "memory",
	Version: 3,
	Schema: `
CREATE TABLE memory_rows (
	scope    TEXT NOT NULL,
	key      TEXT NOT NULL,
	seq      INTEGER NOT NULL,
	trust    INTEGER NOT NULL,
	metadata TEXT,
	vector   BLOB,
	PRIMARY KEY (scope, key)
) STRICT;
CREATE INDEX memory_by_seq ON memory_rows (seq);

CREATE TABLE memory_changes (
	scope TEXT NOT NULL,
	seq   INTEGER NOT NULL,
	key   TEXT NOT NULL,
	trust INTEGER NOT NULL,
	PRIMARY KEY (scope, seq)
) STRICT, WITHOUT ROWID;`,
	Fold: engine.EachRow(foldMemory),
	Copies: engine.Copies{
		From: []event.Category{memory.Streams}, Tables: []string{"memory_rows", "memory_changes"},
		Mend: func(tx *engine.Tx, r engine.Erased) error { return foldErased(tx, r.Row) },
	},
}

// foldErased ends a key whose last version is erased. The event no longer names the key, so its stream has to.
func foldErased(tx *engine.Tx, r *engine.Row) error {
	err := tx.Exec(`DELETE FROM memory_rows WHERE seq IN (SELECT seq FROM event_rows WHERE stream = ?1 AND revision IN (?2 - 1, ?2))`,
		string(r.Stream), r.Revision)
	if err != nil {
		return err
	}
	slot := memory.SlotOf(r.Fact)
	tx.Wake(ChangesIn(slot.Scope))
	return tx.Exec(`REPLACE INTO memory_changes VALUES (?, ?, ?, ?)`, string(slot.Scope), r.Seq, slot.Key, cmp.Or(r.Trust, trust.Internal).Rank())
}

func foldMemory(tx *engine.Tx, r *engine.Row) (err error) {
	if r.Erased && memory.Streams.Has(r.Stream) {
		return foldErased(tx, r)
	}
	var slot memory.Slot
	rank := cmp.Or(r.Trust, trust.Internal).Rank()
	switch fact := r.Fact.(type) {
	case memory.Set:
		var vector any
		slot = fact.Slot
		if fact.Embedding != nil {
			if vector, err = packVector(fact.Embedding); err != nil {
				return engine.BadEvent(err)
			}
		}
		err = tx.Exec(`REPLACE INTO memory_rows VALUES (?, ?, ?, ?, ?, ?)`,
			string(slot.Scope), slot.Key, r.Seq, rank, engine.OrNull(string(fact.Metadata)), vector)
	case memory.Deleted:
		slot = fact.Slot
		err = tx.Exec(`DELETE FROM memory_rows WHERE scope = ? AND key = ?`, string(slot.Scope), slot.Key)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	tx.Wake(ChangesIn(slot.Scope))
	return tx.Exec(`INSERT INTO memory_changes VALUES (?, ?, ?, ?)`, string(slot.Scope), r.Seq, slot.Key, rank)
}

func packVector(embedding codec.Raw) ([]byte, error) {
	vector, err := memory.ParseVector(embedding)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.LittleEndian, []float32(vector))
}

func unpackVector(into memory.Vector, packed []byte) memory.Vector {
	for into = into[:0]; len(packed) > 0; packed = packed[4:] {
		into = append(into, math.Float32frombits(binary.LittleEndian.Uint32(packed)))
	}
	return into
}

// selected is the condition that m.key begins with the parameter ?2, and that ?4 accepts m.trust. No UTF-8 has the byte FF.
const selected = `m.key >= ?2 AND m.key < ?2 || x'ff' AND m.trust <= ?4`

func lowestRank(minTrust trust.Level) int { return cmp.Or(minTrust, trust.Malicious).Rank() }

// MemoryKeys returns the events that set a scope's keys, in order of key.
func (v *Reader) MemoryKeys(ctx context.Context, scope memory.Scope, only memory.Selection, after string, limit int) (engine.Part[engine.Entry], error) {
	return engine.Entries(ctx, v.Lookups, limit, `
		SELECT e.seq, e.stream, e.revision, parley_body(e.body) FROM memory_rows m JOIN event_rows e USING (seq)
		WHERE m.scope = ?1 AND `+selected+` AND m.key > ?3 ORDER BY m.key`, string(scope), only.Prefix, after, lowestRank(only.MinTrust))
}

// MemoryChanges returns a scope's events after a seq, oldest first.
func (v *Reader) MemoryChanges(ctx context.Context, scope memory.Scope, only memory.Selection, after int64, limit int) (engine.Part[engine.Entry], error) {
	return engine.Entries(ctx, v.Searches, limit, `
		SELECT e.seq, e.stream, e.revision, parley_body(e.body) FROM memory_changes m JOIN event_rows e USING (seq)
		WHERE m.scope = ?1 AND `+selected+` AND m.seq > ?3 ORDER BY m.seq`, string(scope), only.Prefix, after, lowestRank(only.MinTrust))
}

// LastMemoryChange returns the zero Entry for a scope that has had none. It leaves Body empty.
func (v *Reader) LastMemoryChange(ctx context.Context, scope memory.Scope) (last engine.Entry, err error) {
	_, err = engine.One(ctx, v.Lookups, `
		SELECT e.seq, e.stream, e.revision FROM memory_changes m JOIN event_rows e USING (seq) WHERE m.scope = ? ORDER BY m.seq DESC LIMIT 1`,
		[]any{string(scope)}, &last.Seq, (*string)(&last.Ref.Stream), &last.Ref.Revision)
	return last, err
}

// SearchMemory returns the events that set the nearest keys. It compares every candidate, so the answer is exact.
func (v *Reader) SearchMemory(ctx context.Context, scope memory.Scope, search memory.Search) ([]memory.Ranked[engine.Entry], error) {
	ranking, err := memory.NewRanking[engine.Entry](search)
	if err != nil {
		return nil, err
	}
	var vector memory.Vector
	err = engine.Each(ctx, v.Searches, `
		SELECT m.seq, m.vector FROM memory_rows m WHERE m.scope = ?1 AND `+selected+` AND m.vector IS NOT NULL
		AND (?3 IS NULL OR NOT EXISTS (
			SELECT key, value, type IN ('true', 'false') FROM json_each(?3)
			EXCEPT SELECT key, value, type IN ('true', 'false') FROM json_each(m.metadata)))
		ORDER BY m.key`, []any{string(scope), search.Prefix, engine.OrNull(string(search.Filter)), lowestRank(search.MinTrust)},
		func(rows *sql.Rows) error {
			var (
				candidate engine.Entry
				packed    sql.RawBytes
			)
			if err := rows.Scan(&candidate.Seq, &packed); err != nil {
				return err
			}
			vector = unpackVector(vector, packed)
			ranking.Consider(candidate, vector)
			return nil
		})
	if err != nil {
		return nil, err
	}
	if err := ranking.Err(); err != nil {
		return nil, err
	}
	return v.loadMatches(ctx, ranking.Matches)
}

// loadMatches fills in the events of as many matches as fit in an answer. It measures them first, so that it holds none while it waits for the quota.
func (v *Reader) loadMatches(ctx context.Context, matches []memory.Ranked[engine.Entry]) ([]memory.Ranked[engine.Entry], error) {
	count, total := 0, 0
	for ; count < len(matches) && total < searchBytes; count++ {
		var size int
		if _, err := engine.One(ctx, v.Lookups, `SELECT size FROM event_rows WHERE seq = ?`, []any{matches[count].Item.Seq}, &size); err != nil {
			return nil, err
		}
		total += size
	}
	if err := quota.Cover(ctx, total); err != nil {
		return nil, err
	}
	for i := range count {
		match := &matches[i].Item
		_, err := engine.One(ctx, v.Lookups, `SELECT stream, revision, parley_body(body) FROM event_rows WHERE seq = ?`, []any{match.Seq},
			(*string)(&match.Ref.Stream), &match.Ref.Revision, (*[]byte)(&match.Body))
		if err != nil {
			return nil, err
		}
	}
	return matches[:count], nil
}

// searchBytes ends a search's matches early. It has room for 100 of the largest embeddings.
const searchBytes = 32 << 20
