package projections

import (
	"context"
	"database/sql"
	"time"

	"github.com/parley/parley/domain/approval"
	"github.com/parley/parley/domain/call"
	"github.com/parley/parley/domain/event"
)

// approvalsView lists approvals. It also holds each pause until both its call
// and its approval are done with it; one is due while the two disagree.
var approvalsView = view{
	name:    "approvals",
	version: 1,
	schema: `
CREATE TABLE approval_rows (
	seq    INTEGER PRIMARY KEY,
	id     TEXT NOT NULL UNIQUE,
	agent  TEXT NOT NULL,
	status TEXT NOT NULL,
	state  TEXT NOT NULL
) STRICT;
CREATE INDEX approvals_by_status ON approval_rows (status);

CREATE TABLE pauses (
	id       TEXT PRIMARY KEY,
	stream   TEXT NOT NULL,
	revision INTEGER NOT NULL,
	expires  INTEGER NOT NULL,
	status   TEXT NOT NULL DEFAULT '',
	waiting  INTEGER NOT NULL DEFAULT 1,
	due      INTEGER AS (iif(status = 'pending' AND waiting, expires, 0))
) STRICT, WITHOUT ROWID;
CREATE INDEX pauses_by_due ON pauses (due);`,
	fold: foldApproval,
}

func foldApproval(tx *transaction, r *row) error {
	switch fact := r.Fact.(type) {
	case call.Paused:
		return tx.exec(`INSERT INTO pauses (id, stream, revision, expires) VALUES (?, ?, ?, ?)`,
			fact.Approval.ApprovalID, string(r.Stream), r.Revision, fact.Approval.ExpiresAt.UnixMicro())
	case call.Resumed:
		return changePause(tx, fact.ApprovalID, `waiting = ?`, false)
	case call.End:
		return changePause(tx, fact.End().ApprovalID, `waiting = ?`, false)
	}
	if !approval.Streams.Has(r.Stream) {
		return nil
	}
	var state approval.Approval
	if _, err := one(tx.ctx, tx, `SELECT state FROM approval_rows WHERE id = ?`, []any{r.Subject}, asJSON{&state}); err != nil {
		return err
	}
	state = state.Evolve(r.Event)
	tx.wake(AnswerTo(state.ID))
	err := tx.exec(`INSERT INTO approval_rows VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id) DO UPDATE SET status = ?4, state = ?5`,
		r.seq, state.ID, state.AgentID, state.Status, asJSON{state})
	if err != nil {
		return err
	}
	return changePause(tx, state.ID, `status = ?`, state.Status)
}

func changePause(tx *transaction, id, assignment string, value any) error {
	if id == "" {
		return nil
	}
	tx.wake(Pauses)
	if err := tx.exec(`UPDATE pauses SET `+assignment+` WHERE id = ?`, value, id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM pauses WHERE id = ? AND NOT waiting AND status NOT IN ('', 'pending')`, id)
}

// Approvals returns approvals, newest first. An empty status or agent matches all.
func (v *Views) Approvals(ctx context.Context, status, agent, after string, limit int) (Part[approval.Approval], error) {
	start, err := v.placeOf(ctx, "approval_rows", after)
	if err != nil {
		return Part[approval.Approval]{}, err
	}
	query, args := `SELECT state, octet_length(state) FROM approval_rows WHERE seq < ? AND ? IN ('', agent)`, []any{start, agent}
	if status != "" {
		query, args = query+` AND status = ?`, append(args, status)
	}
	return part(ctx, v.searches, limit, query+` ORDER BY seq DESC`, args, func(rows *sql.Rows, a *approval.Approval) (size int, err error) {
		err = rows.Scan(asJSON{a}, &size)
		return size, err
	})
}

// DuePauses returns the events that paused calls whose approvals need opening, ending or acting on.
func (v *Views) DuePauses(ctx context.Context, now time.Time, limit int) ([]event.Ref, error) {
	due, err := part(ctx, v.lookups, limit, `SELECT stream, revision FROM pauses WHERE due <= ? ORDER BY due`, []any{now.UnixMicro()},
		func(rows *sql.Rows, ref *event.Ref) (int, error) { return 0, rows.Scan(&ref.Stream, &ref.Revision) })
	return due.Items, err
}
