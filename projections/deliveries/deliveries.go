package deliveries

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/delivery"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections/engine"
)

// deliveriesView holds only the deliveries that went wrong. The status of any
// other follows from the acks and from how far the relay has got.
//
//   - status is parked, discarded, expired, returned while the server owes a resend, or else open.
//   - copy is the seq that the event was last sent again at. Acks and the relay go by that.
//   - parking is the seq of the event that error is from.
var deliveriesView = engine.View{
	Name:    "deliveries",
	Version: 3,
	Schema: `
CREATE TABLE undelivered (
	seq      INTEGER NOT NULL,
	agent    TEXT NOT NULL,
	status   TEXT NOT NULL DEFAULT 'open',
	reason   TEXT NOT NULL DEFAULT '',
	error    TEXT NOT NULL DEFAULT '',
	failures INTEGER NOT NULL DEFAULT 0,
	recorded INTEGER NOT NULL,
	retry_at INTEGER,
	copy     INTEGER,
	parking  INTEGER,
	PRIMARY KEY (seq, agent)
) STRICT, WITHOUT ROWID;
CREATE INDEX parked ON undelivered (seq, agent) WHERE status = 'parked';
CREATE INDEX resends ON undelivered (retry_at) WHERE status = 'returned';`,
	Fold:   engine.EachRow(foldDelivery),
	Copies: engine.Copies{From: []event.Category{delivery.Streams}, Tables: []string{"undelivered"}, Mend: mendDelivery},
}

func mendDelivery(tx *engine.Tx, r engine.Erased) error {
	fact, _ := r.Fact.(delivery.Parked)
	return tx.Exec(`UPDATE undelivered SET error = ? WHERE seq = (SELECT seq FROM event_rows WHERE stream = ? AND revision = ?) AND parking = ?`,
		fact.Error, string(fact.Event.Stream), fact.Event.Revision, r.Seq)
}

func foldDelivery(tx *engine.Tx, r *engine.Row) error {
	// The assignments number their own parameters from ?5. If they have none, they must use ?4, which is the time.
	change := func(ref event.Ref, agents []string, assignments string, args ...any) error {
		row := []any{string(ref.Stream), ref.Revision, engine.JSON(agents), r.Recorded.UnixMicro()}
		err := tx.Exec(`
			INSERT OR IGNORE INTO undelivered (seq, agent, recorded) SELECT seq, value, ?4 FROM event_rows, json_each(?3)
			WHERE stream = ?1 AND revision = ?2`, row...)
		if err != nil {
			return err
		}
		return tx.Exec(`
			UPDATE undelivered SET `+assignments+`
			WHERE seq = (SELECT seq FROM event_rows WHERE stream = ?1 AND revision = ?2) AND agent IN (SELECT value FROM json_each(?3))`, append(row, args...)...)
	}
	switch fact := r.Fact.(type) {
	case delivery.Failed:
		return change(fact.Event, []string{fact.AgentID}, `status = iif(?5, 'returned', 'open'), failures = ?6, retry_at = ?7`,
			fact.Resend, fact.Failures, fact.RetryAt.UnixMicro())
	case delivery.Parked:
		return change(fact.Event, []string{fact.AgentID}, `status = 'parked', recorded = ?4, reason = ?5, error = ?6, failures = ?7, parking = ?8, retry_at = NULL`,
			string(fact.Reason), fact.Error, fact.Failures, r.Seq)
	case delivery.Retried:
		expired := !fact.ExpiresAt.IsZero() && !r.Recorded.Before(fact.ExpiresAt)
		// A retry by the first release has no place of its own in the inbox.
		return change(fact.Event, []string{fact.AgentID},
			`status = iif(?5, 'expired', 'open'), failures = iif(?6, failures, 0), copy = iif(?7, ?8, NULL), retry_at = NULL`,
			expired, fact.Automatic, r.Address != "", r.Seq)
	case delivery.Discarded:
		return change(fact.Event, []string{fact.AgentID}, `status = 'discarded', recorded = ?4`)
	case mesh.MessageExpired:
		// A dead letter stays in sight.
		return change(fact.Message, fact.Recipients,
			`status = iif(status IN ('parked', 'discarded'), status, 'expired'), recorded = iif(status = 'parked', recorded, ?4)`)
	default:
		return nil
	}
}

// Delivery is what became of an event for one recipient.
type Delivery struct {
	AgentID  string `json:"agent_id"`
	Status   string `json:"status" enum:"waiting,handed,acked,expired,parked,discarded" doc:"handed means that the broker has confirmed it."`
	Failures int    `json:"failures,omitzero" doc:"How often the agent has failed to handle it."`
}

// Deliveries returns an event's recipients in order of id. The relay has got as far as relayed.
func (v *Reader) Deliveries(ctx context.Context, seq, relayed int64, after string, limit int) ([]Delivery, error) {
	var all []Delivery
	err := engine.Each(ctx, v.Lookups, `
		SELECT s.agent, CASE
			WHEN u.status IN ('parked', 'discarded', 'expired') THEN u.status
			WHEN u.status = 'returned' THEN 'waiting'
			WHEN acks.seq >= coalesce(u.copy, e.seq) THEN 'acked'
			WHEN a.transport = ? AND coalesce(u.copy, e.seq) <= ? THEN 'handed'
			ELSE 'waiting' END, coalesce(u.failures, 0)
		FROM event_rows e
		JOIN subscriptions s ON s.address = e.address AND s.until > e.seq AND s.since < e.seq
		JOIN agent_rows a ON a.id = s.agent
		LEFT JOIN acks ON acks.agent = s.agent
		LEFT JOIN undelivered u ON u.seq = e.seq AND u.agent = s.agent
		WHERE e.seq = ? AND s.agent > ? ORDER BY s.agent LIMIT +?`,
		[]any{mesh.TransportAMQP, relayed, seq, after, limit}, func(rows *sql.Rows) error {
			var d Delivery
			err := rows.Scan(&d.AgentID, &d.Status, &d.Failures)
			all = append(all, d)
			return err
		})
	return all, err
}

// Standing is what bears on a further failure of one delivery.
type Standing struct {
	delivery.Trouble
	// Acked says that the agent has acked past it.
	Acked     bool
	ExpiresAt time.Time
}

// Standing returns that of an event which an agent read at a place in its inbox. If a later copy stands for it, it was parked
// at that place. A queue has no places and its acks are the broker's, so for an AMQP agent only the event counts.
func (v *Reader) Standing(ctx context.Context, agent string, ref event.Ref, place int64) (s Standing, err error) {
	_, err = engine.One(ctx, v.Lookups, `
		SELECT coalesce(u.failures, 0), u.retry_at, e.expires, u.status IS 'returned',
			u.status IS 'discarded', u.status IS 'parked' OR u.status IS 'discarded' OR (a.transport != ?5 AND ?4 < coalesce(u.copy, 0)),
			a.transport != ?5 AND ?4 <= coalesce((SELECT seq FROM acks WHERE agent = ?1), 0)
		FROM event_rows e JOIN agent_rows a ON a.id = ?1 LEFT JOIN undelivered u ON u.seq = e.seq AND u.agent = ?1
		WHERE e.stream = ?2 AND e.revision = ?3`, []any{agent, string(ref.Stream), ref.Revision, place, mesh.TransportAMQP},
		&s.Failures, (*engine.Micros)(&s.RetryAt), (*engine.Micros)(&s.ExpiresAt), &s.Resend, &s.Discarded, &s.Parked, &s.Acked)
	return s, err
}

// Resend is an event that the server has to put in an agent's queue again.
type Resend struct {
	AgentID string
	Event   event.Ref
	At      time.Time
}

// DueResends returns those whose pause is over, oldest first.
func (v *Reader) DueResends(ctx context.Context, now time.Time, limit int) ([]Resend, error) {
	var due []Resend
	err := engine.Each(ctx, v.Lookups, `
		SELECT u.agent, e.stream, e.revision, u.retry_at FROM undelivered u JOIN event_rows e USING (seq)
		WHERE u.status = 'returned' AND u.retry_at <= ? ORDER BY u.retry_at LIMIT +?`, []any{now.UnixMicro(), limit}, func(rows *sql.Rows) error {
		var r Resend
		err := rows.Scan(&r.AgentID, &r.Event.Stream, &r.Event.Revision, (*engine.Micros)(&r.At))
		due = append(due, r)
		return err
	})
	return due, err
}

// DeadLetter is a parked delivery.
type DeadLetter struct {
	AgentID   string          `json:"agent_id"`
	Event     event.Ref       `json:"event" doc:"The event's cursor."`
	EventID   string          `json:"event_id"`
	Type      string          `json:"type"`
	Reason    delivery.Reason `json:"reason"`
	Failures  int             `json:"failures,omitzero"`
	Error     string          `json:"error,omitzero" doc:"What the handler last said."`
	ParkedAt  time.Time       `json:"parked_at"`
	ExpiresAt time.Time       `json:"expires_at,omitzero" doc:"From then on, sending it again only marks it expired."`
}

// DeadLetters returns parked deliveries in the order of the log, after that seq
// and agent. An empty agent matches all.
func (v *Reader) DeadLetters(ctx context.Context, agent string, afterSeq int64, afterAgent string, limit int) ([]DeadLetter, error) {
	var all []DeadLetter
	err := engine.Each(ctx, v.Lookups, `
		SELECT u.agent, e.stream, e.revision, e.id, e.type, u.reason, u.failures, u.error, u.recorded, e.expires
		FROM undelivered u JOIN event_rows e USING (seq)
		WHERE u.status = 'parked' AND (u.seq, u.agent) > (?, ?) AND ? IN ('', u.agent) ORDER BY u.seq, u.agent LIMIT +?`,
		[]any{afterSeq, afterAgent, agent, limit}, func(rows *sql.Rows) error {
			var d DeadLetter
			err := rows.Scan(&d.AgentID, &d.Event.Stream, &d.Event.Revision, &d.EventID, &d.Type, &d.Reason, &d.Failures, &d.Error,
				(*engine.Micros)(&d.ParkedAt), (*engine.Micros)(&d.ExpiresAt))
			all = append(all, d)
			return err
		})
	return all, err
}
