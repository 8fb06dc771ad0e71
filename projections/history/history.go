package history

import (
	"context"
	"database/sql"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/projections/engine"
)

// sentOrReceivedBy is a condition on the event e.
const sentOrReceivedBy = `(e.actor = 'agent:' || :agent OR EXISTS (
	SELECT 1 FROM subscriptions s WHERE s.agent = :agent AND s.address = e.address AND s.until > e.seq AND s.since < e.seq))`

// Filter selects from history. Its zero value selects everything.
type Filter struct {
	// Type is an event type, or the start of one followed by *.
	Type           string
	Stream         event.Stream
	SkipHeartbeats bool
	// Contains is text that the event must have somewhere.
	Contains string
	// Backwards gives the events before the seq, or with 0 the last, newest first.
	Backwards bool
	// Bound, if set, is the seq at which a search stops. It is not itself searched.
	Bound int64
	// Reader, if set, keeps only what that agent sent or received.
	Reader string
}

// Newest returns the events of those types, newest first, from before a seq.
func (v *Reader) Newest(ctx context.Context, types []string, before int64, limit int) (engine.Part[engine.Entry], error) {
	// Each type gives its last few by the index, so that no more than those are sorted.
	return engine.Entries(ctx, v.Searches, limit, `
		SELECT seq, stream, revision, parley_body(body) FROM event_rows WHERE seq IN (
			SELECT e.seq FROM json_each(?1) t, event_rows e
			WHERE e.seq IN (SELECT seq FROM event_rows WHERE type = t.value AND seq < ?2 ORDER BY seq DESC LIMIT +?3))
		ORDER BY seq DESC`, engine.JSON(types), before, limit+1)
}

// Stretch returns the event that lies so many beyond a seq, without its body. It is the zero Entry if history ends sooner.
func (v *Reader) Stretch(ctx context.Context, from int64, backwards bool, events int64) (end engine.Entry, err error) {
	query, seq := `SELECT seq, stream, revision FROM event_rows WHERE seq >= ? ORDER BY seq LIMIT 1`, from+events
	if backwards {
		query, seq = `SELECT seq, stream, revision FROM event_rows WHERE seq <= ? ORDER BY seq DESC LIMIT 1`, from-events
	}
	_, err = engine.One(ctx, v.Lookups, query, []any{seq}, &end.Seq, (*string)(&end.Ref.Stream), &end.Ref.Revision)
	return end, err
}

// SeqFor returns the place of an event, if it is one that the reader of a Filter
// would see. The zero Ref lies before all.
func (v *Reader) SeqFor(ctx context.Context, reader string, ref event.Ref) (seq int64, found bool, err error) {
	if ref.IsZero() {
		return 0, true, nil
	}
	found, err = engine.One(ctx, v.Lookups, `SELECT seq FROM event_rows e WHERE stream = :stream AND revision = :revision AND (:agent = '' OR `+sentOrReceivedBy+`)`,
		[]any{sql.Named("stream", string(ref.Stream)), sql.Named("revision", ref.Revision), sql.Named("agent", reader)}, &seq)
	return seq, found, err
}
