package messages

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/mesh"
	"github.com/parley/parley/projections/engine"
	"github.com/parley/parley/projections/public"
)

var delayedView = engine.View{
	Name:    "delayed_messages",
	Version: 1,
	Schema: `
CREATE TABLE delayed_rows (
	seq     INTEGER PRIMARY KEY,
	id      TEXT NOT NULL UNIQUE,
	sender  TEXT NOT NULL,
	address TEXT NOT NULL,
	at      INTEGER NOT NULL,
	status  TEXT NOT NULL,
	state   TEXT NOT NULL
) STRICT;
CREATE INDEX unsent_messages ON delayed_rows (at, sender, address, status) WHERE status IN ('scheduled', 'due');
CREATE INDEX unsent_by_line ON delayed_rows (sender, address, at) WHERE status IN ('scheduled', 'due');`,
	Fold: engine.EachRow(foldDelayed),
	Copies: engine.Copies{
		From: []event.Category{mesh.ScheduleStreams}, Tables: []string{"delayed_rows"},
		Mend: engine.Refold[mesh.DelayedMessage](`UPDATE delayed_rows SET state = ? WHERE id = ?`),
	},
}

func foldDelayed(tx *engine.Tx, r *engine.Row) error {
	if !mesh.ScheduleStreams.Has(r.Stream) {
		return nil
	}
	var m mesh.DelayedMessage
	if _, err := tx.One(`SELECT state FROM delayed_rows WHERE id = ?`, []any{r.Subject}, engine.JSON(&m)); err != nil {
		return err
	}
	m = m.Evolve(r.Event)
	return tx.Exec(`INSERT INTO delayed_rows VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE SET status = ?6, state = ?7`,
		r.Seq, m.ID, string(m.Sender), string(m.Address), m.At.UnixMicro(), string(m.Status), engine.JSON(m))
}

// DelayedMessages lists them, newest first. An empty sender or status selects all.
func (v *Reader) DelayedMessages(
	ctx context.Context, sender event.Actor, status mesh.DelayStatus, after string, limit int,
) (engine.Part[mesh.DelayedMessage], error) {
	return engine.Newest[mesh.DelayedMessage](ctx, v.Delayed, "delayed_rows", after, limit, `? IN ('', sender) AND ? IN ('', status)`, string(sender), string(status))
}

// Line is one sender's delayed messages to one address, which keep their order.
type Line struct {
	Sender  event.Actor
	Address event.Address
}

// DueLines returns those that have a message whose time has come. A frozen agent's wait.
func (v *Reader) DueLines(ctx context.Context, now time.Time) (lines []Line, _ error) {
	err := engine.Each(ctx, v.Lookups, `
		SELECT * FROM (SELECT DISTINCT sender, address FROM delayed_rows INDEXED BY unsent_messages WHERE status IN ('scheduled', 'due') AND at <= ?)
		WHERE NOT EXISTS (SELECT 1 FROM agent_rows WHERE id = substr(sender, 7) AND sender GLOB 'agent:*' AND frozen)`,
		[]any{now.UnixMicro()}, func(rows *sql.Rows) error {
			var line Line
			err := rows.Scan((*string)(&line.Sender), (*string)(&line.Address))
			lines = append(lines, line)
			return err
		})
	return lines, err
}

// DueMessages returns the ids of those of a line whose time has come, in the order that they are to be sent in.
func (v *Reader) DueMessages(ctx context.Context, line Line, now time.Time, limit int) ([]string, error) {
	return engine.Column[string](ctx, v.Lookups, `
		SELECT id FROM delayed_rows WHERE status IN ('scheduled', 'due') AND sender = ? AND address = ? AND at <= ? ORDER BY at, seq LIMIT +?`,
		string(line.Sender), string(line.Address), now.UnixMicro(), limit)
}

var delayedSQL = public.View{
	Name: "delayed_messages", Description: "Messages that were given a delay or a time",
	From: "delayed_rows d JOIN event_rows e ON e.seq = d.seq",
	Columns: []public.Column{
		public.Text("id", "d.id").Is("Also that of the message, once it is sent"),
		public.Text("sender", "d.sender"),
		public.Text("address", "d.address"),
		public.Text("status", "d.status").Is("scheduled, held, due, sent, failed or cancelled"),
		public.Instant("scheduled_at", "e.recorded"),
		public.Instant("due_at", "d.at"),
		public.Text("refusal", public.State("refusal")),
		public.Document("payload", public.EventJSON, "data.message.payload").Private(),
	},
}
