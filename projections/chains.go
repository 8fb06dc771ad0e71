package projections

import (
	"context"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
)

// chainsView follows messages that cite a cause back to the event that began them.
var chainsView = view{
	name:    "chains",
	version: 1,
	schema: `
CREATE TABLE links (
	seq    INTEGER PRIMARY KEY,
	origin INTEGER NOT NULL,
	depth  INTEGER NOT NULL
) STRICT;

CREATE TABLE chains (
	origin INTEGER PRIMARY KEY,
	size   INTEGER NOT NULL
) STRICT;`,
	fold: foldChain,
}

func foldChain(tx *transaction, r *row) error {
	if r.Cause.IsZero() || !mesh.MessageStreams.Has(r.Stream) {
		return nil
	}
	err := tx.exec(`
		INSERT INTO links SELECT ?, coalesce(l.origin, e.seq), coalesce(l.depth, 0) + 1
		FROM event_rows e LEFT JOIN links l USING (seq) WHERE e.stream = ? AND e.revision = ?`, r.seq, string(r.Cause.Stream), r.Cause.Revision)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO chains SELECT origin, 2 FROM links WHERE seq = ? ON CONFLICT DO UPDATE SET size = size + 1`, r.seq)
}

// Chain is where an event stands among all that came of one beginning.
type Chain struct {
	Origin event.Ref
	// Depth is 0 for the origin, and Size counts it too.
	Depth, Size int
}

// ChainOf returns the chain that an event is in, or would begin.
func (v *Views) ChainOf(ctx context.Context, ref event.Ref) (chain Chain, err error) {
	_, err = one(ctx, v.lookups, `
		SELECT o.stream, o.revision, coalesce(l.depth, 0), coalesce(c.size, 1) FROM event_rows e LEFT JOIN links l ON l.seq = e.seq
		JOIN event_rows o ON o.seq = coalesce(l.origin, e.seq) LEFT JOIN chains c ON c.origin = o.seq
		WHERE e.stream = ? AND e.revision = ?`, []any{string(ref.Stream), ref.Revision},
		&chain.Origin.Stream, &chain.Origin.Revision, &chain.Depth, &chain.Size)
	return chain, err
}
