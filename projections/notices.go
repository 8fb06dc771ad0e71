package projections

import (
	"context"
	"database/sql"
	"net/url"
	"time"

	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/notice"
)

// noticesView is the outbox of webhooks. A call's notice has the call's id, and is due once the call has ended.
var noticesView = view{
	name:    "notices",
	version: 1,
	schema: `
CREATE TABLE outbox (
	id        TEXT PRIMARY KEY,
	recipient TEXT NOT NULL,
	host      TEXT NOT NULL,
	event     INTEGER,
	attempt   INTEGER NOT NULL DEFAULT 1,
	due       INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX outbox_by_due ON outbox (due) WHERE due IS NOT NULL;`,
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
	default:
		return nil
	}
}

// DueNotice is the next attempt at a notice.
type DueNotice struct {
	notice.Attempt
	notice.Recipient
	Host string
}

// DueNotices returns the oldest that are due, leaving out those for the busy hosts.
func (v *Views) DueNotices(ctx context.Context, now time.Time, busy []string, limit int) ([]DueNotice, error) {
	due, err := part(ctx, v.lookups, limit, `
		SELECT o.id, o.attempt, o.recipient, o.host, e.stream, e.revision FROM outbox o JOIN event_rows e ON e.seq = o.event
		WHERE o.due <= ? AND o.host NOT IN (SELECT value FROM json_each(?)) ORDER BY o.due`, []any{now.UnixMicro(), asJSON{busy}},
		func(rows *sql.Rows, n *DueNotice) (int, error) {
			return 0, rows.Scan(&n.NoticeID, &n.Number, asJSON{&n.Recipient}, &n.Host, &n.Event.Stream, &n.Event.Revision)
		})
	return due.Items, err
}
