package projections

import (
	"cmp"
	"context"
	"math"
	"strings"
	"time"

	"github.com/parley/parley/domain/codec"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/domain/mesh"
)

// eventsView holds every event but checkpoints and leases, as it was stored.
var eventsView = view{
	name:    "events",
	version: 1,
	schema: `
CREATE TABLE event_rows (
	seq      INTEGER PRIMARY KEY,
	stream   TEXT NOT NULL,
	revision INTEGER NOT NULL,
	id       TEXT NOT NULL,
	source   TEXT NOT NULL,
	type     TEXT NOT NULL,
	actor    TEXT NOT NULL,
	recorded INTEGER NOT NULL,
	key      TEXT,
	address  TEXT,
	expires  INTEGER,
	leaf     INTEGER,
	body     BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX events_by_ref ON event_rows (stream, revision);
CREATE INDEX events_by_id ON event_rows (id, actor, source);
CREATE INDEX events_by_type ON event_rows (type);
CREATE INDEX events_by_key ON event_rows (stream, actor, key) WHERE key IS NOT NULL;
CREATE INDEX events_by_address ON event_rows (address) WHERE address IS NOT NULL AND ` + isMail + `;

CREATE TABLE totals (messages INTEGER NOT NULL) STRICT;
INSERT INTO totals VALUES (0);`,
	fold: foldEvent,
	finish: func(tx *transaction) error {
		return tx.exec(`UPDATE totals SET messages = messages + ?`, tx.messages)
	},
}

// isMail leaves out offers of calls, which are in an inbox only while they are open.
const isMail = `type != 'parley.call.requested.v1'`

func foldEvent(tx *transaction, r *row) error {
	var expires any
	if at, ok := r.Expiry(); ok {
		expires = at.UnixMicro()
	}
	if mesh.MessageStreams.Has(r.Stream) {
		tx.messages++
	}
	if _, isHeartbeat := r.Fact.(mesh.Heartbeat); isHeartbeat && tx.retention > 0 {
		// Each heartbeat takes up to two old ones with it, so they never pile up.
		err := tx.exec(`DELETE FROM event_rows WHERE seq IN (SELECT seq FROM event_rows WHERE type = ? ORDER BY seq LIMIT 2) AND recorded < ?`,
			r.Type, r.Recorded.Add(-tx.retention).UnixMicro())
		if err != nil {
			return err
		}
	}
	return tx.exec(`INSERT INTO event_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		r.seq, string(r.Stream), r.Revision, r.ID, r.Source, r.Type, string(r.Actor), r.Recorded.UnixMicro(),
		orNull(r.Key), orNull(r.Address), expires, r.leaf, r.Bytes)
}

// sentOrReceivedBy is a condition on the event e. Both its parameters are an agent's id.
const sentOrReceivedBy = `(e.actor = 'agent:' || ? OR ` + receivedBy + `)`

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
	// Reader, if set, keeps only what that agent sent or received.
	Reader string
}

// History returns the events after a seq, oldest first.
func (v *Views) History(ctx context.Context, filter Filter, after int64, limit int) (Part[Entry], error) {
	conditions, order, args := `seq > ?`, ` ORDER BY seq`, []any{after}
	if filter.Backwards {
		conditions, order, args = `seq < ?`, ` ORDER BY seq DESC`, []any{cmp.Or(after, math.MaxInt64)}
	}
	where := func(condition string, values ...any) {
		conditions, args = conditions+" AND "+condition, append(args, values...)
	}
	if filter.Stream != "" {
		// The + keeps SQLite from sorting a whole stream for each page.
		where(`+stream = ?`, string(filter.Stream))
	}
	if filter.SkipHeartbeats {
		where(`type != ?`, mesh.Heartbeat{}.Header().Type)
	}
	if filter.Reader != "" {
		where(sentOrReceivedBy, filter.Reader, filter.Reader)
	}
	if filter.Contains != "" {
		// JSON escapes quotation marks and control characters, so the text is looked for as it would be stored.
		quoted, err := codec.Encode(filter.Contains)
		if err != nil {
			return Part[Entry]{}, fault.InvalidUTF8.At("contains", "is not valid UTF-8")
		}
		where(`instr(body, ?)`, quoted[1:len(quoted)-1])
	}
	switch prefix, isPrefix := strings.CutSuffix(filter.Type, "*"); {
	case isPrefix && strings.HasPrefix(prefix, event.ReservedPrefix):
		// Parley's own types are few, so each gives a page by the index and only those are sorted.
		conditions = `seq IN (SELECT found.seq FROM (` + typesBeginning + `) types, event_rows found WHERE found.seq IN (
			SELECT seq FROM event_rows e WHERE type = types.name AND ` + conditions + order + ` LIMIT +?))`
		args = append(append([]any{prefix}, args...), limit+1)
	case isPrefix:
		where(`instr(type, ?) = 1`, prefix)
	case filter.Type != "":
		where(`type = ?`, filter.Type)
	}
	return entries(ctx, v.searches, limit, `SELECT seq, stream, revision, body FROM event_rows e WHERE `+conditions+order, args...)
}

// typesBeginning hops along the index from each type with the prefix ?1 to the next.
const typesBeginning = `
	WITH RECURSIVE hops (name) AS (
		SELECT min(type) FROM event_rows WHERE type >= ?1
		UNION ALL SELECT (SELECT min(type) FROM event_rows WHERE type > name) FROM hops WHERE instr(name, ?1) = 1)
	SELECT name FROM hops WHERE instr(name, ?1) = 1`

// Newest returns the events of those types, newest first, from before a seq.
func (v *Views) Newest(ctx context.Context, types []string, before int64, limit int) (Part[Entry], error) {
	// Each type gives its last few by the index, so that no more than those are sorted.
	return entries(ctx, v.searches, limit, `
		SELECT seq, stream, revision, body FROM event_rows WHERE seq IN (
			SELECT e.seq FROM json_each(?1) t, event_rows e
			WHERE e.seq IN (SELECT seq FROM event_rows WHERE type = t.value AND seq < ?2 ORDER BY seq DESC LIMIT +?3))
		ORDER BY seq DESC`, asJSON{types}, before, limit+1)
}

// Latest returns the last event in history. Its zero Entry means none.
func (v *Views) Latest(ctx context.Context) (latest Entry, err error) {
	_, err = one(ctx, v.lookups, `SELECT seq, stream, revision FROM event_rows ORDER BY seq DESC LIMIT 1`, nil,
		&latest.Seq, (*string)(&latest.Ref.Stream), &latest.Ref.Revision)
	return latest, err
}

// Seq returns the place of an event, if it is one that the reader of a Filter
// would see. The zero Ref lies before all.
func (v *Views) Seq(ctx context.Context, reader string, ref event.Ref) (seq int64, found bool, err error) {
	if ref.IsZero() {
		return 0, true, nil
	}
	found, err = one(ctx, v.lookups, `SELECT seq FROM event_rows e WHERE stream = ? AND revision = ? AND (? = '' OR `+sentOrReceivedBy+`)`,
		[]any{string(ref.Stream), ref.Revision, reader, reader, reader}, &seq)
	return seq, found, err
}

// SeqBefore returns the place of the last event that was recorded before a time.
// It passes over every later one, so name a type where only that matters.
func (v *Views) SeqBefore(ctx context.Context, t time.Time, eventType string) (seq int64, err error) {
	condition, args := `recorded < ?`, []any{t.UnixMicro()}
	if eventType != "" {
		condition, args = condition+` AND type = ?`, append(args, eventType)
	}
	_, err = one(ctx, v.searches, `SELECT seq FROM event_rows WHERE `+condition+` ORDER BY seq DESC LIMIT 1`, args, &seq)
	return seq, err
}

// Bodies returns those events of a stream, in order.
func (v *Views) Bodies(ctx context.Context, stream event.Stream, revisions []int64) ([][]byte, error) {
	return column[[]byte](ctx, v.lookups, `SELECT body FROM event_rows WHERE stream = ? AND revision IN (SELECT value FROM json_each(?)) ORDER BY revision`,
		string(stream), asJSON{revisions})
}

// StoredUnderKey returns the events that an actor's idempotency key put in a stream.
func (v *Views) StoredUnderKey(ctx context.Context, stream event.Stream, actor event.Actor, key string) ([][]byte, error) {
	return column[[]byte](ctx, v.lookups, `SELECT body FROM event_rows WHERE stream = ? AND actor = ? AND key = ? ORDER BY seq`,
		string(stream), string(actor), key)
}

// ReceivedUnderKey reports whether the message that a sender's idempotency key stored reached an agent.
func (v *Views) ReceivedUnderKey(ctx context.Context, agent string, stream event.Stream, sender event.Actor, key string) (bool, error) {
	return one(ctx, v.lookups, `SELECT 1 FROM event_rows e WHERE stream = ? AND actor = ? AND key = ? AND `+receivedBy,
		[]any{string(stream), string(sender), key, agent}, new(int))
}

// StoredAs returns the event of that identity in a stream, or nil.
func (v *Views) StoredAs(ctx context.Context, stream event.Stream, actor event.Actor, source, id string) (body []byte, err error) {
	_, err = one(ctx, v.lookups, `SELECT body FROM event_rows WHERE id = ? AND actor = ? AND source = ? AND +stream = ?`,
		[]any{id, string(actor), source, string(stream)}, &body)
	return body, err
}

// Cause returns the latest event of that id that a reader sent or received, or
// the zero Ref. known says whether the log has any event of that id.
func (v *Views) Cause(ctx context.Context, reader, id string) (cause event.Ref, known bool, err error) {
	var visible bool
	known, err = one(ctx, v.lookups, `
		SELECT stream, revision, (? = '' OR `+sentOrReceivedBy+`) AS visible FROM event_rows e WHERE id = ?
		ORDER BY visible DESC, seq DESC LIMIT 1`, []any{reader, reader, reader, id}, &cause.Stream, &cause.Revision, &visible)
	if !visible {
		cause = event.Ref{}
	}
	return cause, known, err
}
