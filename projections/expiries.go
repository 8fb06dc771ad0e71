package projections

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/mesh"
)

// expiriesView holds, for each message with an expirytime, the recipients that
// have not acked it in time, until its expiry is on the record.
var expiriesView = view{
	name:    "expiries",
	version: 1,
	schema: `
CREATE TABLE expiring (
	due   INTEGER NOT NULL,
	seq   INTEGER NOT NULL,
	agent TEXT NOT NULL,
	PRIMARY KEY (due, seq, agent)
) STRICT, WITHOUT ROWID;
CREATE INDEX expiring_by_agent ON expiring (agent, seq);`,
	fold: foldExpiry,
}

func foldExpiry(tx *transaction, r *row) error {
	switch fact := r.Fact.(type) {
	case nil:
		due, expires := r.Expiry()
		if !expires {
			return nil
		}
		// An AMQP agent need not ack, so there the broker tells what has expired.
		return tx.exec(`
			INSERT INTO expiring SELECT ?, ?, agent FROM subscriptions JOIN agent_rows ON id = agent
			WHERE address = ? AND until = ? AND transport != ?`,
			due.UnixMicro(), r.seq, string(r.Address), stillOpen, mesh.TransportAMQP)
	case mesh.Acked:
		// A later ack also passes over messages that were never delivered.
		return tx.exec(`DELETE FROM expiring WHERE agent = ?1 AND seq <= (SELECT seq FROM acks WHERE agent = ?1) AND due > ?2`,
			fact.AgentID, r.Recorded.UnixMicro())
	case mesh.MessageExpired:
		if r.Stream.ID() != mesh.ExpiryID(fact.Message) {
			return nil // It speaks for one AMQP agent alone.
		}
		return tx.exec(`DELETE FROM expiring WHERE (due, seq) = (SELECT expires, seq FROM event_rows WHERE stream = ? AND revision = ?)`,
			string(fact.Message.Stream), fact.Message.Revision)
	default:
		return nil
	}
}

// ExpiredMessages returns the expiries that are due and not yet recorded, oldest first.
func (v *Views) ExpiredMessages(ctx context.Context, now time.Time, limit int) ([]mesh.MessageExpired, error) {
	var due []mesh.MessageExpired
	err := each(ctx, v.lookups, `
		SELECT e.stream, e.revision, e.id, x.due, x.agents FROM (
			SELECT due, seq, json_group_array(agent) AS agents FROM expiring WHERE due <= ? GROUP BY due, seq LIMIT +?
		) x JOIN event_rows e USING (seq)`,
		[]any{now.UnixMicro(), limit}, func(rows *sql.Rows) error {
			var x mesh.MessageExpired
			err := rows.Scan(&x.Message.Stream, &x.Message.Revision, &x.MessageID, (*micros)(&x.ExpiredAt), asJSON{&x.Recipients})
			due = append(due, x)
			return err
		})
	return due, err
}
