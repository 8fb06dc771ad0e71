package audit

import (
	"context"
	"database/sql"
	"math"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
)

// Scope selects evidence. What it leaves zero does not narrow it.
type Scope struct {
	From  time.Time `json:"from,omitzero"`
	To    time.Time `json:"to,omitzero"`
	Agent string    `json:"agent,omitzero"`
	// Call is the root of a tree.
	Call string `json:"call,omitzero"`
	Tool string `json:"tool,omitzero"`
	// NoPayloads narrows each event, and not their number.
	NoPayloads bool `json:"no_payloads,omitzero"`
}

// These are conditions on the event e. Only Parley's own events count as being about something.
const (
	aboutAgent = `(e.actor = 'agent:' || :agent OR e.address = 'unicast.' || :agent
		OR EXISTS (SELECT 1 FROM subscriptions s WHERE s.agent = :agent AND s.address = e.address AND s.until > e.seq AND s.since < e.seq)
		OR e.stream NOT GLOB '*.messages-*' AND ` + public.EventJSON + ` ->> '$.data.agent_id' = :agent
		OR e.stream GLOB '*.calls-*' AND ` + public.EventJSON + ` ->> '$.subject' IN (SELECT id FROM call_rows WHERE agent = :agent OR caller = 'agent:' || :agent))`
	aboutTree = `(e.stream GLOB '*.calls-' || :call
		OR e.stream GLOB '*.decision-*' AND ` + public.EventJSON + ` ->> '$.data.call_id' || '.' GLOB :call || '[.~]*'
		OR e.stream GLOB '*.hook-*' AND e.stream IN (SELECT c.stream FROM call_rows r JOIN event_rows q ON q.seq = r.Seq
			JOIN event_rows c ON c.id = CAST(parley_body(q.body) AS TEXT) ->> '$.causationid' WHERE r.id = :call))`
	// Policy does not tell tools apart by letter case.
	aboutTool = `(e.stream GLOB '*.decision-*' AND lower(:tool) = lower(coalesce(
		` + public.EventJSON + ` ->> '$.data.tool', ` + public.EventJSON + ` ->> '$.data.action.tool')))`
)

// Evidence returns the seqs of up to limit events among the tree's first size: those in the scope, the rest of each
// approval that they touch, their receipts, the policies then in force, and the keys that acted.
func (v *EvidenceReader) Evidence(ctx context.Context, scope Scope, size int64, limit int) ([]int64, error) {
	to := int64(math.MaxInt64)
	if !scope.To.IsZero() {
		to = scope.To.UnixMicro()
	}
	return engine.Column[int64](ctx, v.Searches, `
		WITH chosen AS MATERIALIZED (
			SELECT seq, stream FROM event_rows e WHERE leaf < :size AND recorded BETWEEN :start AND :end
			AND (:agent = '' OR `+aboutAgent+`) AND (:call = '' OR `+aboutTree+`) AND (:tool = '' OR `+aboutTool+`) LIMIT +:limit),
		whole AS MATERIALIZED (
			SELECT seq, stream, revision, actor FROM event_rows
			WHERE seq IN (SELECT seq FROM chosen) OR stream IN (SELECT stream FROM chosen WHERE stream GLOB '*.decision-*')),
		span AS MATERIALIZED (SELECT min(seq) AS first, max(seq) AS last FROM whole),
		policies AS MATERIALIZED (
			SELECT seq, type, lead(seq) OVER (PARTITION BY `+public.EventJSON+` ->> '$.subject' ORDER BY seq) AS ended
			FROM event_rows e WHERE type IN ('parley.policy.set.v1', 'parley.policy.removed.v1'))
		SELECT seq FROM event_rows WHERE leaf < :size AND seq IN (
			SELECT seq FROM whole
			UNION SELECT seq FROM event_rows e WHERE type = 'parley.receipt.sealed.v1' AND seq > (SELECT first FROM span)
				AND `+public.EventJSON+` ->> '$.parleycause' IN (SELECT stream || '@' || revision FROM whole)
			UNION SELECT seq FROM policies, span
				WHERE seq <= last AND (seq >= first OR type = 'parley.policy.set.v1' AND coalesce(ended, last) >= first)
			UNION SELECT seq FROM event_rows e WHERE type = 'parley.key.issued.v1'
				AND 'key:' || (`+public.EventJSON+` ->> '$.subject') IN (SELECT actor FROM whole))
		ORDER BY seq LIMIT +:limit`,
		sql.Named("size", size), sql.Named("start", scope.From.UnixMicro()), sql.Named("end", to),
		sql.Named("agent", scope.Agent), sql.Named("call", scope.Call), sql.Named("tool", scope.Tool), sql.Named("limit", limit))
}

// Find returns the events with that id, at most two. A sender chooses the id of a message, so there can be several.
func (v *EvidenceReader) Find(ctx context.Context, id string) ([]engine.Entry, error) {
	found, err := engine.Entries(ctx, v.Lookups, 2, `
		SELECT seq, stream, revision, parley_body(body) FROM event_rows WHERE id = ? ORDER BY stream GLOB '*.messages-*', seq`, id)
	return found.Items, err
}

// StreamEvents returns the first events of a stream.
func (v *EvidenceReader) StreamEvents(ctx context.Context, stream event.Stream, limit int) ([]engine.Entry, error) {
	found, err := engine.Entries(ctx, v.Searches, limit, `SELECT seq, stream, revision, parley_body(body) FROM event_rows WHERE stream = ? ORDER BY revision`, string(stream))
	return found.Items, err
}

// DecisionsWithin returns the streams of the first decisions and questions that cite a call.
func (v *EvidenceReader) DecisionsWithin(ctx context.Context, callID string, limit int) ([]event.Stream, error) {
	return engine.Column[event.Stream](ctx, v.Searches, `
		SELECT e.stream FROM call_rows c, event_rows e
		WHERE c.id = ?1 AND e.type IN ('parley.action.decided.v1', 'parley.approval.requested.v1') AND e.revision = 0
		AND e.seq > c.seq AND e.seq < coalesce(c.outcome, 1e18) AND `+public.EventJSON+` ->> '$.data.call_id' = ?1 LIMIT +?2`, callID, limit)
}

// ApprovedWithin returns the streams of the approvals that a call had got before a seq.
func (v *EvidenceReader) ApprovedWithin(ctx context.Context, callID string, before int64, limit int) ([]event.Stream, error) {
	return engine.Column[event.Stream](ctx, v.Searches, `
		SELECT e.stream FROM call_rows c, event_rows e
		WHERE c.id = ?1 AND e.type = 'parley.approval.approved.v1'
		AND e.seq > c.seq AND e.seq < ?2 AND `+public.EventJSON+` ->> '$.data.call_id' = ?1 LIMIT +?3`, callID, before, limit)
}

// LastReplay returns the last replay of a delivery before a seq, if there was one.
func (v *EvidenceReader) LastReplay(ctx context.Context, delivery event.Stream, before int64) ([]engine.Entry, error) {
	found, err := engine.Entries(ctx, v.Searches, 1, `
		SELECT seq, stream, revision, parley_body(body) FROM event_rows
		WHERE stream = ? AND +type = 'parley.trigger.replayed.v1' AND +seq < ? ORDER BY revision DESC LIMIT 1`, string(delivery), before)
	return found.Items, err
}

// ReceiptFor returns the receipt of the event at a seq, which is soon after it, if it has been sealed.
func (v *EvidenceReader) ReceiptFor(ctx context.Context, seq int64, ref event.Ref) ([]engine.Entry, error) {
	found, err := engine.Entries(ctx, v.Searches, 1, `
		SELECT seq, stream, revision, parley_body(body) FROM event_rows e
		WHERE type = 'parley.receipt.sealed.v1' AND seq > ? AND `+public.EventJSON+` ->> '$.parleycause' = ? ORDER BY seq LIMIT 1`, seq, ref.String())
	return found.Items, err
}

// ReceivedUnderKey reports whether any of those revisions of a stream has the idempotency key, and reached an agent.
func (v *EvidenceReader) ReceivedUnderKey(ctx context.Context, agent string, stream event.Stream, revisions []int64, key string) (bool, error) {
	return engine.One(ctx, v.Lookups, `
		SELECT 1 FROM event_rows e WHERE stream = ? AND revision IN (SELECT value FROM json_each(?)) AND `+public.Attribute("parleykey")+` = ? AND EXISTS (
			SELECT 1 FROM subscriptions s WHERE s.agent = ? AND s.address = e.address AND s.until > e.seq AND s.since < e.seq)`,
		[]any{string(stream), engine.JSON(revisions), key, agent}, new(int))
}

// LeafIndex returns a lasting event's place in the tree. With an agent, it finds only what that agent sent or received.
func (v *EvidenceReader) LeafIndex(ctx context.Context, agent string, ref event.Ref) (index int64, found bool, err error) {
	found, err = engine.One(ctx, v.Lookups, `
		SELECT leaf FROM event_rows e WHERE stream = ?1 AND revision = ?2 AND leaf IS NOT NULL AND (?3 = '' OR actor = 'agent:' || ?3 OR EXISTS (
			SELECT 1 FROM subscriptions s WHERE s.agent = ?3 AND s.address = e.address AND s.until > e.seq AND s.since < e.seq))`,
		[]any{string(ref.Stream), ref.Revision, agent}, &index)
	return index, found, err
}
