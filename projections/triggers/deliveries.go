package triggers

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/trigger"
	"github.com/parley/parley/projections/engine"
)

// hooksView holds what triggers have received. In hook_deliveries, one whose call failed counts as failed.
var hooksView = engine.View{
	Name:    "hooks",
	Version: 1,
	Schema: `
CREATE TABLE hook_rows (
	seq        INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	trigger_id TEXT NOT NULL,
	event_type TEXT NOT NULL,
	key        TEXT NOT NULL,
	test       INTEGER NOT NULL,
	received   INTEGER NOT NULL,
	status     TEXT NOT NULL,
	replays    INTEGER NOT NULL DEFAULT 0,
	call_id    TEXT NOT NULL DEFAULT '',
	message_id TEXT NOT NULL DEFAULT '',
	reason     TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX hooks_by_trigger ON hook_rows (trigger_id);
CREATE INDEX hooks_by_call ON hook_rows (call_id) WHERE call_id != '';
CREATE INDEX pending_hooks ON hook_rows (trigger_id) WHERE status = 'pending';

CREATE VIEW hook_deliveries AS
SELECT h.seq, h.id, trigger_id, event_type, key, test, received, replays, call_id, message_id, h.reason,
	iif(c.status IN ('failed', 'timed_out'), 'failed', h.status) AS status, coalesce(c.status, '') AS call_status
FROM hook_rows h LEFT JOIN call_rows c ON c.id = h.call_id;`,
	Fold:   engine.EachRow(foldHook),
	Copies: engine.Copies{From: []event.Category{trigger.Streams}, Tables: []string{"hook_rows"}, Mend: mendHook},
}

func mendHook(tx *engine.Tx, r engine.Erased) error {
	fact, _ := r.Fact.(trigger.Received)
	return tx.Exec(`UPDATE hook_rows SET key = ? WHERE seq = ?`, fact.Key, r.Seq)
}

func foldHook(tx *engine.Tx, r *engine.Row) error {
	switch fact := r.Fact.(type) {
	case trigger.Received:
		tx.Wake(Hooks)
		return tx.Exec(`INSERT INTO hook_rows (seq, id, trigger_id, event_type, key, test, received, status) VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			r.Seq, fact.DeliveryID, fact.TriggerID, fact.EventType, fact.Key, fact.TestedBy != "", r.Recorded.UnixMicro(),
			trigger.Delivery{}.Evolve(r.Event).Status)
	case trigger.Dispatched:
		return tx.Exec(`UPDATE hook_rows SET status = ?, call_id = ?, message_id = ? WHERE id = ?`, trigger.Sent, fact.CallID, fact.MessageID, fact.DeliveryID)
	case trigger.DispatchFailed:
		return tx.Exec(`UPDATE hook_rows SET status = ?, reason = ? WHERE id = ?`, trigger.Unsent, fact.Reason, fact.DeliveryID)
	case call.Requested:
		if fact.RetryOf == "" {
			return nil
		}
		return tx.Exec(`UPDATE hook_rows SET call_id = ? WHERE call_id = ? AND call_id != ''`, fact.CallID, fact.RetryOf)
	case trigger.Replayed:
		tx.Wake(Hooks)
		return tx.Exec(`UPDATE hook_rows SET status = ?, replays = replays + 1, call_id = '', message_id = '', reason = '' WHERE id = ?`,
			trigger.Pending, fact.DeliveryID)
	case backup.Held, backup.Released, backup.Cancelled:
		if !trigger.Streams.Has(r.Stream) {
			return nil
		}
		tx.Wake(Hooks)
		return tx.Exec(`UPDATE hook_rows SET status = ? WHERE id = ?`, trigger.Delivery{}.Evolve(r.Event).Status, r.Subject)
	default:
		return nil
	}
}

// TriggerDelivery is one webhook or tick, and what became of it.
type TriggerDelivery struct {
	ID         string                 `json:"id"`
	TriggerID  string                 `json:"trigger_id"`
	Status     trigger.DeliveryStatus `json:"status" enum:"pending,held,ignored,dispatched,failed" doc:"It is failed too if its call failed or timed out."`
	EventType  string                 `json:"event_type"`
	Key        string                 `json:"idempotency_key" doc:"The provider's id for it."`
	Test       bool                   `json:"test,omitzero"`
	ReceivedAt time.Time              `json:"received_at"`
	Replays    int                    `json:"replays"`
	CallID     string                 `json:"call_id,omitzero"`
	CallStatus call.Status            `json:"call_status,omitzero"`
	MessageID  string                 `json:"message_id,omitzero"`
	Reason     string                 `json:"reason,omitzero" doc:"Why it could not be dispatched."`
}

func (v *Reader) triggerDeliveries(ctx context.Context, limit int, rest string, args ...any) (engine.Part[TriggerDelivery], error) {
	return engine.ReadPart(ctx, v.Searches, limit, `
		SELECT id, trigger_id, status, event_type, key, test, received, replays, call_id, call_status, message_id, reason
		FROM hook_deliveries WHERE trigger_id = ? AND `+rest, args,
		func(rows *sql.Rows, d *TriggerDelivery) (int, error) {
			return 0, rows.Scan(&d.ID, &d.TriggerID, &d.Status, &d.EventType, &d.Key, &d.Test, (*engine.Micros)(&d.ReceivedAt), &d.Replays,
				&d.CallID, &d.CallStatus, &d.MessageID, &d.Reason)
		})
}

// TriggerDeliveries returns a trigger's deliveries, newest first. An empty status matches all.
func (v *Reader) TriggerDeliveries(ctx context.Context, triggerID string, status trigger.DeliveryStatus, after string, limit int) (engine.Part[TriggerDelivery], error) {
	start, err := v.PlaceOf(ctx, "hook_rows", after)
	if err != nil {
		return engine.Part[TriggerDelivery]{}, err
	}
	return v.triggerDeliveries(ctx, limit, `seq < ? AND ? IN ('', status) ORDER BY seq DESC`, triggerID, start, status)
}

// FailedDeliveries returns a trigger's failed deliveries, oldest first.
func (v *Reader) FailedDeliveries(ctx context.Context, triggerID, after string, limit int) (engine.Part[TriggerDelivery], error) {
	return v.triggerDeliveries(ctx, limit, `seq > coalesce((SELECT seq FROM hook_rows WHERE id = ?), 0) AND status = 'failed' ORDER BY seq`, triggerID, after)
}

// TriggerDelivery returns one of a trigger's deliveries.
func (v *Reader) TriggerDelivery(ctx context.Context, triggerID, id string) (TriggerDelivery, error) {
	found, err := v.triggerDeliveries(ctx, 1, `id = ?`, triggerID, id)
	if err != nil {
		return TriggerDelivery{}, err
	}
	if len(found.Items) == 0 {
		return TriggerDelivery{}, trigger.UnknownDelivery()
	}
	return found.Items[0], nil
}

// TriggersWithPending returns the triggers that have deliveries to dispatch.
func (v *Reader) TriggersWithPending(ctx context.Context) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `SELECT DISTINCT trigger_id FROM hook_rows INDEXED BY pending_hooks WHERE status = 'pending'`)
}

// PendingDeliveries returns the ids of those deliveries, oldest first.
func (v *Reader) PendingDeliveries(ctx context.Context, triggerID string, limit int) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `
		SELECT id FROM hook_rows INDEXED BY pending_hooks WHERE trigger_id = ? AND status = 'pending' ORDER BY seq LIMIT +?`, triggerID, limit)
}
