package notices

import (
	"context"
	"database/sql"
	"net/url"
	"time"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/event"
	"github.com/parley/parley/domain/notice"
	"github.com/parley/parley/projections/engine"
)

// noticesView is the outbox of webhooks. A call's notice has the call's id, and is due once the call has ended.
// A channel's has the event's id and the channel's name.
var noticesView = engine.View{
	Name:    "notices",
	Version: 1,
	Schema: `
CREATE TABLE outbox (
	id        TEXT PRIMARY KEY,
	recipient TEXT NOT NULL DEFAULT '{}',
	channel   TEXT NOT NULL DEFAULT '',
	host      TEXT NOT NULL,
	event     INTEGER,
	attempt   INTEGER NOT NULL DEFAULT 1,
	due       INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX outbox_by_due ON outbox (due) WHERE due IS NOT NULL;

CREATE TABLE channels (
	name     TEXT PRIMARY KEY,
	settings TEXT NOT NULL
) STRICT, WITHOUT ROWID;`,
	Fold: engine.EachRow(foldNotice),
	// A call counts as open while it has a row here, so no row needs mending.
	Copies: engine.Copies{From: []event.Category{call.Streams}, Tables: []string{"outbox"}},
}

func foldNotice(tx *engine.Tx, r *engine.Row) error {
	const remove = `DELETE FROM outbox WHERE id = ?`
	switch fact := r.Fact.(type) {
	case call.WebhookSet:
		to, err := url.Parse(fact.URL)
		if err != nil {
			return engine.BadEvent(err)
		}
		return tx.Exec(`INSERT INTO outbox (id, recipient, host) VALUES (?, ?, ?)`, fact.CallID, engine.JSON(fact.Recipient), to.Host)
	case call.End:
		if err := tellChannels(tx, r); err != nil || !fact.End().Webhook {
			return err
		}
		tx.Wake(Notices)
		return tx.Exec(`UPDATE outbox SET event = ?, due = ? WHERE id = ?`, r.Seq, r.Recorded.UnixMicro(), r.Subject)
	case notice.Sent:
		return tx.Exec(remove, fact.NoticeID)
	case notice.Failed:
		if fact.RetryAt.IsZero() {
			return tx.Exec(remove, fact.NoticeID)
		}
		return tx.Exec(`UPDATE outbox SET attempt = ?, due = ? WHERE id = ?`, fact.Number+1, fact.RetryAt.UnixMicro(), fact.NoticeID)
	case channel.Set:
		return tx.Exec(`REPLACE INTO channels VALUES (?, ?)`, fact.Name, engine.JSON(fact.Settings))
	case channel.Disabled:
		return tx.Exec(`DELETE FROM channels WHERE name = ?`, fact.Name)
	case channel.Removed:
		if err := tx.Exec(`DELETE FROM channels WHERE name = ?`, fact.Name); err != nil {
			return err
		}
		return tx.Exec(`DELETE FROM outbox WHERE channel = ?`, fact.Name)
	default:
		return tellChannels(tx, r)
	}
}

func tellChannels(tx *engine.Tx, r *engine.Row) error {
	if r.Fact == nil || !channel.Tells(r.Type) {
		return nil
	}
	return tx.Each(`SELECT name, settings FROM channels`, nil, func(rows *sql.Rows) error {
		var c channel.Set
		if err := rows.Scan(&c.Name, engine.JSON(&c.Settings)); err != nil || !c.Wants(&r.Event) {
			return err
		}
		id := r.ID + "." + c.Name
		if audit.Streams.Has(r.Stream) {
			id = audit.NoticePrefix + id
		}
		tx.Wake(Notices)
		// Each channel has a lane of its own, under a name that no host has.
		return tx.Exec(`INSERT INTO outbox (id, channel, host, event, due) VALUES (?1, ?2, '/' || ?2, ?3, ?4)`,
			id, c.Name, r.Seq, r.Recorded.UnixMicro())
	})
}

// DueNotice is the next attempt at a notice.
type DueNotice struct {
	notice.Attempt
	notice.Recipient
	// Channel, if set, stands in place of Recipient.
	Channel, Host string
}

// DueNotices returns the oldest that are due, leaving out those for the busy hosts.
func (v *Reader) DueNotices(ctx context.Context, now time.Time, busy []string, limit int) ([]DueNotice, error) {
	due, err := engine.ReadPart(ctx, v.Lookups, limit, `
		SELECT o.id, o.attempt, o.recipient, o.channel, o.host, e.stream, e.revision FROM outbox o JOIN event_rows e ON e.seq = o.event
		WHERE o.due <= ? AND o.host NOT IN (SELECT value FROM json_each(?)) ORDER BY o.due`, []any{now.UnixMicro(), engine.JSON(busy)},
		func(rows *sql.Rows, n *DueNotice) (int, error) {
			return 0, rows.Scan(&n.NoticeID, &n.Number, engine.JSON(&n.Recipient), &n.Channel, &n.Host, &n.Event.Stream, &n.Event.Revision)
		})
	return due.Items, err
}
