package projections

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"time"

	"github.com/parley/parley/domain/audit"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/channel"
	"github.com/parley/parley/domain/notice"
)

// noticesView is the outbox of webhooks. A call's notice has the call's id, and is due once the call has ended.
// A channel's has the event's id and the channel's name.
var noticesView = view{
	name:    "notices",
	version: 1,
	schema: `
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
	fold: foldNotice,
}

func foldNotice(tx *transaction, r *row) error {
	const remove = `DELETE FROM outbox WHERE id = ?`
	switch fact := r.Fact.(type) {
	case call.WebhookSet:
		to, err := url.Parse(fact.URL)
		if err != nil {
			return badEventError{r.Ref(), err}
		}
		return tx.exec(`INSERT INTO outbox (id, recipient, host) VALUES (?, ?, ?)`, fact.CallID, asJSON{fact.Recipient}, to.Host)
	case call.End:
		if !fact.End().Webhook {
			return nil
		}
		tx.wake(Notices)
		return tx.exec(`UPDATE outbox SET event = ?, due = ? WHERE id = ?`, r.seq, r.Recorded.UnixMicro(), r.Subject)
	case notice.Sent:
		return tx.exec(remove, fact.NoticeID)
	case notice.Failed:
		if fact.RetryAt.IsZero() {
			return tx.exec(remove, fact.NoticeID)
		}
		return tx.exec(`UPDATE outbox SET attempt = ?, due = ? WHERE id = ?`, fact.Number+1, fact.RetryAt.UnixMicro(), fact.NoticeID)
	case channel.Set:
		return tx.exec(`REPLACE INTO channels VALUES (?, ?)`, fact.Name, asJSON{fact.Settings})
	case channel.Removed:
		return cmp.Or(tx.exec(`DELETE FROM channels WHERE name = ?`, fact.Name), tx.exec(`DELETE FROM outbox WHERE channel = ?`, fact.Name))
	default:
		return tellChannels(tx, r)
	}
}

func tellChannels(tx *transaction, r *row) error {
	if r.Fact == nil || !channel.Tells(r.Type) {
		return nil
	}
	return each(tx.ctx, tx, `SELECT name, settings FROM channels`, nil, func(rows *sql.Rows) error {
		var c channel.Set
		if err := rows.Scan(&c.Name, asJSON{&c.Settings}); err != nil || !c.Wants(&r.Event) {
			return err
		}
		id := r.ID + "." + c.Name
		if audit.Streams.Has(r.Stream) {
			id = audit.NoticePrefix + id
		}
		tx.wake(Notices)
		// Each channel has a lane of its own, under a name that no host has.
		return tx.exec(`INSERT INTO outbox (id, channel, host, event, due) VALUES (?1, ?2, '/' || ?2, ?3, ?4)`,
			id, c.Name, r.seq, r.Recorded.UnixMicro())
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
func (v *Views) DueNotices(ctx context.Context, now time.Time, busy []string, limit int) ([]DueNotice, error) {
	due, err := part(ctx, v.lookups, limit, `
		SELECT o.id, o.attempt, o.recipient, o.channel, o.host, e.stream, e.revision FROM outbox o JOIN event_rows e ON e.seq = o.event
		WHERE o.due <= ? AND o.host NOT IN (SELECT value FROM json_each(?)) ORDER BY o.due`, []any{now.UnixMicro(), asJSON{busy}},
		func(rows *sql.Rows, n *DueNotice) (int, error) {
			return 0, rows.Scan(&n.NoticeID, &n.Number, asJSON{&n.Recipient}, &n.Channel, &n.Host, &n.Event.Stream, &n.Event.Revision)
		})
	return due.Items, err
}
