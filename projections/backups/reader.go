package backups

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/projections/engine"
)

// Reader answers queries from the view.
type Reader struct{ *engine.Reader }

// Open returns a reader. The other views say what the work is.
func Open(db *engine.DB) *Reader {
	return &Reader{db.Reader("backups", "calls", "actions", "hooks", "delayed_messages", "inboxes")}
}

// HeldWork is one thing that a restore has held.
type HeldWork struct {
	ID       string      `json:"id"`
	Kind     backup.Kind `json:"kind" enum:"call,action,delivery,message"`
	Status   Status      `json:"status" enum:"held,released,cancelled,happened"`
	Summary  string      `json:"summary" doc:"A call's target, an action's tool and resource, a delivery's trigger and type, or a message's address."`
	CallID   string      `json:"call_id,omitzero" doc:"An action's call, or a call's parent."`
	BackupAt time.Time   `json:"backup_at"`
	Warning  string      `json:"warning"`
}

// HeldFilter selects work. Its zero value selects all that was ever held.
type HeldFilter struct {
	Status Status      `query:"status" enum:"held,released,cancelled,happened" default:"held"`
	Kind   backup.Kind `query:"kind" enum:"call,action,delivery,message"`
}

// Held returns work in the order that it was held in.
func (v *Reader) Held(ctx context.Context, f HeldFilter, after string, limit int) (_ engine.Part[HeldWork], err error) {
	var start int64
	if after != "" {
		if start, err = v.PlaceOf(ctx, "held_rows", after); err != nil {
			return engine.Part[HeldWork]{}, err
		}
	}
	return v.held(ctx, limit, `h.seq > ? AND ? IN ('', h.status) AND ? IN ('', h.kind)`, start, string(f.Status), string(f.Kind))
}

// WithID returns the work that has that id. A call and an action that were asked for under one idempotency key share theirs.
func (v *Reader) WithID(ctx context.Context, id string) ([]HeldWork, error) {
	const kinds = 4
	found, err := v.held(ctx, kinds, `h.id = ?`, id)
	return found.Items, err
}

// ActionsHeldIn returns the ids of a call's actions that are still held.
func (v *Reader) ActionsHeldIn(ctx context.Context, callID string) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `
		SELECT a.id FROM action_rows a CROSS JOIN held_rows h ON h.id = a.id AND h.kind = 'action' WHERE a.call = ? AND a.call != '' AND h.status = 'held'`, callID)
}

func (v *Reader) held(ctx context.Context, limit int, condition string, args ...any) (engine.Part[HeldWork], error) {
	return engine.ReadPart(ctx, v.Searches, limit, `
		SELECT h.id, h.kind, h.status, h.backup_at, coalesce(a.call, c.parent, ''), coalesce(
			c.agent || '.' || c.function,
			(a.state ->> '$.action.tool') || '.' || (a.state ->> '$.action.action') || coalesce(' ' || (a.state ->> '$.action.resource'), ''),
			d.trigger_id || ' ' || d.event_type, m.address, '')
		FROM held_rows h
		LEFT JOIN call_rows c ON h.kind = 'call' AND c.id = h.id
		LEFT JOIN action_rows a ON h.kind = 'action' AND a.id = h.id
		LEFT JOIN hook_rows d ON h.kind = 'delivery' AND d.id = h.id
		LEFT JOIN delayed_rows m ON h.kind = 'message' AND m.id = h.id
		WHERE `+condition+` ORDER BY h.seq`, args,
		func(rows *sql.Rows, w *HeldWork) (int, error) {
			err := rows.Scan(&w.ID, &w.Kind, &w.Status, (*engine.Micros)(&w.BackupAt), &w.CallID, &w.Summary)
			w.Warning = backup.Warning(w.BackupAt)
			return len(w.Summary), err
		})
}

// BackupOfMail returns the time of the first backup that was restored with that mail in it, if the agent has not acked it. Otherwise it is zero.
func (v *Reader) BackupOfMail(ctx context.Context, agent, messageID string) (backupAt time.Time, err error) {
	_, err = engine.One(ctx, v.Lookups, `
		SELECT backup_at FROM restore_rows WHERE seq > (
			SELECT min(seq) FROM event_rows INDEXED BY events_by_id
			WHERE id = ? AND address IS NOT NULL AND seq > coalesce((SELECT seq FROM acks WHERE agent = ?), 0))
		ORDER BY seq LIMIT 1`, []any{messageID, agent}, (*engine.Micros)(&backupAt))
	return backupAt, err
}
